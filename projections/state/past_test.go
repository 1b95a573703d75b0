package state_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
)

func TestPastIsWhatWasListedThen(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)

	rapid.Check(t, func(t *rapid.T) {
		db.reset(t)

		batch := rapid.SliceOfN(anyCommand, 1, 12)

		// The writer remembers everything, and a store that was loaded later must read the log for what came before.
		history := db.commit(t, batch.Draw(t, "before loading")...)
		loaded := db.load(t)
		history = append(history, db.commit(t, batch.Draw(t, "after loading")...)...)
		ofWriter, ofLoaded := db.writer.Current(), db.latest(t, loaded)

		db.commit(t, batch.Draw(t, "after the snapshots")...)
		db.latest(t, loaded)

		for range 10 {
			scope, at := anyScope.Draw(t, "scope"), rapid.IntRange(0, len(history)).Draw(t, "position")
			then := replay(history[:at])

			fromMemory, err := db.writer.Past(t.Context(), ofWriter, events.Position(at), scope)
			check(t, err)
			then.expect(t, "from memory", fromMemory, scope)

			fromLog, err := loaded.Past(t.Context(), ofLoaded, events.Position(at), scope)
			check(t, err)
			then.expect(t, "from the log", fromLog, scope)

			lookedUp := loaded.At(t.Context(), ofLoaded, events.Position(at))
			then.expect(t, "looked up", lookedUp, scope)
			check(t, lookedUp.Err())
		}

		replay(history).expect(t, "the snapshot that was undone", ofWriter, events.Scope{})
	})
}

func TestThenGoesOnPastAPageOfKeys(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	history := db.commit(t, numbered("ab", 2100, 0))
	db.commit(t, numbered("ab", 2200, 1))

	replay(history).expect(t, "looked up", db.writer.At(t.Context(), db.writer.Current(), history[2099].Position), events.Scope{})
}

func TestATimeStandsForTheLastWholeCommandBeforeIt(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)

	ends := make([]events.Event, 9)

	for count := range ends {
		written := db.commit(t, numbered("ab", 1+count%3, count))
		ends[count] = written[len(written)-1]
	}

	var before events.Position

	for _, end := range ends {
		for offset, want := range map[time.Duration]events.Position{-time.Microsecond: before, 0: end.Position} {
			if got, err := db.writer.PositionAt(t.Context(), db.writer.Current(), end.Time.Add(offset)); got != want || err != nil {
				t.Errorf("%v after event %d gave %d and %v", offset, end.Position, got, err)
			}
		}

		if got, err := db.writer.LastWholeCommand(t.Context(), end.Position-1); got != before || err != nil {
			t.Errorf("the command before event %d ends at %d: %v", end.Position, got, err)
		}

		before = end.Position
	}
}

func TestVersionFindsWhatAnyEventLeft(t *testing.T) {
	t.Parallel()

	db, key := newDatabase(t), events.Key{Resource: "ab", Name: "x"}
	behind := db.load(t)
	history := db.commit(t, []write{{Key: key}, {Key: key, Padding: 1}, {Key: key, Padding: 2, Remove: true}, {Key: key, Padding: 3}})

	for i, event := range history {
		version := events.Version{Key: key, Position: event.Position}

		fromMemory, err := behind.Version(t.Context(), version)
		check(t, err)

		fromLog, err := db.load(t).Version(t.Context(), version)
		check(t, err)

		if len(fromMemory.Get("padding").Str) != i || string(fromLog.JSON) != string(fromMemory.JSON) {
			t.Errorf("at %d, memory has %s and the log %s", event.Position, fromMemory.JSON, fromLog.JSON)
		}
	}
}
