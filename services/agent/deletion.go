package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/services/agent/syncer"
)

// deletionPoll is behind the cluster's watches, which announce most of what a deletion waits for.
const deletionPoll = 5 * time.Second

// finalize works off the agent's finalizers of an application that is being deleted, one at a time.
func (t *turn) finalize(ctx context.Context) (time.Duration, error) {
	own := slices.DeleteFunc(slices.Clone(t.application.Metadata.Finalizers),
		func(name string) bool { return !argocd.IsAgentFinalizer(name) })
	if len(own) == 0 {
		return 0, nil
	}

	// By name, the finalizer that runs hooks comes before the one that cleans up after them.
	next := slices.MinFunc(own, func(a, b string) int {
		return cmp.Or(cmp.Compare(argocd.FinalizerRank(a), argocd.FinalizerRank(b)), cmp.Compare(a, b))
	})
	seen := t.observe(ctx)

	done, err := seen.clear(ctx, next)

	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case done:
		return atOnce, t.report(ctx, &argocd.Report{Release: []string{next}})
	case err != nil:
		seen.note(deletionError, err.Error()+"; a delete with cascade=false leaves the resources as they are")
	}

	return deletionPoll, t.report(ctx, seen.into(&argocd.Report{}))
}

// clear does the next step for a finalizer. Hooks need the source, but what was deployed can be deleted without it.
func (o *observation) clear(ctx context.Context, finalizer string) (done bool, err error) {
	if o.project == nil || o.failure != nil && argocd.IsHookFinalizer(finalizer) {
		return false, o.failure
	}

	job, err := o.job(o.record.UID)
	if err != nil {
		return false, err
	}

	if job.Resources = o.resources; o.failure != nil {
		if job.Resources, err = o.compare(ctx, nil); err != nil {
			return false, err
		}
	}

	return syncer.Delete(ctx, job, finalizer)
}
