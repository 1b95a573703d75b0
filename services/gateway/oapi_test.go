package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/servicetest"
)

//nolint:paralleltest // it records the log
func TestALegacyClientsTokensWorkAndAreNowhereReadable(t *testing.T) {
	const (
		tokens, codes = "/oapi/v1/oauthaccesstokens", "/oapi/v1/oauthauthorizetokens"
		token, code   = "access-0123456789-" + password, "code-0123456789-" + password
	)

	logs, s := recordLogs(t), serve(t)
	parties := `"clientName":"old","userName":"ann","userUID":"` + s.create(t, usersPath, servicetest.Named("ann")).Get("metadata.uid") + `"`

	s.create(t, codes, fmt.Sprintf(`{"metadata":{"name":%q},%s}`, code, parties))
	s.create(t, tokens, fmt.Sprintf(`{"metadata":{"name":%q,"annotations":{"kubectl.kubernetes.io/last-applied-configuration":%[1]q}},
		"authorizeToken":%q,"refreshToken":%q,%s}`, token, code, password, parties))
	s.Expect(t, http.StatusUnprocessableEntity, "POST "+tokens, fmt.Sprintf(`{"metadata":{"name":%q},%s}`, password, parties))

	ann := s.holding(token)
	expectFields(t, ann.get(t, "/oapi/v1/users/~"), fields{"metadata.name": "ann"})
	expectFields(t, s.get(t, tokens+"/"+token), fields{
		"metadata.name": oauth.ObjectName(token), "authorizeToken": s.get(t, codes+"/"+code).Get("metadata.name"),
	})

	ann.Expect(t, http.StatusForbidden, "GET "+codes+"/"+code, "")
	s.OverHTTP1(t).Expect(t, http.StatusForbidden, "GET /oapi/v1/watch/users?access_token="+token, "",
		"Authorization:", "Connection: Upgrade", "Upgrade: websocket")

	// Logging out names the token, whether the client chose it or decklog did.
	for _, holder := range []*server{ann, s.newUser(t, "bob")} {
		holder.delete(t, tokens+"/"+holder.Token)
		holder.Expect(t, http.StatusUnauthorized, "DELETE "+tokens+"/"+holder.Token, "")
	}

	if !strings.Contains(logs.String(), tokens+"/[hidden]") {
		t.Errorf("the refusals were not logged: %s", logs)
	}

	for place, text := range map[string]string{"the log": logs.String(), "Postgres": s.dump(t)} {
		if strings.Contains(text, password) {
			t.Errorf("a token is in %s", place)
		}
	}
}
