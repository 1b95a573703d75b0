package engine_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"pgregory.net/rapid"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
)

func TestApplyTracksWhoOwnsWhat(t *testing.T) {
	world := newWorld(t)
	configuration := func(spec string) string {
		return "{apiVersion: cargo.example/v1, kind: Crate, metadata: {name: a}, spec: " + spec + "}"
	}

	world.Must(world.Apply(crate("a"), "one", configuration("{count: 1, lots: [{name: tea}, {name: salt}]}")))
	world.Must(world.Apply(crate("a"), "two", configuration("{lots: [{name: rum}]}")))
	expectRefusal(t, world.Apply(crate("a"), "two", configuration("{count: 2}")), 409, `conflict with "one": .spec.count`)

	narrowed := world.Must(world.Apply(crate("a"), "one", configuration("{count: 1, lots: [{name: tea}]}")))
	expect(t, narrowed, "spec.lots", `[{"name":"tea"},{"name":"rum"}]`)

	world.Must(world.Patch(crate("a"), `{"spec":{"replicas":3}}`, "scale"))
	expectRefusal(t, world.Apply(crate("a"), "one", configuration("{count: 1}")), 409, `with subresource "scale"`)

	forced := world.Must(world.Do(events.Command{
		Action: events.Patch, Target: crate("a"), Options: events.Options{FieldManager: "one", Force: true},
		MediaType: string(types.ApplyYAMLPatchType), Payload: []byte(configuration("{count: 1}")),
	}))
	expect(t, forced, "spec", `{"count":1,"hold":"aft","lots":[{"name":"rum"}]}`)
}

// The two updates change the same field. One sends back the owners that it read, and the other an empty list.
func TestNumbersThatOnlyLookEqualSetNoPrecedent(t *testing.T) {
	world := newWorld(t)
	change := func(name, from, to string) map[string]string {
		world.Must(world.Create(crates, "default", `{"metadata":{"name":"`+name+`"},"spec":{"manifest":{"size":`+from+`}}}`))

		return owners(world.Must(world.Do(events.Command{
			Action: events.Patch, Target: crate(name), Options: events.Options{FieldManager: "counter"},
			MediaType: string(types.MergePatchType), Payload: []byte(`{"spec":{"manifest":{"size":` + to + `}}}`),
		})))
	}

	for name, form := range map[string]string{"number": "%s", "list": "[%s]"} {
		change("huge-"+name, fmt.Sprintf(form, "9223372036854775807"), fmt.Sprintf(form, "9223372036854775808"))

		if got := change("small-"+name, fmt.Sprintf(form, "1"), fmt.Sprintf(form, "2")); got["counter"] == "" {
			t.Errorf("whoever changed the %s owns nothing: %v", name, got)
		}
	}
}

func TestClearingTheOwnersIsNotMistakenForAnotherWrite(t *testing.T) {
	world := newWorld(t)

	for i, clears := range []bool{false, true, false} {
		key := crate(fmt.Sprint("crate-", i))
		read := world.Must(world.Create(crates, key.Namespace, "{metadata: {name: "+key.Name+"}, spec: {count: 1}}"))

		if read.Object["spec"].(document.Tree)["count"] = int64(2); clears {
			read.Object["metadata"].(document.Tree)["managedFields"] = []document.Value{}
		}

		sent, _ := document.Encode(read.Object)
		if left := owners(world.Must(world.Replace(key, string(sent)))); (len(left) == 0) != clears {
			t.Errorf("update %d leaves the owners %v", i, left)
		}
	}
}

// plainModel gives apimachinery's field manager whole objects, as kube-apiserver does.
type plainModel struct {
	runtime.ObjectConvertor
	runtime.ObjectDefaulter
	runtime.ObjectCreater
	typed.ParseableType
}

func (m plainModel) ObjectToTyped(object runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	return m.FromUnstructured(object.(*unstructured.Unstructured).Object, options...)
}

func (plainModel) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return &unstructured.Unstructured{Object: value.AsValue().Unstructured().(document.Tree)}, nil
}

func (plainModel) ConvertToVersion(object runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return object, nil
}

func owners(object *unstructured.Unstructured) map[string]string {
	byManager := map[string]string{}

	for _, entry := range object.GetManagedFields() {
		fields, _ := document.ParseJSON(entry.FieldsV1.GetRawBytes())
		canonical, _ := document.Encode(fields.Value)
		byManager[entry.Manager] = string(canonical)
	}

	return byManager
}

