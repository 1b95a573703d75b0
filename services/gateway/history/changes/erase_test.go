package changes_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

const erasures = "/apis/decklog/v1/erasures"

func (c client) erase(code int, query string) servicetest.Reply {
	c.t.Helper()

	return c.Expect(c.t, code, "POST /history/v1/erase?"+query, "", "Decklog-Reason: it leaked")
}

const leaky = "kind=cm&namespace=default&name=leaky"

// leak is the positions of a ConfigMap that held a password in two lives, and of the erasure that followed.
type leak struct{ created, patched, recreated, rotated, erasure string }

func (c client) leakAndErase() (l leak) {
	c.t.Helper()
	c.create(configMaps, holding("bystander", "kept"))
	l.created = c.create(configMaps, holding("leaky", "hunter2"))
	l.patched = c.patch(configMaps+"/leaky", `{"data":{"more":"hunter2"}}`)
	c.remove(configMaps + "/leaky")
	l.recreated = c.create(configMaps, `{"metadata":{"name":"leaky"},"data":{"k":"hunter2","old":"1"}}`)
	l.rotated = c.patch(configMaps+"/leaky", holding("leaky", "rotated"))

	answer := c.erase(http.StatusOK, leaky+"&confirm=leaky")
	if got := pick(answer.Body, "versions kept"); got != "4 "+l.rotated {
		c.t.Fatalf("got %s", answer.Body)
	}

	l.erasure = answer.Get("position")

	return l
}

func TestNoRouteLeadsToAnErasedBody(t *testing.T) {
	c := serve(t)
	l := c.leakAndErase()

	for _, line := range []string{
		"GET /at/" + l.patched + configMaps + "/leaky",
		"GET /at/" + l.recreated + configMaps,
		"GET " + configMaps + "?resourceVersionMatch=Exact&resourceVersion=" + l.created,
		"GET /history/v1/blame?" + leaky + "&at=" + l.patched,
		"POST /history/v1/restore?" + leaky + "&prune=true&at=" + l.created,
		"POST /history/v1/restore?kind=ns&name=default&prune=true&at=" + l.created,
		"POST /history/v1/revert?position=" + l.rotated,
		"POST /history/v1/revert?position=" + l.recreated,
	} {
		if message := c.Expect(t, http.StatusGone, line, "").Get("message"); !strings.Contains(message, "erased by event "+l.erasure) {
			t.Errorf("%s: got %q", line, message)
		}
	}

	for _, from := range []string{l.created, l.recreated} {
		watched := c.Expect(t, http.StatusOK, "GET "+configMaps+"?watch=true&resourceVersion="+from, "")
		if got := pick(watched.Body, "type object.code"); got != "ERROR 410" {
			t.Errorf("a watch from %s got %s", from, watched.Body)
		}
	}

	for _, question := range []string{"events", "log?status=true", "diff?from=" + l.patched, "diff?from=1&to=" + l.patched} {
		if answer := c.ask(question); strings.Contains(answer, "hunter2") || strings.Contains(answer, `"error"`) {
			t.Errorf("%s answers %s", question, answer)
		}
	}

	c.Expect(t, http.StatusBadRequest, "POST /history/v1/revert?position="+l.erasure, "")

	if got := c.Expect(t, http.StatusOK, "GET "+configMaps+"/leaky", ""); pick(got.Body, "metadata.resourceVersion data.k") != l.rotated+" rotated" {
		t.Errorf("the live version is now %s", got.Body)
	}

	c.Expect(t, http.StatusOK, "GET /at/"+l.patched+configMaps+"/bystander", "")
	c.Expect(t, http.StatusOK, "GET /at/"+l.rotated+configMaps, "")
}

func TestHistorySaysWhatAnErasureHasMadeUnknown(t *testing.T) {
	c := serve(t)
	l := c.leakAndErase()
	later := c.patch(configMaps+"/leaky", `{"data":{"new":"1"}}`)
	by := " " + l.erasure

	unknown := []string{"Created" + by, "Patched" + by, "Deleted" + by, "Created" + by, "Patched" + by}
	c.expect("log?"+leaky, "type erasure changes.#.path", slices.Concat(unknown, []string{`Patched ["data.new"]`})...)
	c.expect("log?"+leaky+"&field=data.k", "type erasure", unknown...)
	c.expect("blame?"+leaky, "path setBy.position erasure", "data.k"+by, "data.new "+later, "data.old"+by)
	c.expect("diff?"+leaky+"&from="+l.recreated, "op erasure changes", "changed"+by)
	c.expect("diff?"+leaky+"&from="+l.created, "op erasure changes", "recreated"+by)
	c.expect("diff?"+leaky+"&from="+l.rotated, "op erasure changes.#.path", `changed ["data.new"]`)
	c.expect("log?kind=erasure", "position actor.name reason changes.#.after",
		fmt.Sprintf(`%s admin it leaked [%s,"leaky","default","configmaps"]`, l.erasure, l.rotated))
}

