package argocd_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	sessions  = "/api/v1/session"
	whoAmI    = "GET /api/v1/session/userinfo"
	anonymous = "Authorization:"
	password  = "a long password"
)

func (c client) holding(token string) client {
	gateway := *c.Gateway
	gateway.Token = token

	return client{&gateway, c.t}
}

func credentials(name, password string) string {
	return fmt.Sprintf(`{"username":%q,"password":%q}`, name, password)
}

// logIn creates the user dana with a password, and returns a client with a session of it.
func (c client) logIn() client {
	const name = "dana"

	c.t.Helper()
	c.create(login.UsersPath, fmt.Sprintf(`{"name":%q,"password":%q}`, name, password))

	return c.holding(c.ok("POST "+sessions, credentials(name, password)).Get("token"))
}

// claims returns those of the client's token.
func (c client) claims() reply {
	c.t.Helper()

	parts := strings.Split(c.Token, ".")
	if len(parts) != 3 {
		c.t.Fatalf("%q is no JWT", c.Token)
	}

	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	servicetest.Check(c.t, err)

	return reply{Body: string(payload)}
}

func (c client) lifetime() int64 {
	return gjson.Get(c.claims().Body, "exp").Int() - gjson.Get(c.claims().Body, "iat").Int()
}

func (c client) expectDead() {
	c.t.Helper()
	c.refused(http.StatusUnauthorized, 16, "invalid session", "GET "+applications, "")
}

func TestVersionAndSettingsTellStrangersLess(t *testing.T) {
	s := serve(t)

	for _, stranger := range []string{anonymous, "Authorization: Bearer stale"} {
		s.expect(s.Expect(t, http.StatusOK, "GET /api/version", "", stranger), fields{"@keys": `["Version"]`})
		s.expect(s.Expect(t, http.StatusOK, whoAmI, "", stranger), fields{"@keys": `[]`})
		s.expect(s.Expect(t, http.StatusOK, "GET /api/v1/settings", "", stranger),
			fields{"trackingMethod": "annotation", "controllerNamespace": ""})
	}

	s.expect(s.ok("GET /api/v1/settings", ""), fields{"controllerNamespace": "argocd"})

	served, err := version.ParseSemantic(s.ok("GET /api/version", "").Get("Version"))
	if err != nil || !served.AtLeast(version.MustParseSemantic("3.3.0")) || !strings.HasPrefix(served.BuildMetadata(), "decklog") {
		t.Errorf("the version is %v: %v", served, err)
	}
}

func TestASessionIsAnOrdinaryToken(t *testing.T) {
	s := serve(t)
	dana := s.logIn()
	s.create("/apis/user.openshift.io/v1/groups", `{"metadata":{"name":"devs"},"users":["dana"]}`)

	s.expect(dana.claims(), fields{"iss": "argocd", "sub": "dana:login"})
	s.expect(dana.ok(whoAmI, ""), fields{"loggedIn": "true", "username": "dana", "iss": "argocd", "groups": `["devs"]`})
	s.expect(dana.ok("GET /apis/user.openshift.io/v1/users/~", ""), fields{"metadata.name": "dana"})

	stored := tokensPath + "/" + oauth.ObjectName(dana.Token)
	s.expect(s.ok("GET "+stored, ""), fields{"clientName": "argocd", "expiresIn": strconv.FormatInt(dana.lifetime(), 10)})

	// The claims count for nothing: other ones make another token.
	parts := strings.Split(dana.Token, ".")
	parts[1] = base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(dana.claims().Body, "dana", "admin", 1)))
	s.holding(strings.Join(parts, ".")).expectDead()

	s.ok("DELETE "+stored, "")
	dana.expectDead()
}

func TestTheCookieLastsUntilLogout(t *testing.T) {
	s := serve(t)
	other := s.logIn()

	for _, logOut := range []string{"DELETE " + sessions, "POST /auth/logout"} {
		started := s.Expect(t, http.StatusOK, "POST "+sessions, credentials("dana", password), anonymous)
		cookie := "argocd.token=" + started.Get("token")

		if got := started.Header.Get("Set-Cookie"); got != cookie+"; Path=/; HttpOnly; Secure; SameSite=Strict" ||
			started.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("the login's headers are %v", started.Header)
		}

		s.Expect(t, http.StatusOK, "GET "+applications, "", anonymous, "Cookie: "+cookie)

		for range 2 {
			ended := s.Expect(t, http.StatusOK, logOut, "", anonymous, "Cookie: "+cookie)
			if !strings.HasPrefix(ended.Header.Get("Set-Cookie"), "argocd.token=; Path=/; Max-Age=0") {
				t.Errorf("%s leaves the cookie: %v", logOut, ended.Header)
			}
		}

		s.holding(started.Get("token")).expectDead()
	}

	other.ok("GET "+applications, "")
}

func TestLoginsShareOneThrottle(t *testing.T) {
	s := serve(t)
	s.logIn()

	for _, wrong := range []string{credentials("dana", "wrong"), credentials("nobody", password), "{}"} {
		s.refused(http.StatusUnauthorized, 16, "Invalid username or password", "POST "+sessions, wrong, anonymous)
	}

	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("eve:wrong"))

	// The allowance is used up at the other door, so these find a short queue.
	const allowance = 5

	for range allowance + 1 {
		s.Expect(t, http.StatusUnauthorized, "GET /oauth/authorize?response_type=token&client_id="+oauth.ChallengingClient, "", basic)
	}

	codes := make([]int, allowance)
	servicetest.Concurrently(t, allowance, func(i int) { codes[i] = s.Do(t, "POST "+sessions, credentials("eve", "wrong")).Code })

	if !slices.Contains(codes, http.StatusTooManyRequests) {
		t.Errorf("guesses side by side got %v", codes)
	}
}

func TestTheOAuthClientGovernsSessions(t *testing.T) {
	const argoCDClient = "/apis/oauth.openshift.io/v1/oauthclients/" + oauth.ArgoCDClient

	s := serve(t)
	s.patch(argoCDClient, `{"accessTokenMaxAgeSeconds":600}`)

	if got := s.logIn().lifetime(); got != 600 {
		t.Errorf("the session lasts %d seconds", got)
	}

	s.patch(argoCDClient, `{"grantMethod":"deny"}`)
	s.refused(http.StatusForbidden, 7, "OAuthClientAuthorization", "POST "+sessions, credentials("dana", password))
}
