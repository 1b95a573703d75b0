package console

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// markup would add an element if it were not escaped, in text or in an attribute. It is also a spreadsheet's formula,
// and ends in a word that is wider than any screen.
var markup = `=1+1"'></pre></title><u id=injected>` + strings.Repeat("W", 200)

// inspect checks what must hold of any page, on a desk and on a phone.
func (b *tab) inspect() {
	b.t.Helper()
	b.expectAbsent("opens-nothing", "b3BlbnMtbm90aGluZy") // the demo's Secret, and the same in base64

	for fault, selector := range map[string]string{
		"an element that a user wrote":        "#injected",
		"a field without a label":             "input:not([type=hidden], [aria-label], label input)",
		"a place of its own in the tab order": "[tabindex]:not([tabindex='-1'], [tabindex='0'])",
	} {
		if found := evaluate[string](b, `document.querySelector(%q)?.outerHTML ?? ""`, selector); found != "" {
			b.t.Errorf("%s has %s: %.200s", b.address(), fault, found)
		}
	}
	if headings := evaluate[int](b, `document.querySelectorAll("main h1").length`); headings != 1 {
		b.t.Errorf("%s has %d main headings", b.address(), headings)
	}
	for _, width := range []int64{360, 1280} {
		b.do(chromedp.EmulateViewport(width, 900))
		if excess := evaluate[int](b, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); excess > 0 {
			b.t.Errorf("%s is %d pixels too wide for a screen of %d", b.address(), excess, width)
		}
	}
}

func TestEveryPageOfTheDemoIsSound(t *testing.T) {
	t.Parallel()
	const (
		storefront = "applications/argocd/demo-storefront"
		secret     = "objects/secrets/demo-billing/payment-provider"
	)
	b, event := asAdministrator(t, "/console/proof"), mistake(t)
	rotation := logOf(t, "secret/payment-provider -n demo-billing --tail 1")[0].Get("position").Int()

	for _, path := range []string{
		"", "?user=nobody", "deleted", "projects", "projects/demo-shop", "cluster", "objects/secrets", "proof",
		"applications", storefront, storefront + "/manifests", storefront + "/sync", "builds", "builds/demo-shop/web-2",
		secret, secret + "/versions", fmt.Sprint(secret, "/diff?from=", event), fmt.Sprint(secret, "/restore?to=", event),
		fmt.Sprint("events/", rotation), fmt.Sprint("events/", rotation, "/revert"), fmt.Sprint("?at=", event),
		fmt.Sprint("projects/demo-shop?at=", event), fmt.Sprint(secret, "?at=", event), "logged-out",
	} {
		b.open("/console/" + path)
		b.inspect()
	}
	for path, want := range map[string]int{"nowhere": http.StatusNotFound, "?at=whenever": http.StatusBadRequest} {
		if status := b.try("/console/" + path); status != want {
			t.Errorf("%s has the status %d", b.address(), status)
		}
		b.expect("[role=alert]", " ")
		b.inspect()
	}
}

// writeMarkup puts it wherever a user's text goes in the project, and returns the position of a change to a ConfigMap.
func writeMarkup(t *testing.T, project string) int64 {
	t.Helper()
	within := "/namespaces/" + project
	builds := "/apis/build.openshift.io/v1" + within + "/builds"

	api(t, "PATCH /api/v1"+within,
		`{"metadata": {"annotations": {"openshift.io/display-name": %[1]q, "openshift.io/description": %[1]q}}}`, markup)
	api(t, "POST /apis/rbac.authorization.k8s.io/v1"+within+"/roles", `{"metadata": {"name": "\"><u id=injected>"}}`)
	api(t, "POST /apis/argoproj.io/v1alpha1"+within+"/applications", `{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "web"},
		"spec": {"project": %[1]q, "source": {"repoURL": %[1]q, "targetRevision": %[1]q}, "destination": {"name": %[1]q}},
		"status": {"conditions": [{"type": "Warning", "message": %[1]q}], "resources": [{"kind": %[1]q, "name": %[1]q}]}}`, markup)

	build := api(t, "POST "+builds,
		`{"metadata": {"name": "web"}, "spec": {"source": {"dockerfile": "x"}, "strategy": {"type": "Docker"}}}`)
	api(t, "PATCH "+builds+"/web", `{"status": {"phase": "Failed", "message": %q}}`, markup)
	api(t, "POST "+builds+"/web/artifacts/log?offset=0&uid="+build.Get("metadata.uid").Str, "%s", markup)

	api(t, "POST /api/v1"+within+"/configmaps", `{"metadata": {"name": "notes"}, "data": {"text": "plain"}}`)
	return api(t, "PATCH /api/v1"+within+"/configmaps/notes",
		`{"metadata": {"annotations": {"kubernetes.io/change-cause": %[1]q}}, "data": {"text": %[1]q}}`, markup,
	).Get("metadata.resourceVersion").Int()
}

