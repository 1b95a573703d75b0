package console

import (
	"testing"

	"github.com/chromedp/chromedp"
)

// expectLast checks the latest event of an object.
func expectLast(t *testing.T, object, eventType, actor, reason string) {
	t.Helper()
	last := logOf(t, object+" --tail 1 --type "+eventType)
	if len(last) != 1 || last[0].Get("actor.name").Str != actor || last[0].Get("reason").Str != reason {
		t.Errorf("the log of %s has %s; want %s by %s, for %q", object, last, eventType, actor, reason)
	}
}

func TestRestoringADeletedApplication(t *testing.T) {
	t.Parallel()
	b := asAdministrator(t, "/console/applications")
	b.expectAbsent("demo-search")
	b.follow("Deleted")
	b.expect("article", "demo-search", "demo-cleanup-bot", "labelled unused")

	b.follow("Restore", "demo-search")
	b.expect("[aria-labelledby=preview]", "1 object", "demo-search", "spec.source.path search")
	b.do(chromedp.Click(b.control("Restore", "Cancel")))
	if evaluate[string](b, `document.querySelector("main input:invalid:focus")?.name ?? ""`) != "reason" {
		t.Error("the form did not ask for a reason")
	}
	if written := logOf(t, "app/demo-search -n argocd --type Restored"); len(written) > 0 {
		t.Fatalf("it was restored before that was confirmed: %s", written)
	}

	b.fill("reason", "search is still in use")
	b.follow("Restore", "Cancel")
	b.expect("[role=status]", "restore is done")
	expectLast(t, "app/demo-search -n argocd", "Restored", "admin", "search is still in use")

	b.follow("Applications")
	b.follow("demo-search")
	b.await(`document.querySelector("#state").innerText.includes("Synced")`)
}

func TestARevertIsNotMadeOnceItsPreviewIsStale(t *testing.T) {
	t.Parallel()
	const settings = "/api/v1/namespaces/reverter/configmaps/settings"

	account := newMember(t, "reverter")
	api(t, "POST /api/v1/namespaces/reverter/configmaps", `{"metadata": {"name": "settings"}, "data": {"mode": "safe"}}`)
	api(t, "PATCH "+settings, `{"data": {"mode": "reckless"}}`)

	b := logIn(t, account, "/console/")
	b.follow("Diff", "reckless")
	b.follow("Revert")
	b.expect("[aria-labelledby=preview]", "data.mode reckless → safe")

	api(t, "PATCH "+settings, `{"data": {"mode": "careful"}}`)
	b.fill("reason", "too risky")
	b.load("confirm", chromedp.Click(b.control("Revert", "Cancel")))
	b.expect("[role=alert]", "data.mode")

	api(t, "PATCH "+settings, `{"data": {"mode": "reckless", "size": "2"}}`)
	b.open(b.address())
	b.fill("reason", "too risky")
	b.follow("Revert", "Cancel")
	if data := api(t, "GET "+settings, "").Get("data").Raw; data != `{"mode":"safe","size":"2"}` {
		t.Errorf("the revert left %s", data)
	}
	expectLast(t, "cm/settings -n reverter", "Restored", "reverter", "too risky")
}

func TestSyncingAnApplicationThatHasDrifted(t *testing.T) {
	t.Parallel()
	const (
		deployed = "/api/v1/namespaces/demo-billing/configmaps/invoices"
		shows    = `document.querySelector("#state").innerText.includes(%q)`
	)
	b := asAdministrator(t, "/console/applications/argocd/demo-invoices")
	api(t, "PATCH "+deployed, `{"data": {"dueInDays": "3"}}`)
	b.await(shows, "OutOfSync")

	b.follow("Sync")
	b.expect("[aria-labelledby=preview] li", "ConfigMap invoices", "OutOfSync")
	b.fill("reason", "undo an edit by hand")
	b.follow("Sync", "Cancel")
	b.await(shows+` && document.querySelectorAll("#syncs tbody tr").length == 2`, "Synced")

	if days := api(t, "GET "+deployed, "").Get("data.dueInDays").Str; days != "30" {
		t.Errorf("the sync left %s days", days)
	}
	expectLast(t, "app/demo-invoices -n argocd", "SyncRequested", "admin", "undo an edit by hand")

	b.follow("Manifests of the last sync")
	b.expect("main", `dueInDays: "30"`)
}
