package handler_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/handler"
	"github.com/decklog/decklog/services/servicetest"
)

// twoHandlers returns handlers that share a log and nothing else. Each takes the commands that are sent through
// it, and hears no announcement from the other, so it mostly decides on stale state.
func twoHandlers(t *testing.T) (*servicetest.Cluster, []*servicetest.Process) {
	t.Helper()

	here := servicetest.New(t)
	there := *here
	there.NATSURL = localtest.NATS(t).URL

	return here, []*servicetest.Process{here.Handler(), there.Handler()}
}

func TestHotObjectLosesNoUpdate(t *testing.T) {
	t.Parallel()

	const patches = 200

	_, handlers := twoHandlers(t)
	hot := configMap("hot")
	created := expect(t, handlers[0], http.StatusOK, create(hot))

	servicetest.Concurrently(t, patches, func(i int) {
		expect(t, handlers[i%2], http.StatusOK, mergePatch(hot, fmt.Sprintf(`{"data":{"key-%d":"set"}}`, i)))
	})

	for _, handler := range handlers {
		if keys := len(handler.Latest(t).Get(hot).Get("data").Map()); keys != patches {
			t.Errorf("%d patches left %d keys", patches, keys)
		}
	}

	previous := created.Objects[0].Position

	for _, event := range handlers[0].Events(t, previous) {
		if event.Previous != previous {
			t.Errorf("event %d follows %d, and names %d", event.Position, previous, event.Previous)
		}

		previous = event.Position
	}
}

