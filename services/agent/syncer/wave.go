package syncer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/health"
	"github.com/decklog/decklog/services/agent/manifest"
)

// maxWrites bounds the requests that one application has under way.
const maxWrites = 8

// each does something for all tasks side by side, and returns the results in their order.
func each(tasks []*task, do func(*task) (message.ResourceResult, error)) []message.ResourceResult {
	var (
		others   sync.WaitGroup
		taken    atomic.Int64
		outcomes = make([]message.ResourceResult, len(tasks))
	)

	work := func() {
		for i := int(taken.Add(1)) - 1; i < len(tasks); i = int(taken.Add(1)) - 1 {
			outcomes[i] = tasks[i].attempt(do)
		}
	}

	for range min(len(tasks), maxWrites) - 1 {
		others.Go(work)
	}

	work()
	others.Wait()

	return outcomes
}

func (t *task) attempt(do func(*task) (message.ResourceResult, error)) (result message.ResourceResult) {
	// Patching panics on some malformed objects, with a value that may quote them.
	defer func() {
		if recover() != nil {
			result = t.refused(fmt.Errorf("%s is malformed", t.key))
		}
	}()

	result, err := do(t)
	if err != nil {
		return t.refused(err)
	}

	return result
}

// makeWay returns what a wave must wait for before any of it is written, or nothing.
func (s *step) makeWay(ctx context.Context, wave []*task) string {
	var unconfirmed []message.ResourceResult

	for _, t := range wave {
		if t.isPrune() && s.option("Prune", t.live) == "confirm" {
			unconfirmed = append(unconfirmed, t.result("", "", ""))
		}
	}

	began := &cmp.Or(s.Application.Status.OperationState, &message.OperationState{}).StartedAt
	if len(unconfirmed) > 0 && !s.isApprovedSince(began) {
		return waiting("pruning confirmation of", unconfirmed)
	}

	hooks, _ := split(wave, func(t *task) bool { return t.hook })

	failed, leaving := s.clearOldHooks(ctx, hooks)
	if s.record(failed...); len(failed) > 0 {
		return ""
	}

	return waiting("deletion of hook", leaving)
}

// run prunes, and then applies one kind after another. A refusal does not stop the later kinds, which may cure it.
func (s *step) run(ctx context.Context, wave []*task) {
	prunes, applies := split(wave, (*task).isPrune)

	if !slices.ContainsFunc(s.of(wave), isFailure) {
		s.record(each(prunes, func(t *task) (message.ResourceResult, error) {
			return t.result(pruned, argocd.PhaseSucceeded, "pruned"), s.remove(ctx, t.live, s.propagationFor(t.live))
		})...)
	}

	if slices.ContainsFunc(s.of(wave), isFailure) {
		return
	}

	for len(applies) > 0 {
		end := slices.IndexFunc(applies, func(t *task) bool { return t.key.Kind != applies[0].key.Kind })
		if end < 0 {
			end = len(applies)
		}

		s.record(each(applies[:end], func(t *task) (message.ResourceResult, error) { return s.perform(ctx, t) })...)
		applies = applies[end:]
	}
}

func (s *step) perform(ctx context.Context, t *task) (message.ResourceResult, error) {
	var err error

	live, text := t.live, "unchanged"

	switch {
	case t.hook && s.isMarked(live, t.hookType()):
		text = t.key.Name + " created"
	case !s.leavesOut(t):
		if live, text, err = s.apply(ctx, t, false); err != nil {
			return message.ResourceResult{}, err
		}
	}

	result := t.result(synced, argocd.PhaseRunning, text)
	if t.hook {
		judgeHook(&result, live)
	}

	return result, nil
}

// apply and remove are the only ways to the cluster, so that nothing gets past the project.
func (s *step) apply(ctx context.Context, t *task, dryRun bool) (applied *manifest.Object, text string, err error) {
	if err := s.Permits(t.key); err != nil {
		return nil, "", err
	}

	desired := t.desired

	if t.live != nil && !t.hook && s.isSet("RespectIgnoreDifferences", desired) {
		if desired, err = compare.KeepIgnored(ctx, desired, t.live, s.Rules); err != nil {
			return nil, "", err
		}
	}

	options := s.applyOptions(t)
	options.DryRun = dryRun

	return s.Cluster.Apply(ctx, desired, t.live, options)
}

func (s *step) remove(ctx context.Context, live *manifest.Object, policy metav1.DeletionPropagation) error {
	if err := s.release(ctx, live); err != nil || live.GetDeletionTimestamp() != nil {
		return err
	}

	return s.Cluster.Delete(ctx, live, policy, s.As)
}

// release lets a hook go that something else deletes.
func (s *step) release(ctx context.Context, live *manifest.Object) error {
	if err := s.Permits(manifest.KeyOf(live)); err != nil {
		return err
	}

	return s.Cluster.Release(ctx, live, hookFinalizer, s.As)
}

// observe brings the running results up to date, and returns what is still awaited. Only hooks are, unless a wave follows.
func (s *step) observe(ctx context.Context, waveFollows bool) (awaited string, hookEnded bool, err error) {
	var unsettled []message.ResourceResult

	for i := range s.list {
		result := &s.list[i]

		live := s.lives[keyOf(result)]
		if waveFollows && result.Status == pruned && live != nil && live.GetDeletionTimestamp() != nil {
			unsettled = append(unsettled, *result)
		}

		if result.HookPhase != argocd.PhaseRunning || !waveFollows && !isHook(*result) {
			continue
		}

		if err := s.update(ctx, result); err != nil {
			return "", false, err
		}

		if result.HookPhase == argocd.PhaseRunning {
			unsettled = append(unsettled, *result)
		} else if isHook(*result) {
			hookEnded = true
		}
	}

	return waitingFor(unsettled), hookEnded, nil
}

func (s *step) update(ctx context.Context, result *message.ResourceResult) error {
	live, err := s.liveOf(ctx, result)

	switch {
	case err != nil:
		return err
	case live == nil:
		result.Status, result.HookPhase = syncFailed, argocd.PhaseError
		result.Message = "Resource " + nameOf(result) + " is missing, it might have been deleted"
	case isHook(*result):
		judgeHook(result, live)
	default:
		switch status := statusOf(live); status.Status {
		case health.Healthy:
			result.HookPhase, result.Message = argocd.PhaseSucceeded, cmp.Or(status.Message, result.Message)
		case health.Degraded:
			result.HookPhase, result.Message = argocd.PhaseFailed, cmp.Or(status.Message, health.Degraded)
		}
	}

	return nil
}

// liveOf returns the object that a result is about, or nil. Only the server is believed that there is none.
// Anyone who can write the application can write a result, so what the project does not permit counts as missing.
func (s *step) liveOf(ctx context.Context, result *message.ResourceResult) (*manifest.Object, error) {
	key := keyOf(result)
	if s.Permits(key) != nil {
		return nil, nil //nolint:nilnil,nilerr // it is missing
	}

	isIt := func(live *manifest.Object) bool {
		return live != nil && (!isHook(*result) || s.isMarked(live, result.HookType))
	}

	if isIt(s.lives[key]) {
		return s.lives[key], nil
	}

	live, err := s.Cluster.Get(ctx, key, result.Version)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	} else if !isIt(live) {
		live = nil
	}

	return live, nil
}

// statusOf takes a kind without a check to be healthy.
func statusOf(live *manifest.Object) *message.Health {
	return cmp.Or(health.Of(live), &message.Health{Status: health.Healthy})
}
