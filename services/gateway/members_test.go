package gateway_test

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

const (
	usersPath    = "/apis/user.openshift.io/v1/users"
	groupsPath   = "/apis/user.openshift.io/v1/groups"
	tokensPath   = "/apis/oauth.openshift.io/v1/oauthaccesstokens"
	projectsPath = "/apis/project.openshift.io/v1/projects"
	requestsPath = "/apis/project.openshift.io/v1/projectrequests"
	rbacPath     = "/apis/rbac.authorization.k8s.io/v1"
)

func bindingsPath(project string) string {
	return rbacPath + "/namespaces/" + project + "/rolebindings"
}

// holding returns a client of the same gateway that has another token.
func (s *server) holding(token string) *server {
	return &server{s.Holding(token), s.cluster}
}

// newUser creates a user, and returns a client that is logged in as it.
func (s *server) newUser(t *testing.T, name string) *server {
	t.Helper()

	return &server{s.NewUser(t, name, 3600), s.cluster}
}

func (s *server) newToken(t *testing.T, user string, seconds int, scopes ...string) *server {
	t.Helper()

	return &server{s.NewToken(t, user, seconds, scopes...), s.cluster}
}

// grant binds a user to a cluster role in a project.
func (s *server) grant(t *testing.T, project, role, user string) {
	t.Helper()

	s.create(t, bindingsPath(project), servicetest.Binding(role, "User", user))
}

func (s *server) refused(t *testing.T, line, body string, headers ...string) {
	t.Helper()

	s.Expect(t, http.StatusForbidden, line, body, headers...)
}

// expectFailure reads the ERROR event that ends a watch.
func (w watcher) expectFailure(t *testing.T, code string) {
	t.Helper()

	expectFields(t, w.next(t), fields{"type": "ERROR", "object.code": code})
	w.expectEnd(t)
}