func randomContent(t *rapid.T) document.Tree {
	word := rapid.SampledFrom([]string{"x", "y"})
	words := rapid.MapOfN(word, word.AsAny(), 0, 2).AsAny()
	lot := rapid.Custom(func(t *rapid.T) document.Value {
		return document.Tree{"name": word.Draw(t, "name"), "weight": rapid.Int64Range(1, 2).Draw(t, "weight")}
	})

	sometimes := func(choices map[string]*rapid.Generator[document.Value], names ...string) document.Tree {
		tree := document.Tree{}

		for _, name := range names {
			if rapid.IntRange(0, 3).Draw(t, "has "+name) > 0 {
				tree[name] = choices[name].Draw(t, name)
			}
		}

		return tree
	}

	choices := map[string]*rapid.Generator[document.Value]{
		"count": rapid.Int64Range(1, 2).AsAny(), "marks": words, "seal": words, "labels": words, "annotations": words,
		"manifest":   rapid.MapOfN(word, rapid.OneOf(words, word.AsAny()), 0, 2).AsAny(),
		"lots":       rapid.SliceOfNDistinct(lot, 0, 2, func(lot document.Value) document.Value { return lot.(document.Tree)["name"] }).AsAny(),
		"finalizers": rapid.SliceOfNDistinct(rapid.SampledFrom([]document.Value{"a/x", "a/y"}), 0, 2, rapid.ID).AsAny(),
	}

	return document.Tree{
		"metadata": sometimes(choices, "labels", "annotations", "finalizers"),
		"spec":     sometimes(choices, "count", "marks", "seal", "manifest", "lots"),
	}
}

// The engine shows the field manager only what a write touched. That must make no difference.
func TestOwnershipIsAsIfWholeObjectsWereCompared(t *testing.T) {
	world := newWorld(t)
	kind, _ := world.Registry.Find(world, crates, "v1")
	mergeType, _ := kind.Schema.MergeType()
	model := plainModel{ParseableType: mergeType}

	reference, err := managedfields.NewDefaultCRDFieldManager(
		model, model, model, model, kind.GroupVersionKind, schema.GroupVersion{Group: kind.Group, Version: "v1"}, "", nil)
	if err != nil {
		t.Fatal(err)
	}

	rapid.Check(t, func(t *rapid.T) {
		old := &unstructured.Unstructured{}
		old.SetGroupVersionKind(kind.GroupVersionKind)
		old.SetName("")

		for range 6 {
			manager := rapid.SampledFrom([]string{"one", "two"}).Draw(t, "manager")
			wanted := &unstructured.Unstructured{Object: randomContent(t)}
			command := events.Command{Action: events.Replace, Target: crate(old.GetName()), Options: events.Options{FieldManager: manager}}

			if old.GetName() == "" {
				command.Action = events.Create
				old.Object["metadata"] = document.Tree{}
			}

			wanted.SetGenerateName("crate-")
			wanted.SetName(old.GetName())
			wanted.SetResourceVersion(old.GetResourceVersion())
			command.Payload, _ = document.Encode(wanted.Object)

			stored := world.Must(world.Do(command))
			unowned := stored.DeepCopy()
			unowned.SetManagedFields([]metav1.ManagedFieldsEntry(nil))

			expected, err := reference.Update(old, unowned, manager)
			if err != nil {
				t.Fatal(err)
			}

			if diff := cmp.Diff(owners(expected.(*unstructured.Unstructured)), owners(stored)); diff != "" {
				t.Fatal(diff)
			}

			old = stored
		}
	})
}

func TestOwnersKeepTheirTimesAfterAScaleThatChangedNothing(t *testing.T) {
	world := newWorld(t)
	world.Must(world.Create(crates, crate("a").Namespace, "{metadata: {name: a}, spec: {count: 1, marks: {a: b}}}"))
	world.Must(world.Patch(crate("a"), `{"spec":{"replicas":1}}`, "scale"))

	patched := world.Must(world.Do(events.Command{
		Action: events.Patch, Target: crate("a"), Options: events.Options{FieldManager: "later"},
		MediaType: string(types.MergePatchType), Payload: []byte(`{"spec":{"marks":{"c":"d"}}}`),
	}))

	for _, entry := range patched.GetManagedFields() {
		if entry.Time == nil {
			t.Errorf("%s has lost its time", entry.Manager)
		}
	}
}
