package login_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	accounts = "/api/v1/namespaces/default/serviceaccounts"
	addUser  = "POST " + login.UsersPath
	mint     = "POST " + login.TokensPath
)

func (s *server) mint(t *testing.T, body string, headers ...string) string {
	t.Helper()

	return s.Expect(t, http.StatusCreated, mint, body, headers...).Get("token")
}

func TestAddingUsers(t *testing.T) {
	s := serve(t, login.Config{})
	token := s.logInMember(t, password)

	for body, code := range map[string]int{
		`{"name":"member","password":"12345678"}`:                       http.StatusConflict,
		`{"name":"system:admin","password":"12345678"}`:                 http.StatusUnprocessableEntity,
		`{"password":"12345678"}`:                                       http.StatusUnprocessableEntity,
		`{"name":"new","password":"1234567"}`:                           http.StatusBadRequest,
		`{"name":"new","password":"` + strings.Repeat("x", 1025) + `"}`: http.StatusBadRequest,
		`{"name":"new","password":"12345678","admin":true}`:             http.StatusBadRequest,
	} {
		s.Expect(t, code, addUser, body)
	}

	const valid = `{"name":"member","password":"12345678"}`

	s.Expect(t, http.StatusUnauthorized, addUser, valid, anonymous)
	s.Expect(t, http.StatusForbidden, addUser, valid, bearer(token))

	// A later user of the same name inherits neither the password nor the tokens.
	s.Expect(t, http.StatusOK, "DELETE "+users+"/member", "")
	s.Expect(t, http.StatusCreated, addUser, valid)
	s.expectUser(t, token, "")
	s.Expect(t, http.StatusUnauthorized, "GET "+challenge+"token", "", basic("member", password))
	s.expectUser(t, s.logInMember(t, "12345678"), "member")
}

func TestChangingAPassword(t *testing.T) {
	const (
		change = "PUT " + login.PasswordsPath
		valid  = `{"password":"second-password","currentPassword":"` + password + `"}`
	)

	s := serve(t, login.Config{})
	presented, stolen := s.logInMember(t, password), s.logInMember(t, password)
	derived, given := s.mint(t, `{}`, bearer(stolen)), s.mint(t, `{"user":"member"}`)
	code := sentBack(t, s.Do(t, "GET "+challenge+"code"+pkce, "", basic("member", password))).Get("code")

	s.Expect(t, http.StatusForbidden, change+"~", `{"password":"second-password"}`, bearer(presented))
	s.Expect(t, http.StatusForbidden, change+"admin", valid, bearer(presented))
	s.Expect(t, http.StatusForbidden, change+"nobody", valid, bearer(presented))
	s.Expect(t, http.StatusForbidden, change+"~", valid, bearer(s.mint(t, `{"user":"member","scopes":["user:info"]}`)))
	s.Expect(t, http.StatusForbidden, change+"~", valid, "Impersonate-User: member")
	s.Expect(t, http.StatusNotFound, change+"nobody", valid)
	s.expectUser(t, stolen, "member")

	s.Expect(t, http.StatusNoContent, change+"~", valid, bearer(presented))

	for token, name := range map[string]string{presented: "member", given: "member", stolen: "", derived: ""} {
		s.expectUser(t, token, name)
	}

	expect(t, "an old code", s.exchange(t, code, "&code_verifier="+verifier, oauth.ChallengingClient, "").Get("error"), "invalid_grant")
	s.Expect(t, http.StatusUnauthorized, "GET "+challenge+"token", "", basic("member", password))
	s.expectUser(t, s.logInMember(t, "second-password"), "member")

	s.Expect(t, http.StatusNoContent, change+"member", `{"password":"third-password"}`)
	s.expectUser(t, presented, "")
	s.expectUser(t, s.logInMember(t, "third-password"), "member")
}

