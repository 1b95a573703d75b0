package state_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/state"
)

func TestLatestHoldsEveryWriteCommittedBeforeIt(t *testing.T) {
	t.Parallel()

	var (
		db       = newDatabase(t)
		follower = db.load(t)
		done     = make(chan struct{})
		readers  sync.WaitGroup
	)

	defer readers.Wait()
	defer close(done)

	// With several readers a look-up is always under way, and one that began too early must not be joined.
	for range 4 {
		readers.Go(func() {
			for {
				committed := db.writer.Current().Position
				if snapshot, err := follower.Latest(t.Context()); err != nil || snapshot.Position < committed {
					t.Errorf("with %d committed, got %+v, %v", committed, snapshot, err)

					return
				}

				select {
				case <-done:
					return
				default:
				}
			}
		})
	}

	for range 150 {
		db.commit(t, numbered("a", 1, 0))
	}
}

func TestFailedBatchLeavesNoTrace(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	reader := watch(db.writer, events.Scope{}, 0)
	history := db.commit(t, numbered("a", 2, 0))

	if _, err := db.tryCommit(numbered("a", 3, 0), numbered("no\x00such", 1, 0)); !errors.Is(err, log.ErrRejected) {
		t.Fatalf("got %v, want ErrRejected", err)
	}

	history = append(history, db.commit(t, numbered("ab", 1, 0))...)

	replay(history).expect(t, "after a failed batch", db.writer.Current(), events.Scope{})
	reader.finish(t.Context(), t, history)
}

func TestOnlyWholeCommandsAreExposed(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	follower := db.load(t)

	// The second command straddles the end of the first page, and the third cannot be read.
	history := db.commit(t, slices.Repeat([][]write{numbered("a", 700, 0)}, 3)...)
	db.exec(t, `update events set encoding = 'later' where position = 2050`)

	if _, err := follower.Latest(t.Context()); !errors.Is(err, log.ErrUnknownEncoding) {
		t.Fatalf("got %v, want ErrUnknownEncoding", err)
	}

	if reached := follower.Current().Position; reached != 1400 {
		t.Errorf("the store stopped at %d, want 1400", reached)
	}

	db.exec(t, `update events set encoding = 'snappy'`)
	replay(history).expect(t, "once the event is readable", db.latest(t, follower), events.Scope{})
}

func TestPositionsMayJump(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	follower := db.load(t)
	history := db.commit(t, numbered("a", 2, 0), numbered("a.b", 1, 0))

	db.exec(t, `update events set position = 1000 where position = 3`)
	history[2].Position = 1000

	history = append(history, db.commit(t, numbered("a", 1, 0))...)
	if next := history[3].Position; next != 1001 {
		t.Errorf("the event after 1000 is at %d", next)
	}

	replay(history).expect(t, "a follower", db.latest(t, follower), events.Scope{})
	db.project(t, db.active(t))
	db.expectReadModel(t, history)
}

func TestRewoundLogIsReloadedAndEndsCursors(t *testing.T) {
	t.Parallel()

	for name, regrowth := range map[string]int{"shorter": 1, "as long": 3, "longer": 5} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			db := newDatabase(t)
			history := db.commit(t, numbered("a", 2, 0))
			db.commit(t, numbered("a.b", 3, 0))

			follower := db.load(t)
			idle, unread := watch(follower, events.Scope{Resource: "quiet"}, 5), watch(follower, events.Scope{}, 0)
			idle.step(t.Context(), t)

			db.exec(t, `delete from events where position > 2`)
			history = append(history, db.commit(t, numbered("ab", regrowth, 0))...)

			replay(history).expect(t, "the writer", db.writer.Current(), events.Scope{})
			replay(history).expect(t, "the follower", db.latest(t, follower), events.Scope{})

			for _, cursor := range []*reader{idle, unread} {
				if len(cursor.Ready()) == 0 {
					t.Fatal("a cursor was not woken")
				}

				if _, err := cursor.Next(t.Context()); !errors.Is(err, state.ErrRewound) {
					t.Errorf("got %v, want ErrRewound", err)
				}
			}

			watch(follower, events.Scope{}, 0).finish(t.Context(), t, history)
		})
	}
}

// A handler and a request can both learn of one rewind before either has reloaded.
func TestOneRewindEndsCursorsOnce(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	history := db.commit(t, numbered("a", 2, 0))
	db.commit(t, numbered("a.b", 3, 0))
	db.exec(t, `delete from events where position > 2`)

	turn, err := db.Begin(t.Context(), db.writer.Current().Mark, nil)
	check(t, err)

	defer turn.End(t.Context())

	db.latest(t, db.writer)
	afterReload := watch(db.writer, events.Scope{}, 0)

	check(t, db.writer.Advance(t.Context(), turn.Head, func(*state.Draft) error { return nil }))
	afterReload.finish(t.Context(), t, history)
}
