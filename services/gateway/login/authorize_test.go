package login_test

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

func (s *server) addClient(t *testing.T, name, fields string) {
	t.Helper()

	s.Expect(t, http.StatusCreated, "POST "+oauthAPI+"oauthclients",
		`{"metadata":{"name":"`+name+`"},"redirectURIs":["`+appCallback+`"],`+fields+`}`)
}

func (s *server) exchange(t *testing.T, code, fields, client, secret string) reply {
	t.Helper()

	return s.Do(t, "POST /oauth/token", "grant_type=authorization_code&code="+code+fields, asForm, basic(client, secret))
}

func TestLoggingInAsOcDoes(t *testing.T) {
	const client = "openshift-challenging-client"

	s := serve(t, login.Config{})
	other := s.another()

	if got := s.Do(t, "HEAD /", "", anonymous).Header.Get("Content-Type"); strings.Contains(got, "html") {
		t.Errorf("the root is %s", got)
	}

	metadata := s.Expect(t, http.StatusOK, "GET /.well-known/oauth-authorization-server", "", anonymous)
	expect(t, "the endpoint", metadata.Get("authorization_endpoint"), s.URL+"/oauth/authorize")

	back := "&redirect_uri=" + url.QueryEscape(metadata.Get("issuer")+"/oauth/token/implicit")
	line := "GET " + challenge + "code&state=s+1" + pkce + back

	for _, credentials := range []string{anonymous, basic("member", "wrong"), basic("nobody", password)} {
		r := s.Expect(t, http.StatusUnauthorized, line, "", credentials, "X-CSRF-Token: 1")
		expect(t, "the challenge", r.Header.Get("WWW-Authenticate"), `Basic realm="openshift"`)
	}

	expect(t, "a link's challenge", s.Expect(t, http.StatusUnauthorized, line, "", anonymous).Header.Get("WWW-Authenticate"), "")

	granted := sentBack(t, s.Expect(t, http.StatusFound, line, "", basic("member", password)))
	code := granted.Get("code")

	expect(t, "the state", granted.Get("state"), "s 1")
	s.expectUser(t, code, "")
	s.Expect(t, http.StatusOK, "GET /oauth/token/implicit", "", anonymous)

	for _, wrong := range []string{back, back + "&code_verifier=x" + verifier, back + "x&code_verifier=" + verifier, "&code_verifier=" + verifier} {
		expect(t, wrong, s.exchange(t, code, wrong, client, "").Get("error"), "invalid_grant")
	}

	right := back + "&code_verifier=" + verifier
	expect(t, "another client", s.exchange(t, code, right, "openshift-browser-client", "").Get("error"), "invalid_grant")

	issued := other.exchange(t, code, right, client, "")
	expect(t, "the reply", issued.Get("[token_type,expires_in,scope]"), `["Bearer",86400,"user:full"]`)
	expect(t, "caching", issued.Header.Get("Cache-Control"), "no-store")
	s.expectUser(t, issued.Get("access_token"), "member")

	expect(t, "a second use", s.exchange(t, code, right, client, "").Get("error"), "invalid_grant")
	other.expectUser(t, issued.Get("access_token"), "")
}

func TestACodeRedeemedSideBySideGivesOneToken(t *testing.T) {
	s := serve(t, login.Config{})
	code := sentBack(t, s.Do(t, "GET "+challenge+"code"+pkce, "", basic("member", password))).Get("code")

	var issued atomic.Int64

	servicetest.Concurrently(t, 16, func(int) {
		if s.exchange(t, code, "&code_verifier="+verifier, "openshift-challenging-client", "").Code == http.StatusOK {
			issued.Add(1)
		}
	})

	if issued.Load() != 1 {
		t.Errorf("the code gave %d tokens", issued.Load())
	}
}

func TestFaultyAuthorizationRequests(t *testing.T) {
	s := serve(t, login.Config{})
	s.addClient(t, "app", `"respondWithChallenges":true,"scopeRestrictions":[{"literals":["user:info"]}]`)

	const app = "client_id=app&response_type=token&redirect_uri="

	for _, query := range []string{
		"client_id=unknown&response_type=token", "client_id=app&client_id=app&response_type=token",
		app + url.QueryEscape(appCallback+"&more"), app + url.QueryEscape("https://127.0.0.1/callback"),
		app + url.QueryEscape("https://127.0.0.1:443/callback?app=1"), app + url.QueryEscape("HTTPS://127.0.0.1/callback?app=1"),
	} {
		r := s.Expect(t, http.StatusBadRequest, "GET /oauth/authorize?"+query, "", basic("member", password))
		expect(t, "the redirect for "+query, r.Header.Get("Location"), "")
	}

	for query, want := range map[string]string{
		"id_token&scope=user:info":        "unsupported_response_type",
		"token":                           "invalid_scope",
		"token&scope=+":                   "invalid_scope",
		"token&scope=user:info+user:full": "invalid_scope",
		"code&scope=user:info":            "invalid_request",
		"code&scope=user:info&code_challenge=" + verifier: "invalid_request",
		"token&scope=user:info":                           "access_denied", // Basic shows the user nothing to consent to
	} {
		got := sentBack(t, s.Do(t, "GET /oauth/authorize?client_id=app&state=kept&response_type="+query, "", basic("member", password)))
		expect(t, query, got.Get("error")+" "+got.Get("state")+got.Get("code")+got.Get("access_token"), want+" kept")
	}
}

