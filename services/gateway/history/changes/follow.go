package changes

import (
	"context"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// follow sends the trail, and then extends it for as long as the caller may see it.
func (l *logger) follow(ctx context.Context, out reply) error {
	permit := l.Permit(readOf(l.guard.held[0], l.key))
	defer permit.Close()

	for {
		if err := l.keepUp(ctx, out, permit); err != nil {
			return err
		}
	}
}

// keepUp sends a page, if there is one, and extends the trail. The cursor only says when to look: entries come from
// the log, as all others do.
func (l *logger) keepUp(ctx context.Context, out reply, permit *pipeline.Permit) error {
	cursor := l.Store.Watch(l.Snapshot, l.trail.Scope, l.Snapshot.Position)
	defer cursor.Close()

	if l.trail.After < l.trail.Through {
		if err := l.AwaitRoom(ctx); err != nil {
			return err
		}

		if err := l.sendPage(ctx, out); err != nil {
			return err
		}
	}

	if err := out.deliver(); err != nil {
		return err
	}

	// A change whose body has been erased is an entry like any other.
	if err := l.await(ctx, cursor, permit); err != nil && events.AsErased(err) == nil {
		return err
	}

	return l.renew(ctx, out, cursor, permit)
}

// await returns once there may be something to send or to check, or with the reason to end.
func (l *logger) await(ctx context.Context, cursor *state.Cursor, permit *pipeline.Permit) error {
	// This can last for hours, and must not keep an old state alive.
	l.Snapshot = nil
	l.Rest()

	var behind <-chan time.Time
	if l.trail.After < l.trail.Through {
		behind = time.After(0)
	}

	// The permit may hold while the floors of the trail have moved, so any doubt is worth a look.
	vigil := pipeline.Vigil{Permit: permit, Cursor: cursor, Concerns: l.concerns, Stopping: l.stopping}

	return vigil.Await(ctx, permit.InDoubt(), behind)
}

func (l *logger) concerns(change state.Change) bool {
	return l.key.Name == "" || change.Record.Key == l.key
}

// renew extends the trail to the present, under the present's policy. The floors are worked out afresh: a client
// that reads slowly could otherwise lose a project and gain a later one of its name, and be sent what lay between.
func (l *logger) renew(ctx context.Context, out reply, cursor *state.Cursor, permit *pipeline.Permit) error {
	if err := permit.Renew(ctx); err != nil {
		return err
	}

	if err := l.MoveTo(l.Store.Current()); err != nil {
		return err
	}

	if err := cursor.Err(); err != nil {
		return err
	}

	_, warned := l.guard.bounds()

	renewed, err := l.guard.renewed()
	if err != nil {
		l.Audit(ctx, "ended a watch", "reason", "the right to read history was revoked")

		return err
	}

	l.guard, l.trail.Through = renewed, l.Snapshot.Position

	return WriteWarnings(out.Writer, renewed.omissions(max(l.trail.After, warned)))
}
