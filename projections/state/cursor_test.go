package state_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
)

// reader is a cursor, and what it has delivered.
type reader struct {
	*state.Cursor

	scope events.Scope
	// name and colours are what it has been narrowed to, if anything.
	name    string
	colours []string
	after   events.Position
	seen    []string
}

func watch(store *state.Store, scope events.Scope, after events.Position) *reader {
	return &reader{Cursor: store.Watch(store.Current(), scope, after), scope: scope, after: after}
}

func (r *reader) narrow(t *rapid.T) *reader {
	switch rapid.IntRange(0, 2).Draw(t, "focus") {
	case 1:
		r.name = anyKey.Draw(t, "key").Name
		r.Narrow(r.name, nil)
	case 2:
		r.colours = rapid.SliceOfN(rapid.SampledFrom(colours), 1, 2).Draw(t, "colours")
		r.Narrow("", [][]kinds.Term{anyOf(r.colours...)})
	}

	return r
}

func anyOf(colours ...string) (clue []kinds.Term) {
	for _, colour := range colours {
		clue = append(clue, kinds.LabelTerm(colour, "yes"))
	}

	return clue
}

func (r *reader) isDue(event events.Event, history []events.Event) bool {
	hasColour := func(at events.Position) bool {
		return at != 0 && slices.ContainsFunc(r.colours, func(colour string) bool {
			return bytes.Contains(history[at-1].Body, []byte(`"`+colour+`"`))
		})
	}

	return r.scope.Contains(event.Key) && (r.name == "" || r.name == event.Name) &&
		(r.colours == nil || hasColour(event.Position) || hasColour(event.Previous))
}

func describeChange(position, previous events.Position, removed bool) string {
	return fmt.Sprintf("%d after %d, removed: %t", position, previous, removed)
}

func (r *reader) next(ctx context.Context, t rapid.TB) {
	t.Helper()

	changes, err := r.Next(ctx)
	check(t, err)

	for _, change := range changes {
		var previous events.Position
		if change.Previous != nil {
			previous = change.Previous.Position
		}

		r.seen = append(r.seen, describeChange(change.Record.Position, previous, change.Removed))
	}
}

// step reads once, if the cursor is ready, and reports whether it was.
func (r *reader) step(ctx context.Context, t rapid.TB) bool {
	t.Helper()

	select {
	case <-r.Ready():
		r.next(ctx, t)

		return true
	default:
		return false
	}
}

// expect checks that the cursor has delivered exactly what its position vouches for.
func (r *reader) expect(t rapid.TB, history []events.Event) {
	t.Helper()

	var want []string

	for _, event := range history[r.after:r.Position()] {
		if r.isDue(event, history) {
			want = append(want, describeChange(event.Position, event.Previous, event.Type == events.Deleted))
		}
	}

	if !slices.Equal(want, r.seen) {
		t.Fatalf("%+v from %d through %d: -want +got:\n%.3000s", r.scope, r.after, r.Position(), cmp.Diff(want, r.seen))
	}
}

// finish reads for as long as the cursor is ready, which must bring it to the end of history.
func (r *reader) finish(ctx context.Context, t rapid.TB, history []events.Event) {
	t.Helper()

	defer r.Close()

	for ready := true; ready; {
		ready = r.step(ctx, t)
	}

	if int(r.Position()) != len(history) {
		t.Fatalf("%+v: the cursor fell silent at %d of %d", r.scope, r.Position(), len(history))
	}

	r.expect(t, history)
}

func TestCursorsDeliverEveryChangeOnceAndInOrder(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)

	rapid.Check(t, func(t *rapid.T) {
		db.reset(t)

		var (
			history = db.commit(t, rapid.SliceOfN(anyCommand, 1, 10).Draw(t, "only in the log")...)
			store   = db.load(t)
			readers = []*reader{watch(store, events.Scope{}, 0)}
		)

		t.Repeat(map[string]func(*rapid.T){
			"write":    func(t *rapid.T) { history = append(history, db.commit(t, anyCommand.Draw(t, "command"))...) },
			"catch up": func(t *rapid.T) { db.latest(t, store) },
			"watch": func(t *rapid.T) {
				after := rapid.Int64Range(0, int64(store.Current().Position)).Draw(t, "after")
				readers = append(readers, watch(store, anyScope.Draw(t, "scope"), events.Position(after)).narrow(t))
			},
			"read": func(t *rapid.T) { readers[rapid.IntRange(0, len(readers)-1).Draw(t, "reader")].step(t.Context(), t) },
			"": func(t *rapid.T) {
				for _, reader := range readers {
					reader.expect(t, history)
				}
			},
		})

		db.latest(t, store)

		for _, reader := range readers {
			reader.finish(t.Context(), t, history)
		}
	})
}

