package gateway_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/login"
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
	client := *s.Gateway
	client.Token = token

	return &server{&client, s.cluster}
}

// newUser creates a user, and returns a client that is logged in as it.
func (s *server) newUser(t *testing.T, name string) *server {
	t.Helper()
	s.create(t, usersPath, servicetest.Named(name))

	return s.newToken(t, name, 3600)
}

func (s *server) newToken(t *testing.T, user string, seconds int, scopes ...string) *server {
	t.Helper()

	token := login.NewToken()
	scopeList, err := document.Encode(scopes)
	servicetest.Check(t, err)

	s.create(t, tokensPath, fmt.Sprintf(`{"metadata":{"name":%q},"clientName":"test","userName":%q,"userUID":%q,"expiresIn":%d,"scopes":%s}`,
		oauth.ObjectName(token), user, s.get(t, usersPath+"/"+user).Get("metadata.uid"), seconds, scopeList))

	return s.holding(token)
}

func binding(role, subjectKind, subject string) string {
	return fmt.Sprintf(`{"metadata":{"name":"%s-%s"},"roleRef":{"kind":"ClusterRole","name":%[1]q},"subjects":[{"kind":%[3]q,"name":%[2]q}]}`,
		role, subject, subjectKind)
}

// grant binds a user to a cluster role in a project.
func (s *server) grant(t *testing.T, project, role, user string) {
	t.Helper()

	s.create(t, bindingsPath(project), binding(role, "User", user))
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