func TestOneOfManyRivalsWins(t *testing.T) {
	t.Parallel()

	const rounds, rivals = 10, 16

	_, handlers := twoHandlers(t)

	for round := range rounds {
		key := configMap("prize-" + strconv.Itoa(round))
		race := func(losing int, command func(rival int) *events.Command) {
			var winners atomic.Int32

			servicetest.Concurrently(t, rivals, func(i int) {
				if outcome := submit(t, handlers[i%2], command(i)); code(outcome) == http.StatusOK {
					winners.Add(1)
				} else if code(outcome) != losing {
					t.Errorf("a loser got %+v, want %d", outcome.Refusal, losing)
				}
			})

			if winners.Load() != 1 {
				t.Fatalf("%s had %d winners", command(0).Action, winners.Load())
			}
		}

		race(http.StatusConflict, func(int) *events.Command { return create(key) })

		version := handlers[0].Latest(t).Get(key).Position

		race(http.StatusConflict, func(i int) *events.Command {
			return issue(events.Replace, key, document.JSON,
				fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":"%d"},"data":{"by":"%d"}}`, key.Name, version, i))
		})
		race(http.StatusNotFound, func(int) *events.Command { return remove(key) })
	}
}

func TestRefusalsNoOpsAndDryRunsAreNotDecidedOnStaleState(t *testing.T) {
	t.Parallel()

	_, handlers := twoHandlers(t)
	key, dryRun := configMap("shared"), create(configMap("shared"))
	dryRun.Options.DryRun = true

	expect(t, handlers[0], http.StatusOK, create(key))
	expect(t, handlers[1], http.StatusOK, mergePatch(key, `{"data":{"a":"b"}}`))

	if undone := expect(t, handlers[0], http.StatusOK, mergePatch(key, `{"data":null}`)); handlers[1].Latest(t).Get(key).Get("data").Exists() {
		t.Errorf("a patch was taken for a no-op: %+v", undone)
	}

	expect(t, handlers[1], http.StatusOK, remove(key))
	expect(t, handlers[0], http.StatusOK, dryRun)
}

func TestNothingSlipsIntoANamespaceBeingTornDown(t *testing.T) {
	t.Parallel()

	cluster, handlers := twoHandlers(t)
	cluster.Controller()

	for round := range 5 {
		namespace := events.Key{Resource: "namespaces", Name: "doomed-" + strconv.Itoa(round)}
		created := expect(t, handlers[0], http.StatusOK, create(namespace))

		servicetest.Concurrently(t, 160, func(i int) {
			if i == 64 {
				expect(t, handlers[0], http.StatusOK, remove(namespace))
			}

			outcome := submit(t, handlers[i%2], create(events.Key{Resource: "configmaps", Namespace: namespace.Name, Name: strconv.Itoa(i)}))
			if got := code(outcome); got != http.StatusOK && got != http.StatusForbidden && got != http.StatusNotFound {
				t.Errorf("a create got %+v", outcome.Refusal)
			}
		})

		gone := handlers[1].Await(t, "the teardown", func(snapshot *state.Snapshot) bool { return snapshot.Get(namespace) == nil })
		for record := range gone.Scan(kinds.Query{Scope: events.Scope{Namespace: namespace.Name}}) {
			t.Errorf("%+v outlived its namespace", record.Key)
		}

		marked := false

		for _, event := range handlers[0].Events(t, created.Objects[0].Position) {
			if marked = marked || event.Key == namespace; marked && event.Type == events.Created {
				t.Errorf("%+v was created at %d, after its namespace was marked", event.Key, event.Position)
			}
		}
	}
}

func TestCommandsOfOneBatchSeeEachOther(t *testing.T) {
	t.Parallel()

	handler, key := startSlowHandler(servicetest.New(t)), configMap("contested")
	codes := map[int]int{}

	for _, outcome := range handler.together(t, create(key), create(key), create(key), create(key)) {
		codes[code(outcome)]++
	}

	if diff := cmp.Diff(map[int]int{http.StatusOK: 1, http.StatusConflict: 3}, codes); diff != "" {
		t.Errorf("outcomes by code, -want +got:\n%s", diff)
	}
}

func TestBadCommandDoesNotHarmItsBatch(t *testing.T) {
	t.Parallel()

	handler := startSlowHandler(servicetest.New(t))
	unstorable := create(configMap("unstorable"))
	unstorable.Reason = "Postgres cannot store \x00"

	batch := []struct {
		command *events.Command
		code    int
	}{
		{create(configMap("first")), http.StatusOK},
		{unstorable, http.StatusBadRequest},
		{create(configMap("second")), http.StatusOK},
		{issue(events.Create, configMap(""), document.JSON, `{"metadata":`), http.StatusBadRequest},
		{issue("levitate", configMap("first"), "", ""), http.StatusMethodNotAllowed},
		{create(events.Key{Resource: "unicorns", Name: "x"}), http.StatusNotFound},
		{create(configMap("third")), http.StatusOK},
	}

	commands := make([]*events.Command, len(batch))
	for i := range batch {
		commands[i] = batch[i].command
	}

	for i, outcome := range handler.together(t, commands...) {
		written := eventsOf(t, handler.Process, commands[i])
		if code(outcome) != batch[i].code || (len(written) == 1) != (batch[i].code == http.StatusOK) {
			t.Errorf("command %d wrote %d events and got %+v, want %d", i, len(written), outcome.Refusal, batch[i].code)
		} else if len(written) == 1 && outcome.Objects[0].Position != written[0].Position {
			t.Errorf("command %d is at %d, and its outcome says %+v", i, written[0].Position, outcome.Objects)
		}
	}

	expect(t, handler.Process, http.StatusOK, create(configMap("unstorable")))
}

func TestHandlersThatStartTogetherBootstrapOnce(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.NATS.Stop()

	for range 3 {
		cluster.Start(func(ctx context.Context, p *servicetest.Process) error {
			return handler.Run(ctx, handler.Config{Log: p.Log, Store: p.Store, Bus: p.Bus})
		})
	}

	cluster.NATS.Start()

	last := cluster.Handler()
	expect(t, last, http.StatusOK, issue(events.Bootstrap, events.Key{}, "", ""))

	written := last.Events(t, 0)
	for _, event := range written {
		if event.Command != written[0].Command || event.Actor.Name != "system:bootstrap" {
			t.Errorf("%+v was written by %s, in command %s", event.Key, event.Actor.Name, event.Command)
		}
	}
}