func TestANarrowedCursorSleepsThroughOtherObjects(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	key := events.Key{Resource: "a", Name: "x"}
	history := db.commit(t, []write{{Key: key, Colours: []string{"tan"}}})

	// Of the two clues, red is the rarer.
	red := watch(db.writer, events.Scope{Resource: "a"}, 0)
	red.colours = []string{"red"}
	red.Narrow("", [][]kinds.Term{anyOf("tan"), anyOf("red")})
	red.step(t.Context(), t)

	for _, step := range []struct {
		colour string
		wakes  bool
	}{{"tan", false}, {"red", true}, {"tan", true}, {"reddish", false}} {
		history = append(history, db.commit(t, []write{{Key: key, Colours: []string{step.colour}}})...)

		if woken := red.step(t.Context(), t); woken != step.wakes {
			t.Errorf("turning %s woke the cursor: %t", step.colour, woken)
		}
	}

	red.finish(t.Context(), t, history)
}

func TestANarrowedCursorDoesNotSleepThroughErasedVersions(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	key := events.Key{Resource: "a", Name: "x"}
	db.commit(t, []write{{Key: key, Colours: []string{"tan"}}})

	follower := db.load(t)
	red := watch(follower, events.Scope{Resource: "a"}, follower.Current().Position)
	red.Narrow("", [][]kinds.Term{anyOf("red")})
	red.step(t.Context(), t)

	db.commit(t, []write{{Key: key, Colours: []string{"red"}}})
	db.commit(t, []write{{Key: key, Colours: []string{"tan"}}})
	db.erase(t, key)
	db.latest(t, follower)

	select {
	case <-red.Ready():
		if _, err := red.Next(t.Context()); events.AsErased(err) == nil {
			t.Errorf("got %v, want to hear of the erasure", err)
		}
	default:
		t.Errorf("it was not woken, and a bookmark would say %d", red.Position())
	}
}

func TestSlowCursorFallsBackOnTheLog(t *testing.T) {
	t.Parallel()

	for name, flood := range map[string][][]write{
		"too many changes": slices.Repeat([][]write{numbered("a", 1000, 0)}, 35),
		"too many bytes":   slices.Repeat([][]write{numbered("a", 2, 1<<20)}, 12),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			db := newDatabase(t)
			slow, quiet := watch(db.writer, events.Scope{Resource: "a"}, 0), watch(db.writer, events.Scope{Resource: "ab"}, 0)
			probe := watch(db.writer, events.Scope{}, 0)
			history := db.commit(t, numbered("a", 1, 0))

			slow.step(t.Context(), t)
			quiet.step(t.Context(), t)

			history = append(history, db.commit(t, flood...)...)
			history = append(history, db.commit(t, numbered("ab", 1, 0))...)

			// Only a read from the log can notice that its context has ended.
			ended, end := context.WithCancel(t.Context())
			end()

			if _, err := probe.Next(ended); err == nil {
				t.Fatal("memory still holds the first change")
			}

			quiet.finish(ended, t, history)
			slow.finish(t.Context(), t, history)
		})
	}
}

func TestCursorKeepsUpWithAConcurrentWriter(t *testing.T) {
	t.Parallel()

	const commands, eventsEach = 150, 3

	var (
		db       = newDatabase(t)
		follower = db.load(t)
		reader   = watch(follower, events.Scope{}, 0)
		heads    = make(chan events.Position, commands)
		finished = make(chan []events.Event, 1)
	)

	go follower.Follow(t.Context(), heads, 0)
	go func() {
		var history []events.Event

		for i := range commands {
			written, err := db.tryCommit(numbered(resources[i%len(resources)], eventsEach, 0))
			if history = append(history, written...); err != nil {
				t.Error(err)
			}

			// The last announcements are lost, which leaves the rest to the poll.
			if i < commands-10 {
				heads <- db.writer.Current().Position
			}
		}

		finished <- history
	}()

	for timeout := time.After(patience); len(reader.seen) < commands*eventsEach; {
		select {
		case <-reader.Ready():
			reader.next(t.Context(), t)
		case <-timeout:
			t.Fatalf("only %d changes arrived", len(reader.seen))
		}

		if current := follower.Current().Position; current%eventsEach != 0 || int(current) < len(reader.seen) {
			t.Errorf("after %d changes, the current snapshot is at %d", len(reader.seen), current)
		}
	}

	reader.finish(t.Context(), t, <-finished)
}
