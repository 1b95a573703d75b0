package login_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/gateway/login"
)

func TestLoggingInThroughAProvider(t *testing.T) {
	p := newProvider(t)
	s := serve(t, p.config())

	first := shownToken(t, p.logIn(t, s, http.StatusOK, claims{
		"sub": "1", "preferred_username": "member", "name": "Full Name", "groups": []string{"ops", "system:cluster-admins", "team:a"},
	}))
	expect(t, "the user", s.expectUser(t, first, "member2").Get("[fullName,groups,identities]"), `["Full Name",["ops","team:a"],["corp:1"]]`)

	// The subject decides who it is, and the groups are replaced for tokens old and new.
	s.expectUser(t, shownToken(t, p.logIn(t, s, http.StatusOK, claims{"sub": "1", "preferred_username": "admin", "groups": "dev"})), "member2")
	expect(t, "the groups", s.expectUser(t, first, "member2").Get("groups"), `["dev"]`)

	s.Expect(t, http.StatusOK, "DELETE "+users+"/member2", "")
	find(t, p.logIn(t, s, http.StatusForbidden, claims{"sub": "1", "preferred_username": "member"}), "(it has no user)")
}

func TestALoginMayEndOnAnotherGateway(t *testing.T) {
	p := newProvider(t)
	s := serve(t, p.config())
	b := s.browser(t)
	callback := p.approve(t, b.leave(s), p.key, claims{"sub": "1"})

	// Gateways behind one address see the same Host.
	request := s.another().Request(t, "GET "+callback, "", anonymous)
	request.Host = strings.TrimPrefix(s.URL, "https://")
	request.AddCookie(b.client.Jar.Cookies(request.URL)[0])

	s.expectUser(t, shownToken(t, s.Send(t, request)), "1")
}

func TestAnswersThatTheProviderDidNotMeanForThisLogin(t *testing.T) {
	p := newProvider(t)
	config := p.config()
	config.OIDC.UsernameClaim = "email"
	s := serve(t, config)

	for _, person := range []claims{
		{"sub": "1", "nonce": "another"},
		{"sub": "1", "aud": "another"},
		{"sub": "1", "aud": []string{"decklog", "another"}, "azp": "another"},
		{"sub": "1", "iss": p.URL + "/another"},
		{"sub": "1", "exp": 1},
		{"sub": "1", "email": "ops@example.com", "email_verified": false},
		{"sub": ""},
	} {
		p.logIn(t, s, http.StatusForbidden, person)
	}

	b, victim := s.browser(t), s.browser(t)
	b.open(http.StatusForbidden, s.URL+p.approve(t, b.leave(s), newKey(t), claims{"sub": "1"}))

	callback := p.approve(t, b.leave(s), p.key, claims{"sub": "1"})
	_, code, _ := strings.Cut(callback, "&code=")
	victimState := sentBack(t, victim.leave(s)).Get("state")
	formTicket := find(t, b.open(http.StatusOK, s.URL+"/oauth/token/request"), `name="ticket" value="(.*?)"`)

	victim.open(http.StatusBadRequest, s.URL+callback)
	b.open(http.StatusBadRequest, s.URL+login.CallbackPath+"?state="+formTicket+"&code="+code)
	victim.open(http.StatusForbidden, s.URL+login.CallbackPath+"?state="+victimState+"&code="+code)
	victim.open(http.StatusForbidden, s.URL+login.CallbackPath+"?state="+victimState+"&error=access_denied")

	expect(t, "the users", s.Do(t, "GET "+users, "").Get("items.#.metadata.name"), `["admin","member"]`)
	s.expectUser(t, shownToken(t, p.logIn(t, s, http.StatusOK, claims{"sub": "1", "email": "ops@example.com"})), "ops@example.com")
}

func TestAProviderThatIsDownStopsNothingElse(t *testing.T) {
	p := newProvider(t)
	p.isDown.Store(true)

	s := serve(t, p.config())
	b := s.browser(t)
	page := b.submit(http.StatusServiceUnavailable, s, b.open(http.StatusOK, s.URL+"/oauth/token/request"), "choice=provider")
	s.expectUser(t, shownToken(t, b.submit(http.StatusOK, s, page, "username=member&password="+password)), "member")

	p.isDown.Store(false)
	s.expectUser(t, shownToken(t, p.logIn(t, s, http.StatusOK, claims{"sub": "1"})), "1")
}

func TestProviderSettings(t *testing.T) {
	for _, test := range []struct {
		settings login.OIDC
		isValid  bool
	}{
		{login.OIDC{Issuer: "https://id.example.com", ClientID: "a"}, true},
		{login.OIDC{Issuer: "http://127.0.0.1:5556", ClientID: "a"}, true},
		{login.OIDC{Issuer: "http://id.example.com", ClientID: "a"}, false},
		{login.OIDC{Issuer: "https://id.example.com"}, false},
		{login.OIDC{Issuer: "https://id.example.com", ClientID: "a", Name: "local"}, false},
		{login.OIDC{Issuer: "https://id.example.com", ClientID: "a", Name: "a:b"}, false},
	} {
		if err := (login.Config{OIDC: &test.settings}).Validate(); (err == nil) != test.isValid {
			t.Errorf("%+v: got %v", test.settings, err)
		}
	}
}
