package engine_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
)

func TestCreateSetsWhatTheServerOwns(t *testing.T) {
	world := newWorld(t)

	created := world.Must(world.Create(crates, "default", `
metadata: {generateName: lot-, uid: mine, generation: 7, deletionTimestamp: "2026-01-01T00:00:00Z"}
spec: {count: 1}
status: {phase: Ignored}`))

	if name := created.GetName(); !regexp.MustCompile(`^lot-[a-z0-9]{5}$`).MatchString(name) {
		t.Errorf("name = %q", name)
	}

	if uid := string(created.GetUID()); !regexp.MustCompile(`^.{8}-.{4}-4.{3}-[89ab].{3}-.{12}$`).MatchString(uid) {
		t.Errorf("uid = %q, want a version 4 UUID", uid)
	}

	expect(t, created, "metadata.generation", "1")
	expect(t, created, "metadata.deletionTimestamp", "null")
	expect(t, created, "spec", `{"count":1,"hold":"aft"}`)
	expect(t, created, "status", "null")

	event := world.Log[len(world.Log)-1]
	if event.Type != events.Created || event.Actor.Name != "tester" || !event.Last || event.Previous != 0 ||
		event.Position.String() != created.GetResourceVersion() || strings.Contains(string(event.Body), "resourceVersion") {
		t.Errorf("event = %+v\n%s", event, event.Body)
	}
}

