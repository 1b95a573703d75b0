package state_test

import (
	"testing"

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
		}

		replay(history).expect(t, "the snapshot that was undone", ofWriter, events.Scope{})
	})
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
