package artifacts

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// pollInterval bounds how late a follower hears of an append while NATS is down.
const pollInterval = 2 * time.Second

// send passes an artifact from an offset on to write, for as long as the caller may read it.
func (r *request) send(
	ctx context.Context, found *artifact.Artifact, from int64, permit *pipeline.Permit, write func(artifact.Chunk) error,
) error {
	for chunk, err := range found.Read(ctx, from, found.Size) {
		if errors.Is(err, artifact.ErrNotFound) {
			return refuse.NotFoundf("the artifact was removed while it was being read")
		} else if err != nil {
			return err
		}

		if err := r.mayGoOn(ctx, permit); err != nil {
			return err
		}

		if err := write(chunk); err != nil {
			return err
		}
	}

	return nil
}

// mayGoOn returns the reason, if there is one, to send no more.
func (r *request) mayGoOn(ctx context.Context, permit *pipeline.Permit) error {
	select {
	case <-permit.Expired():
		return rbac.ErrUnauthenticated
	case <-r.stopping:
		return pipeline.ErrStopping
	default:
		return permit.Renew(ctx)
	}
}

// keepVigil watches a scope from the current state on. Close its cursor afterwards.
func (r *request) keepVigil(permit *pipeline.Permit, scope events.Scope, concerns func(state.Change) bool) pipeline.Vigil {
	snapshot := r.Store.Current()
	cursor := r.Store.Watch(snapshot, scope, snapshot.Position)

	return pipeline.Vigil{Permit: permit, Cursor: cursor, Concerns: concerns, Stopping: r.stopping}
}

// current returns an object as it now stands, or a 404 if it has gone, even if another has its name.
func (r *request) current(record *kinds.Record) (*kinds.Record, error) {
	if now := r.Store.Current().Get(record.Key); now != nil && now.UID == record.UID {
		return now, nil
	}

	return nil, refuse.NotFoundf("%s has been deleted", r.describe(record))
}

func (r *request) describe(record *kinds.Record) string {
	return fmt.Sprintf("%s %q", r.Store.Registry().Must(record.Key.Resource).Singular, record.Key.Name)
}