func TestAUsersTextStaysText(t *testing.T) {
	t.Parallel()
	const notes, shown = "objects/configmaps/writer/notes", "<u id=injected>"

	b := logIn(t, newMember(t, "writer"), "/console/")
	event := writeMarkup(t, "writer")
	b.awaitText("notes") // This arrives by way of the script.
	b.inspect()

	for _, path := range []string{
		"", "projects", "projects/writer", "objects/roles.rbac.authorization.k8s.io", "applications", "applications/writer/web",
		"builds/writer/web", notes, notes + "/versions", fmt.Sprint(notes, "/diff?from=", event-1),
		fmt.Sprint(notes, "/restore?to=", event-1), fmt.Sprint("events/", event), fmt.Sprint("events/", event, "/revert"),
	} {
		b.open("/console/" + path)
		b.expect("main", shown)
		b.inspect()
	}
	for _, path := range []string{"?kind=", "?user=", "?at=", "projects?q=", "projects/", "objects/configmaps/writer/"} {
		b.try("/console/" + path + url.QueryEscape(markup))
		b.inspect()
	}

	b.open("/console/")
	exported := read(t, b.download("Export CSV"))
	rows, err := csv.NewReader(strings.NewReader(exported)).ReadAll()
	if must(t, err); !strings.Contains(exported, shown) {
		t.Errorf("the CSV lacks the text:\n%s", exported)
	}
	for _, cell := range slices.Concat(rows...) {
		if strings.HasPrefix(cell, "=") {
			t.Errorf("the CSV has the formula %.40s", cell)
		}
	}
}

func TestTheKeyboardIsEnough(t *testing.T) {
	t.Parallel()
	account, err := server.Administrator()
	must(t, err)
	b := newTab(t)
	b.open("/console/")
	// The browser gives the field its focus only once it has drawn the page.
	b.do(chromedp.WaitVisible("[name=username]:focus"))
	b.do(chromedp.KeyEvent(account.Name + kb.Tab + account.Password))
	b.press(kb.Enter)

	b.do(chromedp.KeyEvent(kb.Tab))
	b.expect(":focus", "Skip to the content")
	b.do(chromedp.KeyEvent(kb.Enter + kb.Tab))
	if !evaluate[bool](b, `document.activeElement.matches("main *")`) {
		t.Errorf("the link that skips the header leads to %q", b.text(":focus"))
	}

	// KeyEvent would type the character even though the page has taken the key.
	_, err = chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	must(t, err)
	b.do(chromedp.KeyEvent("demo-shop"))
	b.tabTo("[name=field]")
	b.do(chromedp.KeyEvent("data.banner"))
	b.press(kb.Enter)
	b.tabTo("article a")
	b.press(kb.Enter)
	b.expect("dl", "demo-release-bot", "announce the sale")
}

// press sends a key that leads to another page.
func (b *tab) press(key string) {
	b.t.Helper()
	b.loadWell("press a key", chromedp.KeyEvent(key))
}

// tabTo presses Tab until the focus is on an element of the selector. The focus must show at every stop.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	for range 40 {
		if evaluate[bool](b, `document.activeElement.matches(%q)`, selector) {
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
		if evaluate[bool](b, `[...document.querySelectorAll(":focus")].some(e => getComputedStyle(e).outlineStyle == "none")`) {
			b.t.Errorf("the focus does not show on %s", evaluate[string](b, `document.activeElement.outerHTML`))
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}
