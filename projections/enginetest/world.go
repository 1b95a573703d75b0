// Package enginetest lets tests of kinds run commands through the engine and the fold, with no server.
package enginetest

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/state"
)

// World is a bootstrapped state that commands change one at a time.
type World struct {
	*state.Snapshot

	Registry *kinds.Registry
	// Log holds every event so far.
	Log []events.Event
	// Now, if set, is the time of each command, in place of the clock's.
	Now time.Time

	t testing.TB
}

// New returns a world that holds the registry's initial objects.
func New(tb testing.TB, registry *kinds.Registry) *World {
	tb.Helper()

	world := &World{Snapshot: state.Empty(), Registry: registry, t: tb}
	world.Must(world.Do(events.Command{Action: events.Bootstrap}))

	return world
}

// Result is what a client would learn from a command.
type Result struct {
	events.Outcome

	// Err is the refusal as an API error, or nil.
	Err error
	// Object is what the reply shows, if that is one object.
	Object *unstructured.Unstructured
	// Due is when a step of reconciling has asked to be taken again.
	Due time.Time
}

// Verdict is "ok", or else the refusal's code followed by the fields that caused it.
func (r Result) Verdict() string {
	if r.Refusal == nil {
		return "ok"
	}

	words := []string{strconv.Itoa(int(r.Refusal.Code))}

	if details := r.Refusal.Details; details != nil {
		for _, cause := range details.Causes {
			words = append(words, cause.Field)
		}
	}

	return strings.Join(words, " ")
}

// Issue completes a command as a gateway would: as user "tester", with field manager "test" and a JSON payload
// unless it says otherwise.
func Issue(command events.Command) *events.Command {
	command.Actor.Name = cmp.Or(command.Actor.Name, "tester")
	command.MediaType = cmp.Or(command.MediaType, document.JSON)
	command.Options.FieldManager = cmp.Or(command.Options.FieldManager, "test")

	return command.Issued(time.Now())
}

// Do decides a command and folds its events. A fault in decklog fails the test.
func (w *World) Do(command events.Command) Result {
	w.t.Helper()

	issued := Issue(command)
	issued.Time = cmp.Or(w.Now, issued.Time)

	decision := engine.Decide(w.Registry, issued, w.Snapshot)
	draft := state.NewDraft(w.Registry, w.Snapshot)

	if err := cmp.Or(decision.Fault, draft.Append(decision.Events, time.Now())); err != nil {
		w.t.Fatalf("%s %v: %v", command.Action, command.Target, err)
	}

	w.Snapshot, w.Log = draft.Snapshot, append(w.Log, decision.Events...)
	result := Result{Outcome: decision.Outcome, Due: decision.Due}

	switch {
	case result.Refusal != nil:
		result.Err = result.Outcome.Err()
	case result.Preview != nil && !gjson.GetBytes(result.Preview, "kind").Exists(): // an answer that is no object
	case result.Preview != nil:
		result.Object = w.parse(result.Preview)
	case len(result.Objects) == 1:
		result.Object = w.Read(result.Objects[0].Key)
	}

	return result
}

// Must fails the test if the command was refused, and returns the reply's object.
func (w *World) Must(result Result) *unstructured.Unstructured {
	w.t.Helper()

	if result.Err != nil {
		w.t.Fatalf("refused: %v", result.Err)
	}

	return result.Object
}

// Expect sends a command with a YAML or JSON payload as an HTTP method would, and checks its [Result.Verdict]. A PATCH
// is of the given type.
func (w *World) Expect(want, method string, patch types.PatchType, command events.Command) Result {
	w.t.Helper()

	command.Action = map[string]events.Action{
		"POST": events.Create, "PUT": events.Replace, "PATCH": events.Patch, "DELETE": events.Delete,
	}[method]
	if command.MediaType = document.YAML; command.Action == events.Patch {
		command.MediaType = string(patch)
	}

	result := w.Do(command)
	if got := result.Verdict(); got != want {
		w.t.Errorf("%s %v %.200s: got %s (%v), want %s", method, command.Target, command.Payload, got, result.Err, want)
	}

	return result
}

// Create posts a YAML or JSON body to a resource, in a namespace if it has them.
func (w *World) Create(resource, namespace, body string) Result {
	w.t.Helper()

	return w.Do(events.Command{
		Action: events.Create, Target: events.Key{Resource: resource, Namespace: namespace},
		MediaType: document.YAML, Payload: []byte(body),
	})
}

// Replace puts a YAML or JSON body.
func (w *World) Replace(key events.Key, body string) Result {
	w.t.Helper()

	return w.Do(events.Command{Action: events.Replace, Target: key, MediaType: document.YAML, Payload: []byte(body)})
}

// Patch sends a JSON merge patch, to a subresource if one is given.
func (w *World) Patch(key events.Key, patch string, subresource ...string) Result {
	w.t.Helper()

	return w.Do(events.Command{
		Action: events.Patch, Target: key, Subresource: cmp.Or(subresource...),
		MediaType: string(types.MergePatchType), Payload: []byte(patch),
	})
}

// Apply is server-side apply by a manager.
func (w *World) Apply(key events.Key, manager, body string) Result {
	w.t.Helper()

	return w.Do(events.Command{
		Action: events.Patch, Target: key, Options: events.Options{FieldManager: manager},
		MediaType: string(types.ApplyYAMLPatchType), Payload: []byte(body),
	})
}

// Delete deletes with the default options.
func (w *World) Delete(key events.Key) Result {
	w.t.Helper()

	return w.Do(events.Command{Action: events.Delete, Target: key})
}

// Collect runs garbage collection and teardown over every object until nothing is left to do.
func (w *World) Collect() {
	w.t.Helper()

	for before := -1; before != len(w.Log); {
		before = len(w.Log)

		for record := range w.Scan(kinds.Query{}) {
			w.Must(w.Do(events.Command{Action: events.Collect, Target: record.Key}))
		}
	}
}

// Settle runs every reconciler, and garbage collection, over every object until nothing is left to do.
func (w *World) Settle() {
	w.t.Helper()

	for before := -1; before != len(w.Log); {
		before = len(w.Log)

		for record := range w.Scan(kinds.Query{}) {
			if reconciler := w.Registry.Reconciler(record.Key.Resource); reconciler != nil {
				w.Must(w.Do(events.Command{
					Action: events.Reconcile, Target: record.Key, Actor: events.Actor{Name: reconciler.Actor},
				}))
			}
		}

		w.Collect()
	}
}

// Read returns a live object, or nil.
func (w *World) Read(key events.Key) *unstructured.Unstructured {
	w.t.Helper()

	if record := w.Get(key); record != nil {
		return w.parse(record.JSON)
	}

	return nil
}

func (w *World) parse(data []byte) *unstructured.Unstructured {
	w.t.Helper()

	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(data, object); err != nil {
		w.t.Fatalf("the stored object is not readable: %v\n%s", err, data)
	}

	return object
}
