package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/enginetest"
	"github.com/decklog/decklog/projections/state"
)

// randomCommand draws from few names, so that commands keep running into each other.
func randomCommand(t *rapid.T, view kinds.View) events.Command {
	name := rapid.SampledFrom([]string{"a", "b", "c"})
	key := events.Key{Resource: configMaps, Namespace: "hold", Name: name.Draw(t, "name")}
	collection := events.Key{Resource: configMaps, Namespace: "hold"}
	namespace := events.Key{Resource: namespaces, Name: "hold"}

	changes := []string{`{"labels":{"k":"x"}}`, `{"labels":{"k":"y"}}`, `{"finalizers":["a/hold"]}`, `{"finalizers":null}`}
	if owner := view.Get(events.Key{Resource: configMaps, Namespace: "hold", Name: name.Draw(t, "owner")}); owner != nil {
		changes = append(changes, fmt.Sprintf(`{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q}]}`,
			owner.Key.Name, owner.UID))
	}

	create := events.Command{Action: events.Create, Target: collection, Payload: fmt.Appendf(nil, `{"metadata":{"name":%q}}`, key.Name)}
	patch := events.Command{
		Action: events.Patch, Target: key, MediaType: string(types.MergePatchType),
		Payload: []byte(`{"metadata":` + rapid.SampledFrom(changes).Draw(t, "change") + `}`),
	}
	policy := rapid.SampledFrom([]string{"Background", "Foreground", "Orphan"}).Draw(t, "policy")

	return rapid.SampledFrom([]events.Command{
		create, patch, create, patch,
		{Action: events.Delete, Target: key, Payload: []byte(`{"propagationPolicy":"` + policy + `"}`)},
		{Action: events.DeleteCollection, Target: collection, Options: events.Options{LabelSelector: "k=x"}},
		{Action: events.Collect, Target: key},
		{Action: events.Collect, Target: namespace},
		{Action: events.Create, Target: events.Key{Resource: namespaces}, Payload: []byte(`{"metadata":{"name":"hold"}}`)},
		{Action: events.Delete, Target: namespace},
	}).Draw(t, "command")
}

// This is what makes a batch serializable: a decision that holds is the one that would be made now.
func TestADecisionThatHoldsIsTheDecisionNow(t *testing.T) {
	base := newWorld(t)
	base.Must(base.Create(namespaces, "", `metadata: {name: hold}`))

	var held, stale int

	rapid.Check(t, func(t *rapid.T) {
		world := *base
		world.Log = nil

		for range 30 {
			command := enginetest.Issue(randomCommand(t, world.Snapshot))
			early := engine.Decide(world.Registry, command, world.Snapshot)

			world.Do(randomCommand(t, world.Snapshot))

			if !early.Holds(world.Snapshot) {
				stale++

				continue
			}

			held++

			now := engine.Decide(world.Registry, command, world.Snapshot)
			if diff := cmp.Diff(now.Events, early.Events) + cmp.Diff(now.Outcome, early.Outcome); diff != "" {
				t.Fatalf("%s %v: %s", command.Action, command.Target, diff)
			}
		}
	})

	if held < 100 || stale < 100 {
		t.Errorf("%d decisions held and %d went stale, so one side was hardly tried", held, stale)
	}
}

func TestAPanicIsARefusal(t *testing.T) {
	registry := kinds.NewRegistry(&kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Mine"},
		Plural:           "mines",
		Actions: map[events.Action]*kinds.Action{
			"touch": {Decide: func(kinds.Transaction, *kinds.Kind) error { panic("boom") }},
		},
	})

	command := enginetest.Issue(events.Command{Action: "touch", Target: events.Key{Resource: "mines"}})
	decision := engine.Decide(registry, command, state.Empty())

	if refusal := decision.Outcome.Refusal; refusal == nil || refusal.Code != 500 || decision.Outcome.Command != command.ID {
		t.Fatalf("outcome = %+v", decision.Outcome)
	}

	if fault := decision.Fault.Error(); !strings.Contains(fault, "boom") || !strings.Contains(fault, "decide_test.go") {
		t.Errorf("the fault does not say what happened where: %s", fault)
	}
}