func TestRefusedWritesNameTheCauseAndWriteNothing(t *testing.T) {
	world := newWorld(t)
	stale := world.Must(world.Create(crates, "default", `{metadata: {name: a}, spec: {count: 1}}`)).GetResourceVersion()
	world.Must(world.Patch(crate("a"), `{"spec":{"count":2}}`))
	world.Must(world.Create(configMaps, "default", `metadata: {name: a}`))

	patch := func(key events.Key, as types.PatchType, body string) events.Command {
		return events.Command{Action: events.Patch, Target: key, MediaType: string(as), Payload: []byte(body)}
	}
	post := func(resource, namespace, body string) events.Command {
		return events.Command{Action: events.Create, Target: events.Key{Resource: resource, Namespace: namespace}, Payload: []byte(body)}
	}
	put := func(body string) events.Command {
		return events.Command{Action: events.Replace, Target: crate("a"), Payload: []byte(body)}
	}

	doubling := []byte(`{"op":"add","path":"/spec/manifest","value":{"x":"` + strings.Repeat("x", 1000) + `"}}`)
	for i := range 40 {
		doubling = fmt.Appendf(doubling, `,{"op":"copy","from":"/spec/manifest","path":"/spec/manifest/k%d"}`, i)
	}

	for name, refused := range map[string]struct {
		command events.Command
		code    int32
		cause   string
	}{
		"taken name":       {post(crates, "default", `{"metadata":{"name":"a"}}`), 409, "already exists"},
		"no name":          {post(crates, "default", `{}`), 422, "metadata.name"},
		"no namespace":     {post(crates, "absent", `{"metadata":{"name":"b"}}`), 404, `namespaces "absent"`},
		"other namespace":  {post(crates, "default", `{"metadata":{"name":"b","namespace":"argocd"}}`), 400, "namespace"},
		"other kind":       {post(crates, "default", `{"kind":"Barrel","metadata":{"name":"b"}}`), 400, "Barrel"},
		"a list":           {post(crates, "default", `[]`), 400, "must be an object"},
		"preset version":   {post(crates, "default", `{"metadata":{"name":"b","resourceVersion":"1"}}`), 400, "resourceVersion"},
		"mistyped label":   {post(crates, "default", `{"metadata":{"name":"b","labels":{"k":1}}}`), 400, "metadata.labels"},
		"mistyped content": {post(crates, "default", `{"metadata":{"name":"b"},"spec":{"count":"1"}}`), 422, "spec.count"},
		"mistyped spec":    {post(crates, "default", `{"metadata":{"name":"b"},"spec":[1]}`), 422, "spec"},
		"mistyped Go type": {post(configMaps, "default", `{"metadata":{"name":"b"},"data":{"k":1}}`), 400, "data"},
		"repeated key":     {post(crates, "default", `{"metadata":{"name":"b"},"spec":{"lots":[{"name":"x"},{"name":"x"}]}}`), 422, "Duplicate"},
		"unserved":         {post("barrels.cargo.example", "default", `{}`), 404, "could not find"},
		"read-only kind":   {post("pods", "default", `{}`), 405, "not supported"},
		"stale version":    {put(`{"metadata":{"name":"a","resourceVersion":"` + stale + `"}}`), 409, "has been modified"},
		"no version":       {put(`{"metadata":{"name":"a"}}`), 422, "must be specified"},
		"other uid":        {put(`{"metadata":{"name":"a","uid":"other"}}`), 409, "UID"},
		"other name":       {put(`{"metadata":{"name":"b"}}`), 400, "does not match"},
		"renaming patch":   {patch(crate("a"), types.MergePatchType, `{"metadata":{"name":"b"}}`), 400, "does not match"},
		"stale patch":      {patch(crate("a"), types.MergePatchType, `{"metadata":{"resourceVersion":"`+stale+`"}}`), 409, "modified"},
		"marking patch": {
			patch(crate("a"), types.MergePatchType, `{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"}}`), 422, "immutable",
		},
		"missing object": {patch(crate("b"), types.MergePatchType, `{}`), 404, "not found"},
		"failed test":    {patch(crate("a"), types.JSONPatchType, `[{"op":"test","path":"/spec/count","value":9}]`), 422, "/spec/count"},
		"not operations": {patch(crate("a"), types.JSONPatchType, `{}`), 400, "list of operations"},
		"doubling patch": {patch(crate("a"), types.JSONPatchType, "["+string(doubling)+"]"), 422, "exceeding the limit"},
		"no value":       {patch(crate("a"), types.JSONPatchType, `[{"op":"replace","path":""}]`), 422, "malformed"},
		"keys to retain": {patch(configMap("a"), types.StrategicMergePatchType, `{"$retainKeys":[{}]}`), 400, "malformed"},
		"bad directive":  {patch(configMap("a"), types.StrategicMergePatchType, `{"$patch":"x"}`), 400, "does not apply"},
		"undeclared":     {patch(crate("a"), types.ApplyYAMLPatchType, "{apiVersion: cargo.example/v1, kind: Crate, spec: {x: 1}}"), 400, ".spec.x"},
		"object too large": {
			patch(crate("a"), types.MergePatchType, `{"spec":{"hold":"`+strings.Repeat("x", document.MaxBytes-50)+`"}}`), 413, "the limit is",
		},
	} {
		t.Run(name, func(t *testing.T) {
			before := world.Position
			expectRefusal(t, world.Do(refused.command), refused.code, refused.cause)

			if world.Position != before {
				t.Error("the log grew")
			}
		})
	}
}

func TestARefusalStaysSmallWhateverItQuotes(t *testing.T) {
	world := newWorld(t)
	// Without a bound on validation, this many failures would outlast the test.
	lots := strings.Repeat(`{"weight":""},`, document.MaxWidth-1)

	result := world.Create(crates, "default", `{"metadata":{"name":"`+strings.Repeat("X", 1<<20)+`"},"spec":{"lots":[`+lots+`{}]}}`)
	expectRefusal(t, result, 422, "is invalid")

	if encoded, _ := document.Encode(result.Refusal); len(encoded) > 100<<10 {
		t.Errorf("the refusal takes %d bytes", len(encoded))
	}
}

