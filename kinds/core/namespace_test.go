package core_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/core"
	"github.com/decklog/decklog/kinds/initial"
	"github.com/decklog/decklog/projections/enginetest"
)

func newWorld(t *testing.T) *enginetest.World {
	t.Helper()

	return enginetest.New(t, kinds.NewRegistry(append(core.Kinds(nil), initial.Kinds()...)...))
}

func namespaceKey(name string) events.Key { return events.Key{Resource: "namespaces", Name: name} }

func TestInitialNamespaces(t *testing.T) {
	world := newWorld(t)

	phases := map[string]string{}
	for record := range world.Scan(kinds.Query{Scope: events.Scope{Resource: "namespaces"}}) {
		phases[record.Key.Name] = record.Get("status.phase").Str
	}

	want := map[string]string{"argocd": "Active", "default": "Active", "kube-system": "Active", "openshift": "Active"}
	if diff := cmp.Diff(want, phases); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	for _, name := range []string{"default", "kube-system"} {
		if err := world.Delete(namespaceKey(name)).Err; !apierrors.IsForbidden(err) {
			t.Errorf("deleting %s gave %v, want 403", name, err)
		}
	}
}

func TestGeneratedNamespaceIsLabelled(t *testing.T) {
	world := newWorld(t)

	namespace := world.Must(world.Create("namespaces", "", "metadata: {generateName: team-}"))
	if label := namespace.GetLabels()["kubernetes.io/metadata.name"]; label != namespace.GetName() {
		t.Errorf("namespace %s is labelled %q", namespace.GetName(), label)
	}
}

func TestNamespaceTerminates(t *testing.T) {
	world, key := newWorld(t), namespaceKey("argocd")
	held := events.Key{Resource: "configmaps", Namespace: key.Name, Name: "held"}

	world.Must(world.Create(held.Resource, held.Namespace, "metadata: {name: held, finalizers: [example.com/hold]}"))
	world.Must(world.Delete(key))
	world.Collect()
	world.Must(world.Patch(key, `{"metadata":{"labels":{"still":"writable"}}}`))

	if phase := world.Get(key).Get("status.phase").Str; phase != "Terminating" {
		t.Errorf("the phase is %s", phase)
	}

	if err := world.Patch(key, `{"status":{"phase":"Active"}}`, "status").Err; !apierrors.IsInvalid(err) {
		t.Errorf("reviving the namespace gave %v, want 422", err)
	}

	world.Must(world.Patch(held, `{"metadata":{"finalizers":null}}`))
	world.Collect()

	if world.Get(key) != nil {
		t.Error("the empty namespace is still there")
	}
}
