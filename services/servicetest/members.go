package servicetest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/login"
)

const usersPath = "/apis/user.openshift.io/v1/users"

// Holding returns a client of the same gateway that has another token.
func (g *Gateway) Holding(token string) *Gateway {
	client := *g
	client.Token = token

	return &client
}

// NewUser creates a user with no rights, and returns a client that is logged in as it for some seconds.
func (g *Gateway) NewUser(tb testing.TB, name string, seconds int) *Gateway {
	tb.Helper()
	g.Expect(tb, http.StatusCreated, "POST "+usersPath, Named(name))

	return g.NewToken(tb, name, seconds)
}

// NewToken returns a client that has a new token of an existing user.
func (g *Gateway) NewToken(tb testing.TB, user string, seconds int, scopes ...string) *Gateway {
	tb.Helper()

	token, uid := login.NewToken(), g.Expect(tb, http.StatusOK, "GET "+usersPath+"/"+user, "").Get("metadata.uid")
	scopeList, err := document.Encode(scopes)
	Check(tb, err)

	g.Expect(tb, http.StatusCreated, "POST /apis/oauth.openshift.io/v1/oauthaccesstokens", fmt.Sprintf(
		`{"metadata":{"name":%q},"clientName":"test","userName":%q,"userUID":%q,"expiresIn":%d,"scopes":%s}`,
		oauth.ObjectName(token), user, uid, seconds, scopeList))

	return g.Holding(token)
}

// Binding returns a RoleBinding or ClusterRoleBinding of a user or group to a cluster role, named ROLE-SUBJECT.
func Binding(role, subjectKind, subject string) string {
	return fmt.Sprintf(`{"metadata":{"name":"%s-%s"},"roleRef":{"kind":"ClusterRole","name":%[1]q},`+
		`"subjects":[{"kind":%[3]q,"name":%[2]q}]}`, role, subject, subjectKind)
}
