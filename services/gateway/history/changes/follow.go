package changes

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var errStopping = apierrors.NewServiceUnavailable("the gateway is stopping")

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

	return l.renew(out, cursor, permit)
}

// await returns once there may be something to send or to check, or with the reason to end.
func (l *logger) await(ctx context.Context, cursor *state.Cursor, permit *pipeline.Permit) error {
	// This can last for hours, and must not keep an old state alive.
	l.Snapshot = nil
	l.Rest()

	behind := make(chan struct{})
	if l.trail.After < l.trail.Through {
		close(behind)
	}

	for {
		select {
		case <-behind:
			return nil
		case <-permit.InDoubt():
			return nil
		case <-cursor.Ready():
			if changes, err := cursor.Next(ctx); err != nil || slices.ContainsFunc(changes, l.concerns) {
				return err
			}
		case <-permit.Expired():
			return rbac.ErrUnauthenticated
		case <-l.stopping:
			return errStopping
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *logger) concerns(change state.Change) bool {
	return l.key.Name == "" || change.Record.Key == l.key
}

// renew extends the trail to the present, under the present's policy. The floors are worked out afresh: a client
// that reads slowly could otherwise lose a project and gain a later one of its name, and be sent what lay between.
func (l *logger) renew(out reply, cursor *state.Cursor, permit *pipeline.Permit) error {
	if err := permit.Renew(); err != nil {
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
		l.Audit("ended a watch", "reason", "the right to read history was revoked")

		return err
	}

	l.guard, l.trail.Through = renewed, l.Snapshot.Position

	return out.warn(renewed.omissions(max(l.trail.After, warned)))
}
