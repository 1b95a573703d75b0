package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestALoginEndsWhereItBeganOnAnyGateway(t *testing.T) {
	s := newSite(t)
	s.create("/login/v1/users", `{"name":"member","password":"`+password+`"}`)

	const wanted = "/console/projects?q=a+b"

	b := s.newBrowser()
	back := b.authorize("member", wanted)

	// Somebody else's link to the end of their login must not log this browser in.
	victim := s.newBrowser()
	victim.get("/console/")
	victim.want(http.StatusBadRequest, victim.get(back)).shows("another browser")

	b.site = &site{s.cluster.Gateway(), t, s.cluster}
	arrived := b.want(http.StatusSeeOther, b.get(back))

	if got := arrived.Header.Get("Location"); got != wanted {
		t.Errorf("the login ended at %s", got)
	}

	b.open(wanted).shows("member")

	cookie, err := http.ParseSetCookie(arrived.Header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode {
		t.Fatalf("the session's cookie is %v: %v", cookie, err)
	}

	for _, path := range []string{"/api", "/api/v1/applications", "/history/v1/log", "/oapi/v1/projects"} {
		b.want(http.StatusUnauthorized, b.get(path))
		b.want(http.StatusUnauthorized, b.get(path, "Authorization: Bearer "+cookie.Value))
	}
}

func TestOnlyTheSessionSaysWhoIsCalling(t *testing.T) {
	s := newSite(t)

	stranger := s.newBrowser()
	stranger.want(http.StatusSeeOther, stranger.get("/console/", "Authorization: Bearer "+s.Token))

	b := s.auditor()
	b.get("/console/projects", "Impersonate-User: somebody").shows("auditor").lacks("somebody")
}

func TestLoggingOutRevokesTheToken(t *testing.T) {
	s := newSite(t)
	b := s.logIn("member")

	origin, _ := url.Parse(s.URL)
	copied := s.newBrowser()
	copied.jar.SetCookies(origin, b.jar.Cookies(origin))
	copied.open("/console/")

	left := b.post("/console/logout", url.Values{"proof": {b.open("/console/").field("proof")}})
	b.open(b.want(http.StatusSeeOther, left).Header.Get("Location")).shows("logged out")

	copied.want(http.StatusUnauthorized, copied.get("/console/", "Decklog-Seen: 1"))

	const was = "/console/deleted?user=admin"
	if got := copied.get(copied.authorize("member", was)).Header.Get("Location"); got != was {
		t.Errorf("a session that had ended came back to %s", got)
	}
}

func TestOnlyBrowsersAreLedInFromTheRoot(t *testing.T) {
	b := newSite(t).newBrowser()

	if got := b.get("/", "Accept: text/html,*/*").Header.Get("Location"); got != "/console/" {
		t.Errorf("a browser was sent to %q", got)
	}

	for _, knock := range []page{b.send(http.MethodHead, "/", "", "Accept: text/html"), b.get("/")} {
		if b.want(http.StatusUnauthorized, knock); strings.Contains(knock.Header.Get("Content-Type"), "html") {
			t.Error("the root answered a program with HTML")
		}
	}
}

func TestAForgedWriteDoesNothing(t *testing.T) {
	s := newSite(t)
	b, another := s.auditor(), s.logIn("member")

	first := s.create(shopMaps, `{"metadata":{"name":"settings"},"data":{"mode":"safe"}}`)
	last := s.patch(shopMaps+"/settings", `{"data":{"mode":"fast"}}`)
	preview := b.open(settingsPage + "/restore?to=" + first)

	for _, path := range []string{
		preview.path, "/console/events/" + last + "/revert", "/console/applications/shop/web/sync", "/console/logout",
	} {
		form := url.Values{"plan": {preview.field("plan")}, "reason": {"forged"}}
		b.want(http.StatusForbidden, b.post(path, form))

		form.Set("proof", another.open("/console/").field("proof"))
		b.want(http.StatusForbidden, b.post(path, form))

		form.Set("proof", preview.field("proof"))
		b.want(http.StatusForbidden, b.post(path, form, "Sec-Fetch-Site: same-site"))
		b.want(http.StatusForbidden, b.post(path, form, "Origin: https://elsewhere.example"))
	}

	if head := s.Latest(t).Position.String(); head != last {
		t.Errorf("the log went on from %s to %s", last, head)
	}
}
