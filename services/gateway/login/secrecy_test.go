package login_test

import (
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

// transcript collects what many goroutines write.
type transcript struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (r *transcript) Write(piece []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	return r.text.Write(piece)
}

func (r *transcript) tap(piece []byte) bool {
	_, err := r.Write(piece)

	return err == nil
}

func (r *transcript) String() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	return r.text.String()
}

// handleCredentials goes through every way in which a secret is sent or made, and returns those secrets.
func handleCredentials(t *testing.T, s *server, p *provider) []string {
	t.Helper()

	const wrong, second, clientSecret = "a-wrong-password", "the-second-password", "the-client-secret"

	s.addClient(t, "app", `"secret":"`+clientSecret+`","respondWithChallenges":true,"grantMethod":"auto"`)
	s.Expect(t, http.StatusCreated, "POST "+accounts, servicetest.Named("robot"))
	s.Expect(t, http.StatusUnauthorized, "GET "+challenge+"token", "", basic("member", wrong))
	s.Expect(t, http.StatusUnauthorized, "GET "+challenge+"token", "", basic(password, "member"))

	code := sentBack(t, s.Do(t, "GET /oauth/authorize?client_id=app&response_type=code"+pkce, "", basic("member", password))).Get("code")
	s.exchange(t, code, "", "app", wrong)
	s.exchange(t, code, "", "app", clientSecret)
	exchanged := s.exchange(t, code, "&code_verifier="+verifier, "app", clientSecret).Get("access_token")
	s.exchange(t, code, "&code_verifier="+verifier, "app", clientSecret)

	token := s.logInMember(t, password)
	s.Expect(t, http.StatusForbidden, "PUT "+login.PasswordsPath+"~", `{"password":"`+second+`","currentPassword":"`+wrong+`"}`, bearer(token))
	s.Expect(t, http.StatusNoContent, "PUT "+login.PasswordsPath+"~", `{"password":"`+second+`","currentPassword":"`+password+`"}`, bearer(token))

	s.Expect(t, http.StatusUnauthorized, "POST /api/v1/session", `{"username":"member","password":"`+wrong+`"}`)
	session := s.Expect(t, http.StatusOK, "POST /api/v1/session", `{"username":"member","password":"`+second+`"}`).Get("token")
	apiKey := s.Expect(t, http.StatusOK, "POST /api/v1/account/member/token", `{}`, bearer(session)).Get("token")
	s.Expect(t, http.StatusForbidden, "DELETE /api/v1/account/admin/token/"+apiKey, "", bearer(session))

	b := s.browser(t)
	callback := p.approve(t, b.leave(s), p.key, claims{"sub": "1"})
	_, providerCode, _ := strings.Cut(callback, "&code=")
	shown := shownToken(t, b.open(http.StatusOK, s.URL+callback))
	b.open(http.StatusForbidden, s.URL+callback)

	return []string{
		password, wrong, second, clientSecret, providerSecret, verifier, code, providerCode, exchanged, token, shown,
		session[strings.LastIndex(session, "."):], apiKey[strings.LastIndex(apiKey, "."):],
		s.Token, s.mint(t, `{}`), s.Do(t, "POST "+accounts+"/robot/token", `{}`).Get("status.token"),
	}
}

func TestNoCredentialReachesPostgresTheBusOrTheLog(t *testing.T) {
	var logs, onBus, toPostgres, bodies transcript

	logger, output, flags := slog.Default(), log.Writer(), log.Flags()
	slog.SetDefault(slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug})))
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(output)
		log.SetFlags(flags)
	})

	cluster, nats := servicetest.New(t).ProxyNATS()
	cluster, postgres := cluster.ProxyPostgres()

	nats.Tap(onBus.tap, onBus.tap)
	postgres.Tap(toPostgres.tap, nil)

	p := newProvider(t)
	s := serveIn(t, cluster, p.config())
	secrets := handleCredentials(t, s, p)

	// Postgres holds bodies compressed. A client's secret is the one that is there at all, sealed.
	for _, event := range s.Events(t, 0) {
		if !event.Sealed || event.Resource != oauth.Clients {
			fmt.Fprintf(&bodies, "%s\n", event.Body)
		}
	}

	for _, place := range []struct{ name, content, control string }{
		{"what was sent to Postgres", toPostgres.String(), oauth.ObjectName(s.Token)},
		{"the events", bodies.String(), "$argon2id$"},
		{"the bus", onBus.String(), "decklog.outcomes."},
		{"the log", logs.String(), `reason="wrong password"`},
	} {
		if !strings.Contains(place.content, place.control) {
			t.Errorf("the search of %s does not even find %q", place.name, place.control)
		}

		for i, secret := range secrets {
			if strings.Contains(place.content, strings.TrimPrefix(secret, oauth.Prefix)) {
				t.Errorf("secret %d, %q, is in %s", i, secret, place.name)
			}
		}
	}
}
