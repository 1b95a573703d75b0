package pipeline

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
)

// Event is what a watcher is to be told, in any dialect.
type Event struct {
	Type   watch.EventType
	Record *kinds.Record
}

// Next has deliver send a cursor's next changes, if the permit still holds. A revocation is known by the time any later
// change is, so nothing that follows one is delivered.
func (p *Permit) Next(ctx context.Context, cursor *state.Cursor, deliver func([]state.Change) error) error {
	// Recent changes are shared by all watches, but each has its own copy of those that it reads from the log.
	if cursor.Behind() {
		defer p.call.Rest()

		if err := p.call.AwaitRoom(ctx); err != nil {
			return err
		}
	}

	changes, err := cursor.Next(ctx)
	if err == nil {
		err = p.Renew(ctx)
	}

	if err != nil {
		return err
	}

	return deliver(changes)
}

// AppendEvent adds what the watcher of a selection is to see of an object that went from before to after at a position.
// Either is nil if there was no object.
func AppendEvent(told []Event, selects func(*kinds.Record) bool, before, after *kinds.Record, at events.Position) []Event {
	switch was, is := before != nil && selects(before), after != nil && selects(after); {
	case was && is:
		return append(told, Event{watch.Modified, after.At(at)})
	case is:
		return append(told, Event{watch.Added, after.At(at)})
	case was:
		// What the object has become may be none of this watcher's business.
		return append(told, Event{watch.Deleted, before.At(at)})
	default:
		return told
	}
}
