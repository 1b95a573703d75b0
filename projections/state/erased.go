package state

import (
	"fmt"
	"slices"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// Whoever folds the log from behind an erasure meets events without bodies. Each leaves a gap in the draft: a record
// with no JSON. An erasure spares the live version, so a later event always closes the gap, and the fold goes on
// until one has. No snapshot that has a gap is exposed, and no change that has one is kept.

// recordOrGap returns the record of an event's result, or a gap if that has been erased.
func recordOrGap(registry *kinds.Registry, event *events.Event) (*kinds.Record, error) {
	if event.ErasedBy != 0 {
		return &kinds.Record{Key: event.Key, Position: event.Position, UID: event.UID}, nil
	}

	return registry.Record(event)
}

// unchain follows the log, which stores a live version whole in the commit that orders the erasure of its past. No later
// version may be built on that past.
func (d *Draft) unchain(key events.Key) {
	if live := d.Get(key); live != nil && live.Chain != nil {
		d.put(key, live.Unchained())
	}
}

func isGap(record *kinds.Record) bool { return record != nil && record.JSON == nil }

// unclosedGap describes a snapshot that has a gap although it holds the whole log.
func (s *Snapshot) unclosedGap() (err error) {
	s.objects.Scan(func(record *kinds.Record) bool {
		if isGap(record) {
			err = fmt.Errorf("the body of event %d is gone, although it is a live version, which no erasure covers", record.Position)
		}

		return err == nil
	})

	return err
}

// lastErased returns the position of the last change in memory that a new one shows to hold an erased version, or
// zero. Cursors read the changes up to there from the log, which says what has become of them.
func (r *recent) lastErased(latest Change) events.Position {
	if isGap(latest.Record) || isGap(latest.Previous) {
		return latest.Record.Position
	}

	if latest.erasure == nil {
		return 0
	}

	for _, change := range slices.Backward(r.changes) {
		if change.Record.Key == latest.erasure.Key {
			return change.Record.Position
		}
	}

	return 0
}
