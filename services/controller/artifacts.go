package controller

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/decklog/decklog/projections/state"
)

// sweepInterval bounds the life of an artifact whose upload crossed the deletion of its object.
const sweepInterval = 10 * time.Minute

// considerArtifacts queues the removal of what was uploaded for an object that has gone. Nothing can reach it any
// more, so being late costs only space.
func (c *controller) considerArtifacts(change state.Change) {
	if change.Removed && c.Store.Registry().HasArtifacts(change.Record.Key.Resource) {
		c.gone.Add(change.Record.UID)
	}
}

func (c *controller) removeArtifacts(ctx context.Context) {
	for uid, stopped := c.gone.Get(); !stopped; uid, stopped = c.gone.Get() {
		reportRemoval(ctx, c.Artifacts.Remove(ctx, []string{uid}))
		c.gone.Done(uid)
	}
}

// keepSweeping removes the artifacts whose objects no controller saw go, until ctx ends.
func (c *controller) keepSweeping(ctx context.Context) {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) { reportRemoval(ctx, c.sweep(ctx)) }, sweepInterval)
}

func (c *controller) sweep(ctx context.Context) error {
	for after := ""; ; {
		owners, err := c.Artifacts.Owners(ctx, after)
		if err != nil {
			return err
		}

		if len(owners) == 0 {
			return c.Artifacts.RemoveAbandoned(ctx)
		}

		// Each of them existed before its artifact did, so one that a later state lacks has gone for good.
		snapshot, err := c.Store.Latest(ctx)
		if err != nil {
			return err
		}

		var gone []string

		for _, owner := range owners {
			if record := snapshot.Get(owner.Key); record == nil || record.UID != owner.UID {
				gone = append(gone, owner.UID)
			}
		}

		if err := c.Artifacts.Remove(ctx, gone); err != nil {
			return err
		}

		after = owners[len(owners)-1].UID
	}
}

func reportRemoval(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "cannot remove the artifacts of deleted objects; the next sweep will", "error", err)
	}
}
