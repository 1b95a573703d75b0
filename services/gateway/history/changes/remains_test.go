package changes_test

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/services/servicetest"
)

func (c client) expectGone(line string, complaints ...string) {
	c.t.Helper()

	message := c.Expect(c.t, http.StatusGone, line, "").Get("message")
	for _, complaint := range complaints {
		if !strings.Contains(message, complaint) {
			c.t.Errorf("%s: got %q, want %q", line, message, complaint)
		}
	}
}

func TestAListThatRulesOutAnErasedObjectByNameIsAnswered(t *testing.T) {
	c := serve(t)
	l := c.leakAndErase()

	for _, list := range []string{
		"GET /at/" + l.patched + configMaps + "?",
		"GET /at/" + l.patched + "/api/v1/configmaps?limit=1&",
		"GET " + configMaps + "?resourceVersionMatch=Exact&resourceVersion=" + l.patched + "&",
	} {
		c.expectGone(list, `configmaps "leaky"`, "metadata.name!=leaky lists the rest")
		c.expectGone(list+"fieldSelector=metadata.name!=bystander", "erased")
		c.expectGone(list+"fieldSelector=metadata.name=leaky", "erased")

		rest := c.Expect(t, http.StatusOK, list+"fieldSelector=metadata.name!=leaky", "")
		if got := rest.Get("items.#.metadata.name"); got != `["bystander"]` {
			t.Errorf("%s: got %s", list, got)
		}
	}

	// Nobody can know any longer which labels it had.
	c.expectGone("GET /at/"+l.patched+configMaps+"?labelSelector=tier=front", "erased")
}

func TestARestoreNamesWhatIsErasedAndGoesOnWithoutItIfAsked(t *testing.T) {
	c := serve(t)
	c.create("/api/v1/namespaces", servicetest.Named("shop"))

	for _, name := range []string{"changed", "deleted", "lost"} {
		c.create(shop+"/configmaps", holding(name, "old"))
	}

	at := c.head()

	c.create(shop+"/configmaps", holding("newer", "new"))
	c.patch(shop+"/configmaps/changed", holding("changed", "rotated"))
	c.patch(shop, `{"metadata":{"labels":{"a":"b"}}}`)
	c.remove(shop + "/configmaps/deleted")
	c.remove(shop + "/configmaps/lost")
	c.erase(http.StatusOK, "kind=cm&namespace=shop&name=changed&confirm=changed")
	c.erase(http.StatusOK, "kind=cm&namespace=shop&name=deleted&confirm=deleted")
	c.erase(http.StatusOK, "kind=ns&name=shop&confirm=shop")

	restore, before := "POST /history/v1/restore?prune=true&at="+at+"&", c.head()

	c.expectGone(restore+"kind=ns&name=shop", `namespaces "shop"`, `"changed"`, `"deleted"`, "--skip-erased")
	c.expectGone(restore+"kind=cm&namespace=shop&name=changed&skipErased=true", `"changed"`)
	c.Expect(t, http.StatusOK, restore+"kind=cm&namespace=shop&name=lost&dryRun=true", "")

	if c.head() != before {
		t.Fatal("something was written")
	}

	done := c.Expect(t, http.StatusOK, restore+"kind=ns&name=shop&skipErased=true", "")
	if got := strings.Count(done.Get("warnings"), "left as it is now"); got != 3 {
		t.Errorf("got %s", done.Body)
	}

	left := c.Expect(t, http.StatusOK, "GET "+shop+"/configmaps", "")
	if got := pick(left.Body, "items.#.metadata.name items.#.data.k"); got != `["changed","lost"] ["rotated","old"]` {
		t.Errorf("got %s", got)
	}
}

func TestAnErasedNamespaceIsStillToldFromALaterOne(t *testing.T) {
	c := serve(t)
	c.create("/api/v1/namespaces", servicetest.Named("shop"))
	at := c.create(shop+"/configmaps", holding("a", "old"))
	c.remove(shop)
	c.create("/api/v1/namespaces", servicetest.Named("shop"))
	c.erase(http.StatusOK, "kind=ns&name=shop&confirm=shop")

	restore := "POST /history/v1/restore?kind=cm&namespace=shop&name=a&at=" + at
	c.Expect(t, http.StatusConflict, restore, "")
	c.Expect(t, http.StatusOK, restore+"&force=true", "")
}

func TestAnErasedDefinitionTakesOnlyItsOwnKindOutOfThePast(t *testing.T) {
	c := serve(t)
	at := c.create(servicetest.Definitions, servicetest.WidgetDefinition)
	c.remove(servicetest.Definitions + "/widgets.example.com")
	c.erase(http.StatusOK, "kind=crd&name=widgets.example.com&confirm=widgets.example.com")

	groups := c.Expect(t, http.StatusOK, "GET /at/"+at+"/apis", "")
	if warning := groups.Header.Get("Warning"); strings.Contains(groups.Body, "example.com") || !strings.Contains(warning, "widgets") {
		t.Errorf("got %s, with the warning %q", groups.Body, warning)
	}

	c.expectGone("GET /at/"+at+widgets, "erased")

	restored := c.Expect(t, http.StatusOK, "POST /history/v1/restore?kind=ns&name=default&at="+at, "")
	if !strings.Contains(restored.Get("warnings"), "widgets.example.com") {
		t.Errorf("got %s", restored.Body)
	}
}

func TestASlowFollowerGoesOnThroughAnErasure(t *testing.T) {
	c := serve(t)

	// This is more than the connection's buffers hold, so the follower is behind when the rest happens.
	for i := range 16 {
		c.create(configMaps, holding("large-"+strconv.Itoa(i), strings.Repeat("x", 1e6)))
	}

	following := c.follow("kind=cm&namespace=default")
	l := c.leakAndErase()
	later := c.patch(configMaps+"/leaky", holding("leaky", "again"))

	for i := range 16 {
		following.expect("name", "large-"+strconv.Itoa(i))
	}

	following.expect("name", "bystander")

	for range 5 {
		following.expect("name erasure", "leaky "+l.erasure)
	}

	following.expect("position", later)
}

func TestErasuresThatRaceWritesCountWhatTheyDestroy(t *testing.T) {
	c := serve(t)
	c.create(configMaps, holding("leaky", "first"))

	var claimed atomic.Int64

	servicetest.Concurrently(t, 4, func(worker int) {
		for i := range 25 {
			if worker == 0 {
				claimed.Add(gjson.Get(c.erase(http.StatusOK, leaky+"&confirm=leaky").Body, "versions").Int())
			} else {
				c.patch(configMaps+"/leaky", holding("leaky", strconv.Itoa(100*worker+i)))
			}
		}
	})

	if erased := strings.Count(c.ask("events"), `"erasedBy"`); int64(erased) != claimed.Load() {
		t.Errorf("%d bodies are gone, and the answers add up to %d", erased, claimed.Load())
	}
}
