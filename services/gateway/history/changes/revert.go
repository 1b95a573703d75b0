package changes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/refuse"
)

// envelopesPerRead is enough for nearly every command.
const envelopesPerRead = 64

// revert undoes the command that wrote the event at a position.
func (u *undoing) revert(ctx context.Context) error {
	number, err := strconv.ParseUint(u.query.Get("position"), 10, 63)
	if err != nil || number == 0 {
		return badRequest("revert needs position: that of an event, as the log shows it")
	}

	position := events.Position(number)
	if position > u.Snapshot.Position {
		return badRequest("position %d is yet to come: the log ends at %d", position, u.Snapshot.Position)
	}

	if u.restoration.At, err = u.Store.LastWholeCommand(ctx, position-1); err != nil {
		return err
	}

	written, err := u.commandAfter(ctx, u.restoration.At)
	if err != nil {
		return err
	}

	if !slices.ContainsFunc(written, func(event events.Event) bool { return event.Position == position }) {
		return badRequest("there is no event at position %d", position)
	}

	written = slices.DeleteFunc(written, func(event events.Event) bool {
		return event.Position != position && u.Store.Registry().IsIncidental(event.Resource)
	})

	if err := u.admitRevert(position, written); err != nil {
		return err
	}

	u.restoration.Reverts = true

	err = u.eachPair(ctx, endsOf(written), nil, func(before, last *events.Event) error {
		// To the engine, no body means no object.
		if err := cmp.Or(before.Intact(), last.Intact()); err != nil {
			return err
		}

		if last.Resource == namespaces && before != nil && last.Type != events.Restored && u.Snapshot.Get(last.Key) == nil {
			u.warnf("other commands deleted what %s held; restoring namespace/%[1]s brings that back too", last.Name)
		}

		return u.add(engine.Earlier{Key: last.Key, Before: bodyLeftBy(before), After: bodyLeftBy(last)})
	})
	if err != nil {
		return err
	}

	return u.carryOut(ctx, fmt.Sprintf("revert position %d", position))
}

// commandAfter returns the envelopes of the command that follows the end of another.
func (u *undoing) commandAfter(ctx context.Context, after events.Position) (written []events.Event, err error) {
	for {
		page, err := u.record.Envelopes(ctx, after, envelopesPerRead)
		if err != nil || len(page) == 0 {
			return written, err
		}

		if last := slices.IndexFunc(page, func(event events.Event) bool { return event.Last }); last >= 0 {
			return append(written, page[:last+1]...), nil
		}

		written, after = append(written, page...), page[len(page)-1].Position
	}
}

// admitRevert takes the history of every object that a command wrote. Anyone can name any position, so the refusal
// is the same whatever is there.
func (u *undoing) admitRevert(position events.Position, written []events.Event) error {
	u.guard = &guard{call: u.Call}

	var hidden string

	for _, event := range written {
		kind, err := kindOf(u.Call, event.Resource)
		if err != nil {
			return err
		}

		floor, err := u.HistoryFloor(readOf(kind, event.Key))
		if unlessForbidden(err) != nil {
			return err
		}

		if err != nil || u.restoration.At < floor {
			return refuse.Forbiddenf("User %q cannot revert position %d: that takes the verbs get and %s on all that its command "+
				"wrote, held since before it", u.Subject().Name, position, kinds.HistoryVerb)
		}

		if kind.Hidden || event.Resource == events.Erasures || event.Resource == events.Recoveries {
			hidden = event.Resource
		}
	}

	switch hidden {
	case "":
		return nil
	case events.Erasures:
		return badRequest("position %d is an erasure, which cannot be undone", position)
	case events.Recoveries:
		return badRequest("position %d is a recovery from backup, which cannot be undone", position)
	default:
		return engine.NotRestorable(hidden)
	}
}

// endsOf returns each object that a command wrote, with its versions on either side of the command.
func endsOf(written []events.Event) (pairs []log.Ends) {
	index := map[events.Key]int{}

	for _, event := range written {
		if _, seen := index[event.Key]; !seen {
			index[event.Key], pairs = len(pairs), append(pairs, log.Ends{Resource: event.Resource, Before: event.Previous})
		}

		pairs[index[event.Key]].Last = event.Position
	}

	return pairs
}

func bodyLeftBy(event *events.Event) []byte {
	if event == nil || event.Type == events.Deleted {
		return nil
	}

	return event.Body
}
