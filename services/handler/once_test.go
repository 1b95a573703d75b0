package handler_test

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/services/servicetest/relay"
)

func TestRedeliveryGetsTheFirstOutcome(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	first, sender := cluster.Handler(), cluster.Bystander()
	gone, taken, changed := configMap("gone"), configMap("taken"), configMap("changed")

	expect(t, sender, http.StatusOK, create(taken))
	expect(t, sender, http.StatusOK, create(changed))

	// After "then", deciding the command afresh would write something.
	cases := []struct {
		name          string
		command, then *events.Command
		code          int
		outcome       *events.Outcome
	}{
		{name: "a write", command: create(gone), then: remove(gone), code: http.StatusOK},
		{name: "a refusal", command: create(taken), then: remove(taken), code: http.StatusConflict},
		{
			name: "a no-op", command: mergePatch(changed, `{"data":null}`), then: mergePatch(changed, `{"data":{"a":"b"}}`),
			code: http.StatusOK,
		},
	}

	for i, test := range cases {
		cases[i].outcome = expect(t, sender, test.code, test.command)
		expect(t, sender, http.StatusOK, test.then)
	}

	head := sender.Latest(t).Position
	redeliver := func(to string) {
		for _, test := range cases {
			if diff := cmp.Diff(test.outcome, submit(t, sender, test.command)); diff != "" {
				t.Errorf("%s, redelivered to %s: -first +second:\n%s", test.name, to, diff)
			}
		}
	}

	redeliver("the same handler")
	first.Stop()
	cluster.Handler()
	redeliver("another handler")

	if written := sender.Events(t, head); len(written) > 0 {
		t.Errorf("redeliveries wrote %+v", written)
	}
}

func TestCopiesInOneBatchShareOneOutcome(t *testing.T) {
	t.Parallel()

	handler := startSlowHandler(servicetest.New(t))
	command := issue(events.Create, configMap(""), document.JSON, `{"metadata":{"generateName":"copy-"}}`)
	outcomes := handler.together(t, command, command, command)

	if written := eventsOf(t, handler.Process, command); len(written) != 1 || !outcomes[0].Created {
		t.Errorf("got %+v and %d events, want one creation", outcomes[0], len(written))
	}

	if diff := cmp.Diff(outcomes[0], outcomes[1]) + cmp.Diff(outcomes[0], outcomes[2]); diff != "" {
		t.Errorf("the copies got different outcomes:\n%s", diff)
	}
}

func TestCopiesRacingToTwoHandlersTakeEffectOnce(t *testing.T) {
	t.Parallel()

	_, handlers := twoHandlers(t)
	before := handlers[0].Latest(t).Position

	const count = 100

	servicetest.Concurrently(t, count, func(int) {
		command := issue(events.Create, configMap(""), document.JSON, `{"metadata":{"generateName":"copy-"}}`)
		other := make(chan *events.Outcome)

		go func() { other <- submit(t, handlers[1], command) }()

		if diff := cmp.Diff(expect(t, handlers[0], http.StatusOK, command), <-other); diff != "" {
			t.Errorf("the handlers gave different outcomes:\n%s", diff)
		}
	})

	if written := handlers[0].Events(t, before); len(written) != count {
		t.Errorf("%d commands wrote %d events", count, len(written))
	}
}

func TestLateCommandIsNotAdmitted(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	sender := cluster.Bystander()
	cluster.Handler()

	for name, test := range map[string]struct {
		late    time.Duration
		code    int
		message string
	}{
		"expired": {time.Second, http.StatusGatewayTimeout, "not admitted"},
		// Its outcome may have been pruned, so nobody can say that it did not take effect before.
		"forgotten": {log.OutcomeRetention + time.Second, http.StatusServiceUnavailable, "may or may not"},
	} {
		command := create(configMap(name))
		command.Deadline = time.Now().Add(-test.late)

		// The sender gives up at once, and the command travels on.
		_, _ = sender.Bus.Submit(t.Context(), command)

		var outcome *events.Outcome

		servicetest.Poll(t, "the outcome to be on record", func() bool {
			outcome = recordedOutcome(t, sender, command)

			return outcome != nil
		})

		if code(outcome) != test.code || !strings.Contains(outcome.Refusal.Message, test.message) {
			t.Errorf("%s: got %+v, want %d and %q", name, outcome.Refusal, test.code, test.message)
		}

		if written := eventsOf(t, sender, command); len(written) > 0 {
			t.Errorf("%s: the command wrote %+v", name, written)
		}
	}
}