func TestAnApplicationLogsInThroughThePage(t *testing.T) {
	const credentials = "username=member&password=" + password

	s := serve(t, login.Config{})
	s.addClient(t, "app", `"secret":"first","additionalSecrets":["sec+ond"],"accessTokenMaxAgeSeconds":60`)

	b, start := s.browser(t), s.URL+"/oauth/authorize?client_id=app&response_type=code&scope=user:info&state=kept"
	page := b.open(http.StatusOK, start)
	find(t, page, `(?s)(<strong>app</strong>.*user:info.*127.0.0.1/callback)`)

	style := sha256.Sum256([]byte(find(t, page, `(?s)<style>(.*)</style>`)))
	for _, rule := range []string{"default-src 'none'", "frame-ancestors 'none'", base64.StdEncoding.EncodeToString(style[:])} {
		if policy := page.Header.Get("Content-Security-Policy"); !strings.Contains(policy, rule) {
			t.Errorf("no %s in %s", rule, policy)
		}
	}

	// A form is of no use in another browser, whether or not that has a cookie of its own.
	victim := s.browser(t)
	victim.submit(http.StatusBadRequest, s, page, credentials)
	victim.open(http.StatusOK, start)
	victim.submit(http.StatusBadRequest, s, page, credentials)

	expect(t, "cancelling", sentBack(t, b.submit(http.StatusSeeOther, s, page, "choice=cancel")).Get("error"), "access_denied")

	again := b.submit(http.StatusUnauthorized, s, page, "username=member&password=wrong")
	granted := sentBack(t, b.submit(http.StatusSeeOther, s.another(), again, credentials))
	code := granted.Get("code")

	expect(t, "the redirect", granted.Get("app")+granted.Get("state"), "1kept")
	expect(t, "the consent", s.Do(t, "GET "+oauthAPI+"oauthclientauthorizations/member:app", "").Get("scopes"), `["user:info"]`)
	expect(t, "no secret", s.exchange(t, code, "", "app", "").Get("error"), "invalid_client")
	expect(t, "a wrong secret", s.exchange(t, code, "", "app", "third").Get("error"), "invalid_client")
	expect(t, "an unasked verifier", s.exchange(t, code, "&code_verifier="+verifier, "app", "first").Get("error"), "invalid_grant")

	issued := s.exchange(t, code, "", "app", url.QueryEscape("sec+ond"))
	expect(t, "the lifetime", issued.Get("expires_in"), "60")
	s.expectUser(t, issued.Get("access_token"), "member")
	s.Expect(t, http.StatusForbidden, "GET /apis/project.openshift.io/v1/projects", "", bearer(issued.Get("access_token")))

	// The page was shown for a redirect URI that has been withdrawn since.
	page = b.open(http.StatusOK, start+"&redirect_uri="+url.QueryEscape(appCallback))
	s.Expect(t, http.StatusOK, "PATCH "+oauthAPI+"oauthclients/app", `{"redirectURIs":["/elsewhere"]}`)
	b.submit(http.StatusBadRequest, s, page, credentials)
}

func TestThePageThatShowsAToken(t *testing.T) {
	s := serve(t, login.Config{})
	b := s.browser(t)

	page := b.submit(http.StatusOK, s, b.open(http.StatusOK, s.URL+"/oauth/token/request"), "username=member&password="+password)
	expect(t, "caching", page.Header.Get("Cache-Control"), "no-store")
	s.expectUser(t, shownToken(t, page), "member")
}

func TestAFloodOfGuessesIsRefusedAndLocksNobodyOut(t *testing.T) {
	s := serve(t, login.Config{})

	var refused atomic.Int64

	for range 5 {
		s.Expect(t, http.StatusUnauthorized, "GET "+challenge+"token", "", basic("member", "wrong"))
	}

	servicetest.Concurrently(t, 16, func(int) {
		r := s.Do(t, "GET "+challenge+"token", "", basic("member", "wrong"))
		if r.Code == http.StatusTooManyRequests && r.Header.Get("Retry-After") != "" {
			refused.Add(1)
		}
	})

	if refused.Load() == 0 {
		t.Error("every guess was checked")
	}

	s.expectUser(t, s.logInMember(t, password), "member")
}
