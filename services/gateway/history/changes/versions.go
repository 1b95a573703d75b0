package changes

import (
	"cmp"
	"context"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Blamed is a version of an object, with who set each of its fields.
type Blamed struct {
	Lines  []history.Line
	Fields []history.Attribution
	// Unfinished means that going further back would attribute more fields.
	Unfinished bool
}

// Blame is for an inquiry about one object, as that stood at a position. It goes back by so many versions at most.
func (i *Inquiry) Blame(ctx context.Context, at events.Position, steps int) (*Blamed, error) {
	trail := i.log.trail
	trail.After, trail.Through = 0, at

	blame, latest, err := i.log.trace(ctx, trail, steps)
	if err != nil {
		return nil, err
	}

	floor, _ := i.log.guard.bounds()

	return &Blamed{i.log.filter.Lines(latest), blame.Fields, blame.Pending() != nil && blame.Pending().Position > floor}, nil
}

// Side is one of the two versions in a [Comparison].
type Side struct {
	// Position is zero if there was no object.
	Position events.Position
	// Stamp is nil if the event is not for the caller to see.
	Stamp *history.Stamp
	Lines []history.Line
}

// Comparison is two versions of an object, and how they differ.
type Comparison struct {
	history.Difference

	Before, After Side
}

// Compare is for an inquiry about one object, as that stood at two positions. They may be inside a command.
func (i *Inquiry) Compare(ctx context.Context, from, to events.Position) (*Comparison, error) {
	r := i.log.request

	if err := r.reach(ctx, min(from, to)); err != nil {
		return nil, err
	}

	var versions [2]*events.Event

	for side, at := range []events.Position{from, to} {
		position, err := r.record.StandingOne(ctx, r.key, min(at, r.Snapshot.Position))
		if err != nil {
			return nil, err
		}

		if position != 0 {
			found, err := r.record.At(ctx, position)
			if err != nil {
				return nil, err
			}

			versions[side] = &found[0]
		}
	}

	floor, _ := r.guard.bounds()

	return r.compare(versions[0], versions[1], floor), nil
}

// compare takes nil for no object.
func (r *request) compare(before, after *events.Event, floor events.Position) *Comparison {
	side := func(event *events.Event) (side Side) {
		if event == nil {
			return side
		}

		if side = (Side{Position: event.Position, Lines: r.filter.Lines(event)}); event.Position > floor {
			side.Stamp = new(history.Envelope(event).Stamp)
		}

		return side
	}

	comparison := &Comparison{Before: side(before), After: side(after)}
	comparison.Difference, _ = r.filter.Difference(before, cmp.Or(after, &events.Event{Key: r.key, Type: events.Deleted}))

	return comparison
}

// Occurrence is everything about one event.
type Occurrence struct {
	Entry      history.Entry
	Comparison *Comparison
	// End is the last position of its command, and so the first moment that holds it.
	End events.Position
}

// Event returns the event at a position. Anyone can name any, so the refusal is the same whatever is there.
func Event(ctx context.Context, call *pipeline.Call, record *log.Log, position events.Position) (*Occurrence, error) {
	missing := refuse.NotFoundf("there is no event at position %d whose history you may read", position)

	l := &logger{request: &request{
		Call: call, record: record.ForThePast(), guard: &guard{call: call},
		filter: history.Filter{Kinds: call.Store.Registry(), Status: true},
	}}

	found, err := l.record.Envelopes(ctx, position-1, 1)
	if err != nil || len(found) == 0 || found[0].Position != position || position > call.Snapshot.Position {
		return nil, cmp.Or(err, missing)
	}

	floor, err := l.guard.floorOf(found[0].Key)
	if err != nil || position <= floor {
		return nil, cmp.Or(err, missing)
	}

	occurrence := &Occurrence{}
	if occurrence.End, err = l.record.EndOfCommand(ctx, position); err != nil {
		return nil, err
	}

	return occurrence, l.eachPair(ctx, endsOf(found), nil, func(previous, event *events.Event) (err error) {
		occurrence.Entry, _ = l.filter.Entry(previous, event)
		occurrence.Comparison = l.compare(previous, event, floor)
		occurrence.Entry.Causes, err = l.chain(ctx, event.Cause)

		return err
	})
}
