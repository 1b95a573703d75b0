package engine_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/enginetest"
)

// redefined holds a crate from before its schema lost spec.marks, gained a default, and made spec immutable.
func redefined(t *testing.T) (*enginetest.World, *kinds.Record) {
	t.Helper()

	world := newWorld(t)
	world.Must(world.Apply(crate("a"), "ci",
		`{apiVersion: cargo.example/v1, kind: Crate, metadata: {name: a}, spec: {count: 1, marks: {k: v}}}`))

	definition := events.Key{Resource: definitions, Name: crates}
	changed := strings.NewReplacer(
		"metadata: {", `metadata: {resourceVersion: "`+world.Get(definition).Position.String()+`", `,
		"marks: {type: object, additionalProperties: {type: string}}", "deck: {type: string, default: lower}",
		"          spec:\n", "          spec:\n            x-kubernetes-validations: [{rule: self == oldSelf}]\n",
	).Replace(crateDefinition)
	world.Must(world.Replace(definition, changed))

	kind, err := world.Registry.Find(world, crates, "v1")
	if err != nil {
		t.Fatal(err)
	}

	return world, kind.Current(world.Get(crate("a")))
}

func TestAnObjectFollowsItsChangedSchema(t *testing.T) {
	const want = `{"count":1,"deck":"lower","hold":"aft"}`

	if _, shown := redefined(t); shown.Get("spec").Raw != want {
		t.Errorf("it reads as %s", shown.Get("spec").Raw)
	}

	patch := func(as types.PatchType, body string) func(*enginetest.World, *kinds.Record) enginetest.Result {
		return func(world *enginetest.World, _ *kinds.Record) enginetest.Result {
			return world.Do(events.Command{
				Action: events.Patch, Target: crate("a"), MediaType: string(as), Payload: []byte(body),
				Options: events.Options{FieldManager: "ci", FieldValidation: "Strict"},
			})
		}
	}

	for name, write := range map[string]func(*enginetest.World, *kinds.Record) enginetest.Result{
		"replace": func(world *enginetest.World, shown *kinds.Record) enginetest.Result {
			return world.Replace(crate("a"), string(shown.JSON))
		},
		"merge patch": patch(types.MergePatchType, `{"metadata":{"labels":{"k":"v"}}}`),
		"JSON patch":  patch(types.JSONPatchType, `[{"op":"add","path":"/metadata/labels","value":{"k":"v"}}]`),
		"apply":       patch(types.ApplyYAMLPatchType, `{apiVersion: cargo.example/v1, kind: Crate, metadata: {name: a}, spec: {count: 1}}`),
	} {
		t.Run(name, func(t *testing.T) {
			world, shown := redefined(t)
			written := world.Must(write(world, shown))
			expect(t, written, "spec", want)
			expect(t, written, "metadata.generation", "1")
		})
	}
}
