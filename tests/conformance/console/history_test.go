package console

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

const checkout = "/console/objects/configmaps/demo-shop/checkout"

// mistake returns the position at which the demo cuts a timeout too far.
func mistake(t *testing.T) int64 {
	t.Helper()
	return logOf(t, "cm/checkout -n demo-shop --user demo-shop-team --type Patched")[0].Get("position").Int()
}

func TestLoggingInAndOut(t *testing.T) {
	t.Parallel()
	account := newMember(t, "visitor")
	b := newTab(t)
	b.open("/console/projects?q=visit")
	b.expect("h1", "Log in")

	b.fill("username", account.Name)
	b.fill("password", "not the password")
	b.load("log in wrongly", chromedp.Click(b.control("Log in")))
	b.expect("[role=alert]", "password")

	b.fill("username", account.Name)
	b.fill("password", account.Password)
	b.follow("Log in")
	if b.expect("tbody tr", "visitor"); b.address() != "/console/projects?q=visit" {
		t.Errorf("the login ended at %s", b.address())
	}

	jar, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	if must(t, err); len(jar.Cookies) == 0 {
		t.Error("there is no cookie")
	}
	for _, cookie := range jar.Cookies {
		if !cookie.HTTPOnly || !cookie.Secure || cookie.SameSite == "" || cookie.SameSite == network.CookieSameSiteNone {
			t.Errorf("a cookie is not guarded: %+v", cookie)
		}
	}

	// A live page would go on asking, and be refused, in the moment between the logout and its reply.
	b.open("/console/projects/visitor")
	b.follow("Log out")
	b.expect("h1", "logged out")
	b.open("/")
	b.expect("h1", "Log in")
}

func TestFindingWhoChangedAFieldAndOpeningTheDiff(t *testing.T) {
	t.Parallel()
	b := asAdministrator(t, "/console/")
	b.fill("project", "demo-shop")
	b.fill("field", "data.paymentTimeout")
	b.follow("Filter")
	if b.address() != "/console/?project=demo-shop&field=data.paymentTimeout" {
		t.Errorf("the address to share is %s", b.address())
	}
	b.expect("article", "demo-shop-team", "fail fast", "30s → 300ms")
	b.expect("article", "demo-on-call", "payments time out", "300ms → 30s")
	b.expectAbsent("announce the sale")

	b.follow("Diff", "fail fast")
	b.expect("dl", "demo-shop-team", "fail fast")
	b.expect("td:first-child del", "paymentTimeout", "30s")
	b.expect("td:last-child ins", "paymentTimeout", "300ms")

	b.follow("checkout")
	b.expect("[aria-label=Blame] tr", "demo-release-bot", "banner: Free shipping this week")
	b.expect("[aria-label=Blame] tr", "demo-on-call", "paymentTimeout: 30s")

	b.follow("Versions")
	b.do(chromedp.Click(chromedp.CSS("tbody tr:last-child [name=from]")))
	b.follow("Compare")
	b.expect("[aria-label='Side-by-side diff'] tr", `poolSize: "20"`, `poolSize: "60"`)
	if changed := b.text("del, ins"); strings.Contains(changed, "paymentTimeout") {
		t.Errorf("what was reverted differs between the first version and the last:\n%s", changed)
	}
}

func TestFollowingARolloutBackToItsCause(t *testing.T) {
	t.Parallel()
	b := asAdministrator(t, "/console/?project=demo-shop&kind=dc")
	b.follow("Diff and cause", "RolloutCompleted")
	b.expect("[aria-labelledby=causes] article", "ImagePushed", "base", "demo-platform-team")

	b.follow("web-", "Build")
	b.follow("Overview")
	b.expect("#log", "decklog demo stands in for a builder")
}

func TestTravellingBack(t *testing.T) {
	t.Parallel()
	b := asAdministrator(t, checkout)
	b.expectAbsent("viewing the past", "300ms")

	b.fill("at", strconv.FormatInt(mistake(t), 10))
	b.follow("Travel")
	b.expect("aside", "viewing the past", fmt.Sprint("position ", mistake(t)))
	b.expect("[aria-label=Blame] tr", "demo-shop-team", "paymentTimeout: 300ms")

	// The moment holds from page to page.
	b.follow("Timeline")
	b.expect("article:first-of-type", "fail fast")
	b.expectAbsent("payments time out")
	b.follow("Applications")
	b.expect("tbody tr", "demo-search", "Deleted since")
	b.follow("demo-search")
	b.expect("aside", "viewing the past")
	b.expect("#resources", "ConfigMap search")

	b.follow("Timeline")
	b.follow("Return to the present")
	b.expectAbsent("viewing the past")
}

func TestALiveChangeArrives(t *testing.T) {
	t.Parallel()
	b := logIn(t, newMember(t, "watcher"), "/console/")
	b.awaitText("Live")
	b.fill("field", "half typed")

	// The first would arrive no later than the second.
	api(t, "POST /api/v1/namespaces/default/configmaps", `{"metadata": {"name": "somebody-elses"}}`)
	api(t, "POST /api/v1/namespaces/watcher/configmaps", `{"metadata": {"name": "just-now"}}`)
	b.awaitText("just-now")
	b.expect("article:first-of-type", "Created", "just-now", "admin")
	b.expectAbsent("somebody-elses")

	if typed := evaluate[string](b, `document.activeElement.value`); typed != "half typed" {
		t.Errorf("the field that was being filled in now has %q", typed)
	}
}

func TestAnOutsiderSeesNoneOfIt(t *testing.T) {
	t.Parallel()
	b := logIn(t, newMember(t, "outsider"), "/console/")
	event := mistake(t)
	past := fmt.Sprint("?at=", event)

	for _, path := range []string{"", "projects", "applications", "builds", "deleted", "objects/configmaps", "cluster"} {
		for _, moment := range []string{"", past} {
			if status := b.try("/console/" + path + moment); status != http.StatusOK && moment == "" {
				t.Errorf("%s has the status %d", b.address(), status)
			}
			b.expectAbsent("demo-", "checkout")
		}
	}

	// What exists is refused just as what does not.
	invented := strings.NewReplacer("demo-shop", "demo-none", "storefront", "none", fmt.Sprint("events/", event), "events/1")
	for _, path := range []string{
		"/console/?project=demo-shop", "/console/projects/demo-shop", checkout, checkout + past, checkout + "/versions",
		checkout + "/diff?from=1", fmt.Sprint(checkout, "/restore?to=", event), fmt.Sprint("/console/events/", event),
		fmt.Sprint("/console/events/", event, "/revert"), fmt.Sprint("/console/events/", event, "/proof"),
		"/console/applications/argocd/demo-storefront", "/console/applications/argocd/demo-storefront/manifests",
		"/console/applications/argocd/demo-storefront/sync", "/console/builds/demo-shop/web-1",
		"/console/builds/demo-shop/web-1/log", "/console/export.csv?project=demo-shop",
	} {
		status := b.try(path)
		b.expectAbsent("paymentTimeout", "demo-shop-team", "demo.git", "Synced", "stands in for a builder", "Web shop")
		if otherwise := b.try(invented.Replace(path)); status < http.StatusBadRequest || status != otherwise {
			t.Errorf("%s has the status %d, and %d if there is no such thing", path, status, otherwise)
		}
	}

	b.open("/console/")
	if exported := read(t, b.download("Export JSON lines")); strings.Contains(exported, "demo-") {
		t.Errorf("the export has:\n%s", exported)
	}
}
