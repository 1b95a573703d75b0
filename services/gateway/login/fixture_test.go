package login_test

import (
	"encoding/base64"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	users     = "/apis/user.openshift.io/v1/users"
	oauthAPI  = "/apis/oauth.openshift.io/v1/"
	challenge = "/oauth/authorize?client_id=openshift-challenging-client&response_type="
	anonymous = "Authorization:"
	asForm    = "Content-Type: application/x-www-form-urlencoded"

	password = "correct-horse-battery"
	// The example of RFC 7636.
	verifier = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	pkce     = "&code_challenge_method=S256&code_challenge=E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"

	// Nothing is ever sent to this address: no test follows a redirect by itself.
	appCallback = "https://127.0.0.1/callback?app=1"
)

type reply = servicetest.Reply

// server is a gateway with login settings, in a cluster that has a handler and the user "member".
type server struct {
	*servicetest.Gateway

	cluster *servicetest.Cluster
}

func serve(t *testing.T, config login.Config) *server {
	t.Helper()

	return serveIn(t, servicetest.New(t), config)
}

func serveIn(t *testing.T, cluster *servicetest.Cluster, config login.Config) *server {
	t.Helper()

	cluster.Login = config
	cluster.Handler()

	s := &server{cluster.Gateway(), cluster}
	s.Expect(t, http.StatusCreated, "POST "+login.UsersPath, `{"name":"member","password":"`+password+`"}`)

	return s
}

// another starts a further gateway.
func (s *server) another() *server { return &server{s.cluster.Gateway(), s.cluster} }

func basic(name, secret string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+secret))
}

func bearer(token string) string { return "Authorization: Bearer " + token }

// sentBack returns the parameters of a redirect: those of its fragment, if it has one.
func sentBack(t *testing.T, r reply) url.Values {
	t.Helper()

	target, err := url.Parse(r.Header.Get("Location"))
	if err != nil || target.Host == "" {
		t.Fatalf("got %d and no redirect: %s", r.Code, r.Body)
	}

	if target.Fragment == "" {
		return target.Query()
	}

	values, err := url.ParseQuery(target.EscapedFragment())
	servicetest.Check(t, err)

	return values
}

func (s *server) logInMember(t *testing.T, secret string) string {
	t.Helper()

	return sentBack(t, s.Do(t, "GET "+challenge+"token", "", basic("member", secret))).Get("access_token")
}

// expectUser checks who a token acts as. No name means that it must not work.
func (s *server) expectUser(t *testing.T, token, name string) reply {
	t.Helper()

	if token == "" {
		t.Fatal("there is no token")
	}

	r := s.Do(t, "GET "+users+"/~", "", bearer(token))
	if r.Get("metadata.name") != name || (r.Code == http.StatusUnauthorized) != (name == "") {
		t.Errorf("got %d %.300s, want the user %q", r.Code, r.Body, name)
	}

	return r
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()

	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// browser keeps cookies, and follows no redirect.
type browser struct {
	t      *testing.T
	client *http.Client
}

func (s *server) browser(t *testing.T) *browser {
	t.Helper()

	jar, err := cookiejar.New(nil)
	servicetest.Check(t, err)

	return &browser{t, &http.Client{
		Transport: s.Transport, Jar: jar, Timeout: servicetest.Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (b *browser) send(code int, method, address, form string) reply {
	b.t.Helper()

	request, err := http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(form))
	servicetest.Check(b.t, err)
	request.Header.Set("Accept", "text/html")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")

	response, err := b.client.Do(request)
	servicetest.Check(b.t, err)

	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	servicetest.Check(b.t, err)

	if response.StatusCode != code {
		b.t.Fatalf("%s %.80s: got %d, want %d: %s", method, address, response.StatusCode, code, body[max(len(body)-400, 0):])
	}

	return reply{Code: code, Header: response.Header, Body: html.UnescapeString(string(body))}
}

func (b *browser) open(code int, address string) reply {
	b.t.Helper()

	return b.send(code, http.MethodGet, address, "")
}

// submit posts the form of a login page.
func (b *browser) submit(code int, to *server, page reply, fields string) reply {
	b.t.Helper()

	return b.send(code, http.MethodPost, to.URL+"/oauth/login", "ticket="+find(b.t, page, `name="ticket" value="(.*?)"`)+"&"+fields)
}

func find(t *testing.T, page reply, pattern string) string {
	t.Helper()

	match := regexp.MustCompile(pattern).FindStringSubmatch(page.Body)
	if match == nil {
		t.Fatalf("no %s in %s", pattern, page.Body)
	}

	return match[1]
}

func shownToken(t *testing.T, page reply) string {
	t.Helper()

	return find(t, page, `oc login --token=(\S+) --server=https://127`)
}