func recordedOutcome(t *testing.T, reader *servicetest.Process, command *events.Command) *events.Outcome {
	t.Helper()

	turn, err := reader.Log.Begin(t.Context(), log.Mark{}, []uuid.UUID{command.ID})
	servicetest.Check(t, err)
	turn.End(t.Context())

	return turn.Settled[command.ID]
}

func TestConnectionLostDuringCommit(t *testing.T) {
	t.Parallel()

	for name, test := range map[string]struct {
		// beforeServer loses the batch rather than the reply to it. lasting keeps Postgres out of reach afterwards.
		beforeServer, lasting bool
		wantCode, wantEvents  int
	}{
		"the batch is lost":                    {true, false, http.StatusOK, 1},
		"the reply is lost":                    {false, false, http.StatusOK, 1},
		"the batch is lost, and Postgres gone": {true, true, http.StatusServiceUnavailable, 0},
		"the reply is lost, and Postgres gone": {false, true, http.StatusServiceUnavailable, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			cluster := servicetest.New(t)
			handler, sender := startSlowHandler(cluster), cluster.Bystander()
			command := create(configMap("in-doubt"))

			// Once this is answered, no other commit is under way.
			expect(t, sender, http.StatusOK, create(configMap("first")))

			var cut atomic.Bool

			cutAt := func(isMoment func([]byte) bool) relay.Tap {
				return func(piece []byte) bool {
					if cut.Load() {
						return !test.lasting
					}

					return !isMoment(piece) || cut.Swap(true)
				}
			}

			handler.postgres.Tap(
				cutAt(func(piece []byte) bool { return test.beforeServer && bytes.Contains(piece, []byte("in-doubt")) }),
				cutAt(func(piece []byte) bool { return !test.beforeServer && isCommit(piece) }))

			outcome := expect(t, sender, test.wantCode, command)
			if refusal := outcome.Refusal; refusal != nil &&
				(!strings.Contains(refusal.Message, bus.ErrUnknownOutcome.Error()) || refusal.Details != nil) {
				t.Errorf("got %+v, want an unknown outcome and no advice to retry", refusal)
			}

			if written := eventsOf(t, sender, command); !cut.Load() || len(written) != test.wantEvents {
				t.Fatalf("cut: %t; the command wrote %d events, want %d", cut.Load(), len(written), test.wantEvents)
			}

			handler.postgres.Tap(nil, nil)
			servicetest.Poll(t, "the handler to recover", func() bool {
				outcome = submit(t, sender, command)

				return code(outcome) != http.StatusServiceUnavailable
			})

			written := eventsOf(t, handler.Process, command)
			if len(written) != 1 || !outcome.Created || outcome.Objects[0].Position != written[0].Position {
				t.Errorf("in the end the outcome is %+v, and the events are %+v", outcome, written)
			}
		})
	}
}

func TestHandlerThatStallsInItsTurnIsOvertakenAndDecidesAgain(t *testing.T) {
	t.Parallel()

	here := servicetest.New(t)
	there := *here
	there.NATSURL = localtest.NATS(t).URL

	var (
		slow, other = startSlowHandler(here), there.Handler()
		key         = configMap("contested")
		stalled     = make(chan struct{}, 1)
		frozen      atomic.Bool
		outcome     = make(chan *events.Outcome, 1)
	)

	stall, resume := context.WithCancel(t.Context())
	defer resume()

	slow.postgres.Tap(func(piece []byte) bool {
		if stall.Err() == nil && bytes.Contains(piece, []byte(key.Name)) {
			frozen.Store(true)

			stalled <- struct{}{}

			<-stall.Done()
		}

		return true
	}, func([]byte) bool {
		// If it heard that it was terminated, it could take the lock again before the other does.
		if frozen.Load() {
			<-stall.Done()
		}

		return true
	})

	go func() { outcome <- submit(t, slow.Process, create(key)) }()

	servicetest.Receive(t, stalled)
	expect(t, other, http.StatusOK, create(key))
	resume()

	if late := servicetest.Receive(t, outcome); code(late) != http.StatusConflict {
		t.Errorf("the stalled create got %+v, want a conflict", late)
	}
}
