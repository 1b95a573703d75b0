package custom_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/enginetest"
)

const (
	boats = "boats.fleet.example"

	boatDefinition = `
metadata: {name: boats.fleet.example}
spec:
  group: fleet.example
  scope: Cluster
  names: {kind: Boat, plural: boats}
  versions:
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: abandon ship
      schema: &schema {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    - {name: v1beta1, served: true, storage: true, deprecated: true, schema: *schema}
    - {name: v3, served: false, storage: false, schema: *schema}
    - {name: v2, served: true, storage: false, deprecated: true, schema: *schema}
    - name: v1
      served: true
      storage: false
      schema: *schema
      subresources:
        scale: {specReplicasPath: .spec.crew, statusReplicasPath: .status.aboard, labelSelectorPath: .spec.hands}
`
)

var (
	definitionKey = events.Key{Resource: "customresourcedefinitions.apiextensions.k8s.io", Name: boats}
	boatKey       = events.Key{Resource: boats, Name: "a"}
)

func newWorld(t *testing.T) *enginetest.World {
	t.Helper()

	world := enginetest.New(t, catalog.New())
	world.Must(world.Create(definitionKey.Resource, "", boatDefinition))

	return world
}

func createBoat(world *enginetest.World, version, body string) enginetest.Result {
	return world.Do(events.Command{
		Action: events.Create, Target: events.Key{Resource: boats}, Version: version,
		MediaType: document.YAML, Payload: []byte(body),
	})
}

func TestServedVersionsComeInOrderOfPreference(t *testing.T) {
	world := newWorld(t)

	versions, err := world.Registry.Versions(world, boats)
	if err != nil {
		t.Fatal(err)
	}

	got := make([][2]string, len(versions))
	for i, kind := range versions {
		got[i] = [2]string{kind.Version, kind.Deprecation}
	}

	want := [][2]string{
		{"v2", "fleet.example/v2 Boat is deprecated"},
		{"v1", ""},
		{"v1beta1", "fleet.example/v1beta1 Boat is deprecated; use fleet.example/v1 Boat"},
		{"v1alpha1", "abandon ship"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnotherVersionShowsTheSameObject(t *testing.T) {
	world := newWorld(t)
	world.Must(createBoat(world, "v1beta1", "{metadata: {name: a}, spec: {crew: 4, hands: deck=fore}, status: {aboard: 3}}"))

	kind, err := world.Registry.Find(world, boats, "v1")
	if err != nil {
		t.Fatal(err)
	}

	boat, err := kind.Decode(world.Get(boatKey))
	if err != nil {
		t.Fatal(err)
	}

	scale, err := kind.Scale.Of(boat)
	if err != nil {
		t.Fatal(err)
	}

	want := kinds.Content{
		"spec":   document.Tree{"replicas": int64(4)},
		"status": document.Tree{"replicas": int64(3), "selector": "deck=fore"},
	}
	if diff := cmp.Diff(want, scale.Content); diff != "" || boat.APIVersion != "fleet.example/v1" {
		t.Errorf("the scale of a %s (-want +got):\n%s", boat.APIVersion, diff)
	}
}

func TestDeletingADefinitionDeletesItsObjects(t *testing.T) {
	world := newWorld(t)
	world.Must(createBoat(world, "v1", "metadata: {name: a, finalizers: [example.com/hold]}"))
	world.Must(world.Delete(definitionKey))
	world.Collect()

	conditions := kinds.Strings(world.Get(definitionKey).Get(`status.conditions.#(status=="True")#.type`))
	if diff := cmp.Diff([]string{"NamesAccepted", "Established", "Terminating"}, conditions); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	if err := createBoat(world, "v1", "metadata: {name: b}").Err; !apierrors.IsForbidden(err) {
		t.Errorf("a create during the teardown gave %v, want 403", err)
	}

	world.Must(world.Patch(boatKey, `{"metadata":{"finalizers":null}}`))
	world.Collect()

	if world.Get(boatKey) != nil || world.Get(definitionKey) != nil {
		t.Error("the teardown did not finish")
	}
}

func TestDefiningTwiceIsNoClashOfNames(t *testing.T) {
	if err := newWorld(t).Create(definitionKey.Resource, "", boatDefinition).Err; !apierrors.IsAlreadyExists(err) {
		t.Errorf("got %v, want 409", err)
	}
}
