package syncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	// cleanup is the detail of a hook finalizer's twin. While the first is held, only the hooks themselves show that they have
	// run. Its removal puts that in the log, and then the twin can delete them.
	cleanup = "cleanup"
	// hookRetry is the least time between two runs of a delete hook that fails.
	hookRetry = time.Minute
)

var deleteHooks = map[string]manifest.Hook{
	argocd.PreDeleteFinalizer: manifest.PreDelete, argocd.PostDeleteFinalizer: manifest.PostDelete,
}

// Finalizers returns those that an application's delete hooks call for, in the order of their work.
func Finalizers(resources []compare.Resource) (finalizers []string) {
	for _, finalizer := range []string{argocd.PreDeleteFinalizer, argocd.PostDeleteFinalizer} {
		if slices.ContainsFunc(resources, func(resource compare.Resource) bool {
			return resource.Hook && slices.Contains(manifest.Hooks(resource.Desired), deleteHooks[finalizer])
		}) {
			finalizers = append(finalizers, finalizer, finalizer+"/"+cleanup)
		}
	}

	return finalizers
}

// Delete does the next step of the work that a finalizer stands for, and reports whether nothing is left of it. A hook
// finalizer must be gone before its twin is given.
func Delete(ctx context.Context, job *Job, finalizer string) (finished bool, err error) {
	s := newStep(job, nil)

	name, detail, _ := strings.Cut(finalizer, "/")
	if name == argocd.ResourcesFinalizer {
		return s.cascade(ctx, detail)
	} else if !argocd.IsHookFinalizer(name) {
		return false, fmt.Errorf("the finalizer %q is not the agent's", finalizer)
	}

	hooks, err := s.hookTasks(deleteHooks[name])
	if err != nil {
		return false, err
	}

	sortTasks(hooks)

	if s.adoptRenamed(hooks); detail == cleanup {
		return s.retireDeleteHooks(ctx, hooks)
	}

	return s.runDeleteHooks(ctx, hooks)
}

// cascade deletes the highest wave that is left. It is finished only when it is shown nothing more.
func (s *step) cascade(ctx context.Context, policy string) (finished bool, err error) {
	doomed := s.doomed()
	if len(doomed) == 0 {
		return true, nil
	}

	if slices.ContainsFunc(doomed, func(t *task) bool { return s.option("Delete", t.live) == "confirm" }) &&
		!s.isApprovedSince(s.Application.Metadata.DeletionTimestamp) {
		return false, nil
	}

	sortTasks(doomed)
	wave, _ := split(doomed, func(t *task) bool { return t.turn == doomed[len(doomed)-1].turn })

	return false, errorOf(each(wave, func(t *task) (message.ResourceResult, error) {
		return message.ResourceResult{}, s.remove(ctx, t.live, propagation(policy))
	}))
}

// doomed returns what a cascade deletes. A namespace is spared with anything in it that is, or is another's.
func (s *step) doomed() (doomed []*task) {
	sheltering := map[string]bool{}

	for _, resource := range s.Resources {
		switch live := resource.Live; {
		case s.owns(live) && !s.isKept(resource.Key, live):
			doomed = append(doomed, &task{turn: turn{manifest.Sync, manifest.Wave(live)}, key: resource.Key, live: live})
		case s.owns(live), s.rivalFor(live) != "":
			sheltering[resource.Key.Namespace] = true
		}
	}

	return slices.DeleteFunc(doomed, func(t *task) bool {
		return t.key.GroupKind == manifest.Namespace && sheltering[t.key.Name] || s.housesOthers(t.key)
	})
}

func (s *step) isKept(key manifest.Key, live *manifest.Object) bool {
	isItself := key.GroupKind == manifest.Application && live.GetUID() == s.Application.Metadata.UID

	return isItself || key.GroupKind == manifest.Definition || s.Permits(key) != nil ||
		s.option("Delete", live) == "false" || manifest.Annotation(live, "helm.sh/resource-policy") == "keep"
}

// runDeleteHooks goes through the waves from the start each time, adopting what has run, up to one that has not ended.
func (s *step) runDeleteHooks(ctx context.Context, hooks []*task) (finished bool, err error) {
	for len(hooks) > 0 {
		wave, later := split(hooks, func(t *task) bool { return t.turn == hooks[0].turn })

		if awaited := s.makeWay(ctx, wave); awaited != "" {
			return false, nil
		}

		if s.run(ctx, wave); s.hasFailed() {
			return false, errors.Join(fmt.Errorf("%s hooks failed: %w", wave[0].phase, errorOf(s.list)), s.clearFailed(ctx, wave))
		}

		if waitingFor(s.list) != "" {
			return false, nil
		}

		hooks = later
	}

	return true, nil
}

// clearFailed deletes the hooks that have failed and are old enough, so that a later step runs them again.
func (s *step) clearFailed(ctx context.Context, wave []*task) (err error) {
	for _, t := range wave {
		if result := s.find(t); result != nil && isFailure(*result) && s.isMarked(t.live, t.hookType()) &&
			(t.live.GetDeletionTimestamp() != nil || time.Since(t.live.GetCreationTimestamp().Time) >= hookRetry) {
			err = errors.Join(err, s.removeHook(ctx, t.live))
		}
	}

	return err
}

// retireDeleteHooks acts on the delete policies of hooks that have all succeeded.
func (s *step) retireDeleteHooks(ctx context.Context, hooks []*task) (finished bool, err error) {
	hooks, _ = split(hooks, func(t *task) bool { return s.Permits(t.key) == nil })

	err = errorOf(each(hooks, func(t *task) (none message.ResourceResult, err error) {
		if err := s.reread(ctx, t); err != nil || !s.isMarked(t.live, t.hookType()) {
			return none, err
		}

		if err := s.retire(ctx, t.live, true, false); err != nil {
			return none, err
		}

		return none, s.reread(ctx, t)
	}))

	return err == nil && !slices.ContainsFunc(hooks, func(t *task) bool {
		return s.isMarked(t.live, t.hookType()) && t.live.GetDeletionTimestamp() != nil
	}), err
}

func errorOf(outcomes []message.ResourceResult) error {
	if failed, _ := split(outcomes, isFailure); len(failed) > 0 {
		return errors.New(reasonsOf(failed))
	}

	return nil
}
