package state_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
)

func erasureBody(view kinds.View, key events.Key) []byte {
	var kept events.Position
	if live := view.Get(key); live != nil {
		kept = live.Position
	}

	return fmt.Appendf(nil, `{"metadata":{"labels":{}},"spec":{"resource":%q,"namespace":%q,"name":%q,"kept":%d}}`,
		key.Resource, key.Namespace, key.Name, kept)
}

// erase returns the event that records the erasure, once the bodies are gone.
func (db *database) erase(t rapid.TB, key events.Key) events.Event {
	t.Helper()

	recorded := db.commit(t, []write{{Key: key, Erase: true}})[0]
	check(t, db.Erase(db.test.Context(), recorded.Position, func(*events.Event) (digest [log.DigestSize]byte) { return digest }))

	return recorded
}

func TestWhoeverLagsBehindErasuresArrivesAtTheSameState(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)

	rapid.Check(t, func(t *rapid.T) {
		db.reset(t)

		history := db.commit(t, rapid.SliceOfN(anyCommand, 1, 4).Draw(t, "early")...)
		if rapid.Bool().Draw(t, "projected") {
			generation, err := state.Active(db.test.Context(), db.Log)
			check(t, err)
			db.project(t, generation)
		}

		follower := db.load(t)

		for range rapid.IntRange(1, 3).Draw(t, "erasures") {
			history = append(history, db.commit(t, rapid.SliceOfN(anyCommand, 1, 6).Draw(t, "later")...)...)
			if key := rapid.SampledFrom(history).Draw(t, "erased").Key; key.Resource != events.Erasures {
				history = append(history, db.erase(t, key))
			}
		}

		replay(history).expect(t, "a follower", db.latest(t, follower), events.Scope{})
		replay(history).expect(t, "a process that starts", db.load(t).Current(), events.Scope{})

		// A past state is either right or refused, from memory and from the log alike.
		at := rapid.IntRange(1, len(history)).Draw(t, "at")

		for _, store := range []*state.Store{follower, db.writer} {
			past, err := store.Past(db.test.Context(), store.Current(), history[at-1].Position, events.Scope{})
			check(t, err)

			describeAll(past.Scan(kinds.Query{}))

			if _, refused := errors.AsType[*events.ErasedError](past.Err()); refused != db.lacksAny(t, replay(history[:at])) {
				t.Fatalf("the state at %d gives %v", at, past.Err())
			} else if !refused {
				replay(history[:at]).expect(t, "the past", past, events.Scope{})
			}
		}
	})
}

func (db *database) lacksAny(t rapid.TB, objects model) bool {
	t.Helper()

	for _, event := range objects {
		found, err := db.At(db.test.Context(), event.Position)
		if check(t, err); found[0].ErasedBy != 0 {
			return true
		}
	}

	return false
}

func TestAFollowerExposesNoStateThatLacksABody(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	follower, key := db.load(t), events.Key{Resource: "a", Name: "x"}

	// The follower aims at a head whose object is superseded, more than a page later, and erased before it reads it.
	stale := db.commit(t, []write{{Key: key}})[0].Position
	db.commit(t, numbered("b", 700, 0), numbered("c", 700, 0))
	live := db.commit(t, []write{{Key: key}})[0].Position
	db.erase(t, key)

	err := follower.Advance(t.Context(), log.Head{Position: stale}, func(*state.Draft) error { return nil })
	if got := follower.Current().Get(key); !errors.Is(err, log.ErrUnavailable) || got == nil || got.Position != live {
		t.Errorf("got %v, and the object is %+v", err, got)
	}
}

// A Lease that is renewed all the time leaves a gap from one end of a long lag to the other.
func TestAFollowerHoldsNoPastWhileAGapIsOpenAndItsWatchesMissNothing(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	follower, key := db.load(t), events.Key{Resource: "a", Name: "x"}

	cursor := follower.Watch(follower.Current(), events.Scope{Resource: "b"}, follower.Current().Position)
	defer cursor.Close()

	<-cursor.Ready()

	if changes, err := cursor.Next(t.Context()); err != nil || len(changes) > 0 {
		t.Fatalf("an idle watch got %v, %v", changes, err)
	}

	db.commit(t, []write{{Key: key}}, numbered("b", 3, 0))

	for range 4 {
		db.commit(t, numbered("c", 700, 0), numbered("d", 700, 0))
	}

	db.commit(t, []write{{Key: key}})
	db.erase(t, key)

	if held, err := follower.ChangesHeldToCatchUp(t.Context()); err != nil || held > 2500 {
		t.Errorf("it held %d changes at once: %v", held, err)
	}

	db.latest(t, follower)

	select {
	case <-cursor.Ready():
	default:
		t.Fatal("the watch was not woken")
	}

	if changes, err := cursor.Next(t.Context()); err != nil || len(changes) != 3 {
		t.Errorf("the watch got %d changes of 3: %v", len(changes), err)
	}
}

func TestALiveBodyThatIsGoneStopsAProcessFromStarting(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.commit(t, numbered("a", 2, 0))
	db.exec(t, `update events set encoding = 'erased', body = sha256('') || int8send(2::bigint) where position = 1`)

	if _, err := state.Load(t.Context(), db.Log); err == nil || !strings.Contains(err.Error(), "the body of event 1 is gone") {
		t.Errorf("got %v", err)
	}
}