func TestStrayFieldsFollowFieldValidation(t *testing.T) {
	world := newWorld(t)
	create := func(validation string) events.Command {
		return events.Command{
			Action: events.Create, Target: crate(""), Options: events.Options{FieldValidation: validation},
			Payload: []byte(`{"metadata":{"generateName":"a","lables":{}},"spec":{"count":1,"count":2,"cuont":3}}`),
		}
	}

	warned := world.Do(create(""))
	expect(t, world.Must(warned), "spec", `{"count":2,"hold":"aft"}`)

	want := []string{`duplicate field "spec.count"`, `unknown field "metadata.lables"`, `unknown field "spec.cuont"`}
	if diff := cmp.Diff(want, warned.Warnings); diff != "" {
		t.Error(diff)
	}

	expectRefusal(t, world.Do(create("Strict")), 400, strings.Join(want, ", "))

	if ignored := world.Do(create("Ignore")); ignored.Err != nil || ignored.Warnings != nil {
		t.Errorf("Ignore gave %v and %v", ignored.Err, ignored.Warnings)
	}
}

func TestWritesThatChangeNothingAreNoEvent(t *testing.T) {
	world := newWorld(t)
	applied := `{apiVersion: cargo.example/v1, kind: Crate, metadata: {name: a, labels: {k: v}}, spec: {count: 1}}`
	stored, _ := world.Must(world.Apply(crate("a"), "ci", applied)).MarshalJSON()
	before := world.Position

	world.Must(world.Apply(crate("a"), "ci", applied))
	world.Must(world.Replace(crate("a"), string(stored)))
	world.Must(world.Patch(crate("a"), `{"spec":{"count":1.0,"unknown":1}}`))
	world.Must(world.Patch(crate("a"), `{"spec":{"hold":null}}`))
	world.Must(world.Patch(crate("a"), `{"status":{"phase":"Ignored"}}`))
	world.Must(world.Patch(crate("a"), `{"spec":{"count":5}}`, "status"))
	world.Must(world.Patch(crate("a"), `{"spec":{"replicas":1}}`, "scale"))

	if world.Position != before {
		t.Errorf("events were written: %s", world.Log[len(world.Log)-1].Body)
	}
}

func TestGenerationCountsOnlyWhatIsWanted(t *testing.T) {
	world := newWorld(t)
	world.Must(world.Create(crates, "default", `{metadata: {name: a}, spec: {count: 1}}`))

	expect(t, world.Must(world.Patch(crate("a"), `{"metadata":{"labels":{"k":"v"}}}`)), "metadata.generation", "1")
	expect(t, world.Must(world.Patch(crate("a"), `{"status":{"count":1}}`, "status")), "metadata.generation", "1")
	expect(t, world.Must(world.Patch(crate("a"), `{"spec":{"hold":"fore"}}`)), "metadata.generation", "2")

	scaled := world.Must(world.Patch(crate("a"), `{"spec":{"replicas":4}}`, "scale"))
	expect(t, scaled, "metadata.generation", "3")
	expect(t, scaled, "spec.count", "4")
	expect(t, scaled, "status.count", "1")
	expectRefusal(t, world.Patch(crate("a"), `{"spec":{"replicas":-1}}`, "scale"), 422, "spec.count")
}

func TestDryRunShowsTheResultAndWritesNothing(t *testing.T) {
	world := newWorld(t)
	version := world.Must(world.Create(crates, "default", `{metadata: {name: a}, spec: {count: 1}}`)).GetResourceVersion()
	before, dry := world.Position, events.Options{DryRun: true}

	created := world.Must(world.Do(events.Command{
		Action: events.Create, Target: crate(""), Options: dry, Payload: []byte(`{"metadata":{"name":"b"}}`),
	}))
	expect(t, created, "metadata.resourceVersion", "null")

	patched := world.Must(world.Do(events.Command{
		Action: events.Patch, Target: crate("a"), Options: dry,
		MediaType: string(types.MergePatchType), Payload: []byte(`{"spec":{"count":2}}`),
	}))
	expect(t, patched, "spec.count", "2")
	expect(t, patched, "metadata.resourceVersion", `"`+version+`"`)

	world.Must(world.Do(events.Command{Action: events.Delete, Target: crate("a"), Options: dry}))
	world.Must(world.Do(events.Command{Action: events.DeleteCollection, Target: crate(""), Options: dry}))

	if world.Position != before {
		t.Error("the log grew")
	}
}
