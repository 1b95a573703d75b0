package console_test

import (
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	password = "correct-horse-battery"

	shopMaps     = "/api/v1/namespaces/shop/configmaps"
	shopSecrets  = "/api/v1/namespaces/shop/secrets"
	shopApps     = "/apis/argoproj.io/v1alpha1/namespaces/shop/applications"
	settingsPage = "/console/objects/configmaps/shop/settings"
)

// site has the projects shop and other.
type site struct {
	*servicetest.Gateway

	t       *testing.T
	cluster *servicetest.Cluster
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()

	s := &site{cluster.Gateway(), t, cluster}
	s.create("/api/v1/namespaces", servicetest.Named("shop"))
	s.create("/api/v1/namespaces", servicetest.Named("other"))

	return s
}

// create and patch return the position of the write.
func (s *site) create(path, body string, headers ...string) string {
	s.t.Helper()

	return s.Expect(s.t, http.StatusCreated, "POST "+path, body, headers...).Version()
}

func (s *site) patch(path, body string, headers ...string) string {
	s.t.Helper()

	return s.Expect(s.t, http.StatusOK, "PATCH "+path, body, headers...).Version()
}

// grant binds a role in a project or, without one, everywhere.
func (s *site) grant(user, role, project string) {
	s.t.Helper()

	path := "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
	if project != "" {
		path = "/apis/rbac.authorization.k8s.io/v1/namespaces/" + project + "/rolebindings"
	}

	s.create(path, `{"metadata":{"name":"`+user+`"},"subjects":[{"kind":"User","name":"`+user+`"}],
		"roleRef":{"kind":"ClusterRole","name":"`+role+`"}}`)
}

// browser keeps cookies, and follows no redirect by itself.
type browser struct {
	*site

	jar http.CookieJar
}

func (s *site) newBrowser() *browser {
	jar, err := cookiejar.New(nil)
	servicetest.Check(s.t, err)

	return &browser{s, jar}
}

// logIn makes a user, and returns a browser with its session.
func (s *site) logIn(user string) *browser {
	s.t.Helper()
	s.create("/login/v1/users", `{"name":"`+user+`","password":"`+password+`"}`)

	b := s.newBrowser()
	b.want(http.StatusSeeOther, b.get(b.authorize(user, "/console/")))

	return b
}

func (s *site) auditor() *browser {
	s.t.Helper()
	s.grant("auditor", "cluster-admin", "")

	return s.logIn("auditor")
}

// authorize goes from a page through the login form, and returns the path of the way back.
func (b *browser) authorize(user, from string) string {
	b.t.Helper()

	form := b.open(b.want(http.StatusSeeOther, b.get(from)).Header.Get("Location"))
	sent := b.post("/oauth/login", url.Values{"ticket": {form.field("ticket")}, "username": {user}, "password": {password}})

	return strings.TrimPrefix(b.want(http.StatusSeeOther, sent).Header.Get("Location"), b.URL)
}

type page struct {
	servicetest.Reply

	t    *testing.T
	path string
}

func (b *browser) send(method, path, body string, headers ...string) page {
	b.t.Helper()

	request := b.Request(b.t, method+" "+path, body, append([]string{"Authorization:"}, headers...)...)
	for _, cookie := range b.jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}

	reply := b.Send(b.t, request)
	b.jar.SetCookies(request.URL, (&http.Response{Header: reply.Header}).Cookies())

	return page{reply, b.t, path}
}

func (b *browser) get(path string, headers ...string) page {
	b.t.Helper()

	return b.send(http.MethodGet, path, "", headers...)
}

func (b *browser) post(path string, form url.Values, headers ...string) page {
	b.t.Helper()

	return b.send(http.MethodPost, path, form.Encode(), append(headers, "Content-Type: application/x-www-form-urlencoded")...)
}

func (b *browser) open(path string) page {
	b.t.Helper()

	return b.want(http.StatusOK, b.get(path))
}

func (b *browser) want(code int, got page) page {
	b.t.Helper()

	if got.Code != code {
		b.t.Fatalf("%s: got %d, want %d: %s", got.path, got.Code, code, got.text())
	}

	return got
}

// confirm posts the form of a preview.
func (b *browser) confirm(preview page, reason string) page {
	b.t.Helper()

	return b.post(preview.first(`method="post" action="([^"]+)" aria-label="Confirm"`),
		url.Values{"proof": {preview.field("proof")}, "plan": {preview.field("plan")}, "reason": {reason}})
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what a reader sees.
func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(p.Body, " "))), " ")
}

func (p page) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.Body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}

	return found
}

func (p page) first(pattern string) string { return append(p.all(pattern), "")[0] }

func (p page) field(name string) string { return p.first(`name="` + name + `" value="([^"]*)"`) }

func (p page) next() string { return p.first(`href="([^"]+)" rel="next"`) }

func (p page) events() []string { return p.all(`id="event-(\d+)"`) }

func (p page) shows(texts ...string) page {
	p.t.Helper()

	for _, text := range texts {
		if !strings.Contains(p.text(), text) {
			p.t.Errorf("%s does not show %q: %s", p.path, text, p.text())
		}
	}

	return p
}

// lacks looks at the markup too.
func (p page) lacks(texts ...string) {
	p.t.Helper()

	for _, text := range texts {
		if strings.Contains(p.Body, text) || strings.Contains(p.text(), text) {
			p.t.Errorf("%s gives away %q", p.path, text)
		}
	}
}

// crawl visits each page that links lead to, once in the present and once in the past, whatever else its address says.
func (b *browser) crawl(visit func(page), paths ...string) {
	b.t.Helper()

	seen := map[string]bool{}

	for len(paths) > 0 {
		path, query, _ := strings.Cut(paths[0], "?")
		if strings.HasPrefix(query, "at=") {
			path += "?at"
		}

		if !seen[path] {
			found := b.get(paths[0])
			visit(found)

			seen[path], paths = true, append(paths, found.all(`href="(/console/[^"]*)"`)...)
		}

		paths = paths[1:]
	}
}