func TestWhoMayMakeWhichToken(t *testing.T) {
	const robot = "system:serviceaccount:default:robot"

	s := serve(t, login.Config{})
	s.Expect(t, http.StatusCreated, "POST "+accounts, servicetest.Named("robot"))

	parent := s.Expect(t, http.StatusCreated, mint, `{"user":"member","expiresIn":600}`)
	own := bearer(parent.Get("token"))
	child := s.Expect(t, http.StatusCreated, mint, `{"expiresIn":86400}`, own)

	expect(t, "the child's expiry", child.Get("expires"), parent.Get("expires"))
	expect(t, "its name", child.Get("user")+child.Get("name"), "member"+oauth.ObjectName(child.Get("token")))

	robotToken := s.mint(t, `{"user":"`+robot+`"}`)
	s.expectUser(t, robotToken, robot)

	for _, refused := range []struct {
		code         int
		body, header string
	}{
		{401, `{}`, anonymous},
		{403, `{"user":"admin"}`, own},
		{403, `{"user":"nobody"}`, own},
		{403, `{"user":"` + robot + `"}`, own},
		{403, `{}`, bearer(robotToken)},
		{403, `{}`, bearer(s.mint(t, `{"scopes":["user:info"]}`, own))},
		{403, `{}`, bearer(s.mint(t, `{"scopes":["role:cluster-admin:*"]}`))},
		{403, `{}`, "Impersonate-User: member"},
		{404, `{"user":"nobody"}`, ""},
		{404, `{"user":"system:admin"}`, ""},
		{400, `{"scope":["user:info"]}`, own},
		{422, `{"scopes":["everything"]}`, own},
		{422, `{"scopes":["role:view:` + strings.Repeat("x", oauth.MaxScopeBytes) + `"]}`, own},
		{422, `{"expiresIn":-1}`, own},
		{422, `{"expiresIn":9000000000000000000}`, ""},
	} {
		s.Expect(t, refused.code, mint, refused.body, refused.header)
	}
}

func TestUsersSeeAndRevokeOnlyTheirOwnTokens(t *testing.T) {
	const own = oauthAPI + "useroauthaccesstokens"

	s := serve(t, login.Config{})
	first := s.logInMember(t, password)
	list := s.Expect(t, http.StatusOK, "GET "+own, "", bearer(first))
	expect(t, "the list", list.Get("items.#.metadata.name"), `["`+oauth.ObjectName(first)+`"]`)

	s.mint(t, `{}`)
	second := s.logInMember(t, password)

	s.Expect(t, http.StatusNotFound, "GET "+own+"/"+oauth.ObjectName(s.Token), "", bearer(first))
	s.Expect(t, http.StatusNotFound, "DELETE "+own+"/"+oauth.ObjectName(s.Token), "", bearer(first))
	s.Expect(t, http.StatusOK, "DELETE "+own+"/"+oauth.ObjectName(second), "", bearer(first))
	s.expectUser(t, second, "")

	watched := s.Expect(t, http.StatusOK, "GET "+own+"?watch=true&timeoutSeconds=1&resourceVersion="+list.Version(), "", bearer(first))
	expect(t, "the watch", watched.Get("..#.type")+watched.Get("..#.object.userName"), `["ADDED","DELETED"]["member","member"]`)
}

func TestServiceAccountTokens(t *testing.T) {
	const request = "POST " + accounts + "/robot/token"

	s := serve(t, login.Config{})
	s.Expect(t, http.StatusNotFound, request, `{}`)
	s.Expect(t, http.StatusCreated, "POST "+accounts, servicetest.Named("robot"))
	s.Expect(t, http.StatusForbidden, request, `{}`, bearer(s.logInMember(t, password)))

	for _, spec := range []string{`{"audiences":["vault"]}`, `{"boundObjectRef":{"kind":"Secret","name":"a"}}`, `{"expirationSeconds":0}`} {
		s.Expect(t, http.StatusUnprocessableEntity, request, `{"spec":`+spec+`}`)
	}

	s.expectUser(t, s.Expect(t, http.StatusCreated, request+"?dryRun=All", `{}`).Get("status.token"), "")

	var token string

	for spec, want := range map[string]time.Duration{`{}`: time.Hour, `{"expirationSeconds":9000000000000000000}`: oauth.MaxLifetime} {
		r := s.Expect(t, http.StatusCreated, request, `{"spec":`+spec+`}`)

		expires, err := time.Parse(time.RFC3339, r.Get("status.expirationTimestamp"))
		if err != nil || (time.Until(expires)-want).Abs() > time.Minute {
			t.Errorf("%s expires at %v (%v), want %v from now", spec, expires, err, want)
		}

		token = r.Get("status.token")
		s.expectUser(t, token, "system:serviceaccount:default:robot")
	}

	s.Expect(t, http.StatusOK, "DELETE "+accounts+"/robot", "")
	s.Expect(t, http.StatusCreated, "POST "+accounts, servicetest.Named("robot"))
	s.expectUser(t, token, "")
}