func TestErasingTakesItsOwnVerbEverywhereAndAConfirmation(t *testing.T) {
	c := serve(t)
	c.create("/api/v1/namespaces", servicetest.Named("shop"))
	c.create(shop+"/secrets", `{"metadata":{"name":"db"},"stringData":{"k":"1"}}`)
	c.patch(shop+"/secrets/db", `{"stringData":{"k":"2"}}`)

	owner, officer := c.user("owner", 3600), c.user("officer", 3600)
	c.grant("admin", "owner")
	c.grant("cluster-admin", "owner")
	c.role("eraser", "erase", "secrets")
	before := c.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
		`{"metadata":{"name":"eraser"},"roleRef":{"kind":"ClusterRole","name":"eraser"},"subjects":[{"kind":"User","name":"officer"}]}`)

	const db = "kind=secret&namespace=shop&name=db"

	owner.erase(http.StatusForbidden, db+"&confirm=db")
	owner.erase(http.StatusForbidden, db+"&dryRun=true")
	owner.erase(http.StatusForbidden, "kind=secret&namespace=default&name=never&dryRun=true")
	owner.Expect(t, http.StatusForbidden, "GET "+erasures, "")
	officer.erase(http.StatusForbidden, "kind=ns&name=shop&confirm=shop")
	officer.erase(http.StatusNotFound, "kind=secret&namespace=shop&name=never&confirm=never")

	for _, query := range []string{db, db + "&confirm=true", db + "&confirm=db&at=1", "kind=secret&namespace=shop", "kind=secret&name=db&confirm=db"} {
		officer.erase(http.StatusBadRequest, query)
	}

	c.Expect(t, http.StatusBadRequest, "POST /history/v1/erase?"+db+"&confirm=db", `{"dryRun":true}`)
	c.Expect(t, http.StatusMethodNotAllowed, "POST "+erasures, `{"metadata":{"name":"x"},"spec":{"resource":"secrets","name":"db"}}`)

	if got := officer.erase(http.StatusOK, db+"&dryRun=true"); pick(got.Body, "versions dryRun position") != "1 true" || c.head() != before {
		t.Fatalf("got %s, and the log has gone from %s to %s", got.Body, before, c.head())
	}

	recorded := officer.erase(http.StatusOK, db+"&confirm=db").Get("position")
	if got := officer.erase(http.StatusOK, db+"&confirm=db"); pick(got.Body, "versions position") != "0" || c.head() != recorded {
		t.Errorf("a repeat answers %s", got.Body)
	}

	name := c.Expect(t, http.StatusOK, "GET "+erasures, "").Get("items.0.metadata.name")
	c.Expect(t, http.StatusMethodNotAllowed, "DELETE "+erasures+"/"+name, "")
	c.Expect(t, http.StatusMethodNotAllowed, "PATCH "+erasures+"/"+name, `{"spec":{"name":"other"}}`)
	c.erase(http.StatusBadRequest, "kind=erasure&name="+name+"&confirm="+name)
}

func TestWhatIsGoneWithItsNamespaceOrDefinitionCanBeErased(t *testing.T) {
	c := serve(t)
	c.create("/api/v1/namespaces", servicetest.Named("shop"))
	c.create(shop+"/configmaps", holding("leaky", "hunter2"))
	c.remove(shop)
	c.create(servicetest.Definitions, servicetest.WidgetDefinition)
	c.create(widgets, `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":{"k":"hunter2"}}`)
	c.remove(servicetest.Definitions + "/widgets.example.com")

	for _, query := range []string{
		"kind=cm&namespace=shop&name=leaky&confirm=leaky",
		"kind=crd&name=widgets.example.com&confirm=widgets.example.com",
		"kind=widgets.example.com&namespace=default&name=w&confirm=w",
	} {
		if got := c.erase(http.StatusOK, query); got.Get("position") == "" || got.Get("kept") != "" {
			t.Errorf("%s answers %s", query, got.Body)
		}
	}

	if strings.Contains(c.ask("events"), "hunter2") {
		t.Error("the log still holds it")
	}
}

func TestThoseWhoAreUpToDateGoOnThroughAnErasure(t *testing.T) {
	c := serve(t)
	c.create(configMaps, holding("leaky", "hunter2"))
	rotated := c.patch(configMaps+"/leaky", holding("leaky", "rotated"))
	following := c.follow(leaky + "&since=" + rotated)
	c.erase(http.StatusOK, leaky+"&confirm=leaky")
	later := c.patch(configMaps+"/leaky", holding("leaky", "again"))
	following.expect("position changes.0.before", later+" rotated")

	watched := c.Expect(t, http.StatusOK, "GET "+configMaps+"?watch=true&timeoutSeconds=1&resourceVersion="+rotated, "")
	if got := pick(watched.Body, "type object.data.k"); got != "MODIFIED again" {
		t.Errorf("got %s", watched.Body)
	}
}
