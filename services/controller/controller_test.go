package controller_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	configMaps = "/api/v1/namespaces/default/configmaps"
	hold       = `{"metadata":{"finalizers":["example.com/hold"]}}`
	letGo      = `{"metadata":{"finalizers":null}}`
)

// world is a cluster with a gateway and a handler, and no controller yet.
type world struct {
	*servicetest.Gateway

	cluster *servicetest.Cluster
}

func newWorld(t *testing.T) *world {
	t.Helper()

	cluster := servicetest.New(t)
	cluster.Handler()

	return &world{cluster.Gateway(), cluster}
}

// create adds an object that blocks the deletion of its owners.
func (w *world) create(t *testing.T, collection, name string, owners ...servicetest.Reply) servicetest.Reply {
	t.Helper()

	references := make([]string, len(owners))
	for i, owner := range owners {
		references[i] = fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q,"blockOwnerDeletion":true}`,
			owner.Get("apiVersion"), owner.Get("kind"), owner.Get("metadata.name"), owner.Get("metadata.uid"))
	}

	return w.Expect(t, http.StatusCreated, "POST "+collection,
		fmt.Sprintf(`{"metadata":{"name":%q,"ownerReferences":[%s]}}`, name, strings.Join(references, ",")))
}

func configMap(name string) events.Key {
	return events.Key{Resource: "configmaps", Namespace: "default", Name: name}
}

func (w *world) awaitGone(t *testing.T, keys ...events.Key) *state.Snapshot {
	t.Helper()

	return w.Await(t, fmt.Sprint(keys, " to go"), func(snapshot *state.Snapshot) bool {
		return !slices.ContainsFunc(keys, func(key events.Key) bool { return snapshot.Get(key) != nil })
	})
}

// deletions returns the names of the objects deleted so far, in order.
func (w *world) deletions(t *testing.T) (names []string) {
	t.Helper()

	for _, event := range w.Events(t, 0) {
		if event.Type == events.Deleted {
			names = append(names, event.Name)
		}
	}

	return names
}

func count(snapshot *state.Snapshot, scope events.Scope) int {
	return len(slices.Collect(snapshot.Scan(kinds.Query{Scope: scope})))
}

func TestBackgroundDeletionTakesTheOwnerFirst(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.cluster.Controller()

	owner, other := w.create(t, configMaps, "owner"), w.create(t, configMaps, "other")
	w.create(t, configMaps, "grandchild", w.create(t, configMaps, "child", owner))
	w.create(t, configMaps, "shared", owner, other)

	before := w.Latest(t).Position
	w.Expect(t, http.StatusOK, "DELETE "+configMaps+"/owner?propagationPolicy=Background", "")

	w.awaitGone(t, configMap("grandchild"))
	w.Await(t, "the shared object to have one owner", func(snapshot *state.Snapshot) bool {
		return snapshot.Get(configMap("shared")).Get("metadata.ownerReferences.#.name").Raw == `["other"]`
	})

	if diff := cmp.Diff([]string{"owner", "child", "grandchild"}, w.deletions(t)); diff != "" {
		t.Errorf("deletions, -want +got:\n%s", diff)
	}

	for _, event := range w.Events(t, before+1) {
		if event.Actor.Name != "system:garbage-collector" || event.Cause == 0 || event.Cause >= event.Position {
			t.Errorf("event %d has actor %q and cause %d", event.Position, event.Actor.Name, event.Cause)
		}
	}
}

func TestForegroundDeletionTakesTheOwnerLast(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.cluster.Controller()
	w.create(t, configMaps, "grandchild", w.create(t, configMaps, "child", w.create(t, configMaps, "owner")))
	w.Expect(t, http.StatusOK, "PATCH "+configMaps+"/grandchild", hold)
	w.Expect(t, http.StatusOK, "DELETE "+configMaps+"/owner", `{"propagationPolicy":"Foreground"}`)

	w.Await(t, "the grandchild to be marked", func(snapshot *state.Snapshot) bool {
		return snapshot.Get(configMap("grandchild")).Deleting
	})
	w.Expect(t, http.StatusOK, "PATCH "+configMaps+"/grandchild", letGo)
	w.awaitGone(t, configMap("owner"))

	if diff := cmp.Diff([]string{"grandchild", "child", "owner"}, w.deletions(t)); diff != "" {
		t.Errorf("deletions, -want +got:\n%s", diff)
	}
}

func TestOrphanedDependentsStay(t *testing.T) {
	t.Parallel()

	const dependents = 250 // more than one step

	w := newWorld(t)
	w.cluster.Controller()

	owner := w.create(t, configMaps, "owner")
	servicetest.Concurrently(t, dependents, func(i int) { w.create(t, configMaps, fmt.Sprint("child-", i), owner) })
	w.Expect(t, http.StatusOK, "DELETE "+configMaps+"/owner?propagationPolicy=Orphan", "")

	ownerless := 0

	for record := range w.awaitGone(t, configMap("owner")).Scan(kinds.Query{Scope: events.Scope{Resource: "configmaps"}}) {
		if !record.HasOwners() {
			ownerless++
		}
	}

	if ownerless != dependents {
		t.Errorf("%d of %d dependents were orphaned", ownerless, dependents)
	}
}

func TestDependentOfAnEarlierNamesakeIsCollected(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.cluster.Controller()

	earlier := w.create(t, configMaps, "owner")
	w.Expect(t, http.StatusOK, "DELETE "+configMaps+"/owner", "")
	w.create(t, configMaps, "kept", w.create(t, configMaps, "owner"))
	w.create(t, configMaps, "stale", earlier)

	if w.awaitGone(t, configMap("stale")).Get(configMap("kept")) == nil {
		t.Error("the dependent of a live owner was collected")
	}
}

func TestTwoControllersTearDownALargeNamespace(t *testing.T) {
	t.Parallel()

	// This is more than one command may write.
	const objects, inside = 1100, "/api/v1/namespaces/doomed/"

	w := newWorld(t)
	w.cluster.Controller()
	w.cluster.Controller()
	w.create(t, "/api/v1/namespaces", "doomed")
	w.create(t, configMaps, "0")

	collections := []string{inside + "configmaps", inside + "secrets", inside + "serviceaccounts"}
	servicetest.Concurrently(t, objects, func(i int) { w.create(t, collections[i%len(collections)], strconv.Itoa(i)) })

	w.Expect(t, http.StatusOK, "PATCH "+inside+"configmaps/0", hold)
	w.Expect(t, http.StatusOK, "DELETE /api/v1/namespaces/doomed", "")
	w.Await(t, "all but the held object to go", func(snapshot *state.Snapshot) bool {
		return count(snapshot, events.Scope{Namespace: "doomed"}) == 1
	})

	if phase := w.Expect(t, http.StatusOK, "GET /api/v1/namespaces/doomed", "").Get("status.phase"); phase != "Terminating" {
		t.Errorf("the namespace is %s", phase)
	}

	w.Expect(t, http.StatusOK, "PATCH "+inside+"configmaps/0", letGo)
	w.awaitGone(t, events.Key{Resource: "namespaces", Name: "doomed"})
	w.Expect(t, http.StatusOK, "GET "+configMaps+"/0", "")

	if deleted := w.deletions(t); len(deleted) != objects+1 || deleted[objects] != "doomed" {
		t.Errorf("got %d deletions, want one for each of %d objects and then the namespace", len(deleted), objects)
	}
}

func TestDeletedDefinitionTakesItsObjectsAndTheirDependents(t *testing.T) {
	t.Parallel()

	const widgets = "/apis/example.com/v1/namespaces/default/widgets"

	w := newWorld(t)
	w.cluster.Controller()
	w.Expect(t, http.StatusCreated, "POST "+servicetest.Definitions, servicetest.WidgetDefinition)

	servicetest.Concurrently(t, 250, func(i int) { w.create(t, widgets, fmt.Sprint("widget-", i)) })
	w.create(t, configMaps, "dependent", w.create(t, widgets, "owner"))
	w.Expect(t, http.StatusOK, "DELETE "+servicetest.Definitions+"/widgets.example.com", "")

	w.awaitGone(t, events.Key{Resource: "customresourcedefinitions.apiextensions.k8s.io", Name: "widgets.example.com"})
	w.Expect(t, http.StatusNotFound, "GET "+widgets, "")
	w.Expect(t, http.StatusNotFound, "GET "+configMaps+"/dependent", "")
	w.Expect(t, http.StatusCreated, "POST "+servicetest.Definitions, servicetest.WidgetDefinition)

	if left := w.Expect(t, http.StatusOK, "GET "+widgets, "").Get("items.#"); left != "0" {
		t.Errorf("%s widgets outlived their definition", left)
	}
}

func TestNextControllerFinishesWhatWasLeftUndone(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.cluster.Controller().Stop()

	for _, policy := range []string{"Background", "Foreground", "Orphan"} {
		name := strings.ToLower(policy)
		w.create(t, configMaps, name+"-child", w.create(t, configMaps, name))
		w.Expect(t, http.StatusOK, "DELETE "+configMaps+"/"+name+"?propagationPolicy="+policy, "")
	}

	w.create(t, "/api/v1/namespaces", "doomed")
	w.create(t, "/api/v1/namespaces/doomed/secrets", "content")
	w.Expect(t, http.StatusOK, "DELETE /api/v1/namespaces/doomed", "")

	if diff := cmp.Diff([]string{"background"}, w.deletions(t)); diff != "" {
		t.Fatalf("deletions without a controller, -want +got:\n%s", diff)
	}

	// Its first attempts fail, too.
	w.cluster.NATS.Stop()
	w.cluster.Controller()
	w.cluster.NATS.Start()

	done := w.awaitGone(t, configMap("background-child"), configMap("foreground"), configMap("foreground-child"),
		configMap("orphan"), events.Key{Resource: "namespaces", Name: "doomed"})

	if orphan := done.Get(configMap("orphan-child")); orphan == nil || orphan.HasOwners() {
		t.Errorf("the orphan is %+v", orphan)
	}
}

func TestControllerLooksAgainAfterARewind(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.create(t, configMaps, "child", w.create(t, configMaps, "owner"))
	w.Expect(t, http.StatusOK, "DELETE "+configMaps+"/owner", "")

	backup := w.Latest(t).Position
	controller := w.cluster.Controller()

	controller.Await(t, "the collection", func(snapshot *state.Snapshot) bool { return snapshot.Position > backup })
	w.Exec(t, fmt.Sprint("delete from events where position > ", backup))
	w.awaitGone(t, configMap("child"))
}
