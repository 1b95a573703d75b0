package state

import (
	"fmt"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// Change is an event as watchers see it.
type Change struct {
	// Record is the object as the event left it or, if it was removed, as it last stood.
	Record *kinds.Record
	// Previous is the object before the event, and nil if the event created it.
	Previous *kinds.Record
	Removed  bool
	Time     time.Time

	// erasure is what the event ordered to be erased, if anything.
	erasure *events.Erasure
}

// Live returns the object after the change, and nil if it was removed.
func (c Change) Live() *kinds.Record {
	if c.Removed {
		return nil
	}

	return c.Record
}

// Draft is a snapshot in the making, which nobody else can see yet.
type Draft struct {
	*Snapshot

	registry *kinds.Registry
	changes  []Change
	// forgotten is the position up to which changes have been dropped, if any have.
	forgotten events.Position
	// inherited is the revoked channel of the snapshot that the draft began from.
	inherited chan struct{}
}

// NewDraft starts from a snapshot. Only one draft of a snapshot may be started at a time.
func NewDraft(registry *kinds.Registry, from *Snapshot) *Draft {
	return &Draft{Snapshot: from.fork(), registry: registry, inherited: from.revoked}
}

// Append places new events after the draft's last, filling in Position, Previous, Time and Chain, and folds them.
func (d *Draft) Append(batch []events.Event, now time.Time) error {
	if now.Before(d.time) {
		now = d.time
	}

	for i := range batch {
		event := &batch[i]
		event.Position, event.Previous, event.Time, event.Chain = d.Position+1, 0, now, nil

		if event.Resource == events.Recoveries {
			event.Position = max(event.Position, events.JumpTarget(now))
		}

		if previous := d.Get(event.Key); previous != nil {
			event.Previous = previous.Position

			if log.MayChain(event, previous.UID, previous.Sealed) {
				event.Chain = previous.Chain.Extend(int64(previous.Position), previous.Body(), event.Body)
			}
		}

		if err := d.fold(event); err != nil {
			return err
		}
	}

	return nil
}

func (d *Draft) fold(event *events.Event) error {
	if event.Position <= d.Position {
		panic(fmt.Sprintf("event %d was folded after event %d", event.Position, d.Position))
	}

	record, err := recordOrGap(d.registry, event)
	if err != nil {
		return err
	}

	change := Change{Record: record, Removed: !leavesObject(event), Time: event.Time, erasure: events.ErasureOf(event)}
	change.Previous = d.put(event.Key, change.Live())

	if change.erasure != nil {
		d.unchain(change.erasure.Key)
	}

	if change.Previous != nil && rbac.CanRevoke(event.Resource) && d.revoked == d.inherited {
		d.revoked = make(chan struct{})
	}

	if change.Removed {
		d.registry.Forget(event.Key)
	}

	d.changes = append(d.changes, change)
	d.Mark, d.time = log.Mark{Position: event.Position, Command: event.Command}, event.Time

	return nil
}

// leavesObject is the whole rule of the fold, in memory and in Postgres: a key holds the body of its latest
// event, unless that was a delete.
func leavesObject(event *events.Event) bool { return event.Type != events.Deleted }
