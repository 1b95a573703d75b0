package syncer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/health"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	// markAnnotation holds ATTEMPT/PHASE.
	markAnnotation = "decklog.io/hook-attempt"
	// hookFinalizer is Argo CD's. It keeps a hook that would delete itself until its end has been seen.
	hookFinalizer = "argocd.argoproj.io/hook-finalizer"
)

// hookTasks returns a task for each hook in each of some phases, in the order of the resources.
func (s *step) hookTasks(phases ...manifest.Hook) (tasks []*task, err error) {
	namesakes := map[string]int{}

	for _, resource := range s.Resources {
		hooks := manifest.Hooks(resource.Desired)

		for _, phase := range hooks {
			if !slices.Contains(phases, phase) || slices.Contains(hooks, manifest.Skip) {
				continue
			}

			object := resource.Desired.DeepCopy()

			if prefix := object.GetGenerateName(); object.GetName() == "" && prefix != "" {
				family := fmt.Sprint(resource.Key, prefix, phase)
				object.SetName(s.generatedName(prefix, phase, namesakes[family]))
				namesakes[family]++
			}

			if err := s.mark(object, phase); err != nil {
				return nil, fmt.Errorf("%s: %w", manifest.KeyOf(object), err)
			}

			key := manifest.KeyOf(object)
			tasks = append(tasks, &task{
				turn: turn{phase, manifest.Wave(object)}, key: key, desired: object, live: s.lives[key], hook: true,
			})
		}
	}

	return tasks, nil
}

// generatedName is the same whenever one attempt asks. It fits in a label, as the name of a Job must.
func (s *step) generatedName(prefix string, phase manifest.Hook, ordinal int) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %d", s.Tracker.Installation, s.instance, s.Attempt, prefix, ordinal))
	suffix := fmt.Sprintf("%s-%x", strings.ToLower(string(phase)), digest[:5])

	return prefix[:min(len(prefix), validation.DNS1123LabelMaxLength-len(suffix))] + suffix
}

func (s *step) mark(hook *manifest.Object, phase manifest.Hook) error {
	if err := s.Tracker.Track(hook, s.instance, s.Application.Spec.Destination.Namespace); err != nil {
		return err
	}

	// A Job, and an Argo Workflow.
	for _, field := range []string{"ttlSecondsAfterFinished", "ttlStrategy"} {
		if ttl, _, _ := unstructured.NestedFieldNoCopy(hook.Object, "spec", field); ttl != nil {
			hook.SetFinalizers(slices.Compact(append(hook.GetFinalizers(), hookFinalizer)))
		}
	}

	return unstructured.SetNestedField(hook.Object, s.Attempt+"/"+string(phase), "metadata", "annotations", markAnnotation)
}

// markedPhase returns the phase for which this attempt made an object, or nothing.
func (s *step) markedPhase(live *manifest.Object) string {
	if phase, is := strings.CutPrefix(manifest.Annotation(live, markAnnotation), s.Attempt+"/"); is && s.rivalFor(live) == "" {
		return phase
	}

	return ""
}

func (s *step) isMarked(live *manifest.Object, phase string) bool {
	return s.markedPhase(live) == phase
}

// replacesOld spares the kinds whose deletion takes other objects along.
func (t *task) replacesOld() bool {
	return t.provides() == prerequisite{} && manifest.HasDeletePolicy(t.desired, manifest.BeforeHookCreation)
}

// clearOldHooks looks at what is in the place of each hook, and deletes what an earlier run left there. It asks the server,
// since to miss a hook in the cache would be to run it twice.
func (s *step) clearOldHooks(ctx context.Context, hooks []*task) (failed, leaving []message.ResourceResult) {
	outcomes := each(hooks, func(t *task) (result message.ResourceResult, err error) {
		if err = s.Permits(t.key); err == nil {
			err = s.reread(ctx, t)
		}

		if err != nil || t.live == nil || s.isMarked(t.live, t.hookType()) {
			return result, err
		}

		if err := s.checkUnshared(t); err != nil || !t.replacesOld() && t.live.GetDeletionTimestamp() == nil {
			return result, err
		}

		if err = s.remove(ctx, t.live, s.propagationFor(t.desired)); err == nil {
			err = s.reread(ctx, t)
		}

		if t.live != nil {
			result = t.result(pruned, argocd.PhaseRunning, "")
		}

		return result, err
	})

	failed, outcomes = split(outcomes, isFailure)
	leaving, _ = split(outcomes, isHook)

	return failed, leaving
}

func (s *step) reread(ctx context.Context, t *task) (err error) {
	t.live, err = s.Cluster.Get(ctx, t.key, t.desired.GroupVersionKind().Version)

	return err
}

// judgeHook puts how a hook is doing in its result. One that is being deleted may well have ended first.
func judgeHook(result *message.ResourceResult, live *manifest.Object) {
	doomed := live.GetDeletionTimestamp() != nil
	if doomed {
		live = live.DeepCopy()
		live.SetDeletionTimestamp(nil)
	}

	status := statusOf(live)

	switch {
	case status.Status == health.Healthy:
		result.HookPhase = argocd.PhaseSucceeded
	case status.Status == health.Degraded:
		result.HookPhase, result.Message = argocd.PhaseFailed, health.Degraded
	case doomed:
		result.HookPhase, result.Message = argocd.PhaseFailed, "deleted before it had finished"

		return
	default:
		// A hook that has no status yet may be Unknown. The message stays, or each change of it would be an event.
		return
	}

	result.Message = cmp.Or(status.Message, result.Message)
}

// adoptUnreported gives results to the hooks of a step whose report was lost.
func (s *step) adoptUnreported() {
	for _, resource := range s.Resources {
		if phase := s.markedPhase(resource.Live); phase != "" {
			t := &task{turn: turn{phase: manifest.Hook(phase)}, key: resource.Key, live: resource.Live, hook: true}
			if s.find(t) == nil {
				s.record(t.result(synced, argocd.PhaseRunning, t.key.Name+" created"))
			}
		}
	}
}

// eachHook tries to do something to each hook that the attempt has made and that is still there.
func (s *step) eachHook(ctx context.Context, do func(*message.ResourceResult, *manifest.Object) error) (ok bool) {
	ok = true

	for i := range s.list {
		result := &s.list[i]
		if !isHook(*result) || result.Status != synced {
			continue
		}

		live, err := s.liveOf(ctx, result)
		if live != nil {
			err = do(result, live)
		} else if result.HookPhase == argocd.PhaseRunning {
			result.HookPhase, result.Message = argocd.PhaseFailed, "Terminated"
		}

		if err != nil {
			ok, result.HookPhase, result.Message = false, argocd.PhaseError, "failed to delete resource: "+err.Error()
		}
	}

	return ok
}

func (s *step) stopHooks(ctx context.Context) (ok bool) {
	return s.eachHook(ctx, func(result *message.ResourceResult, live *manifest.Object) error {
		if result.HookPhase == argocd.PhaseRunning {
			judgeHook(result, live)
		}

		if result.HookPhase != argocd.PhaseRunning {
			return nil
		}

		result.HookPhase, result.Message = argocd.PhaseFailed, "Terminated"

		return s.removeHook(ctx, live)
	})
}

// sweep acts on the delete policies at the end of a sync, so that a hook may make something for later ones to use. It also
// lets go of the hooks of an attempt that never got to its end.
func (s *step) sweep(ctx context.Context, failed bool) (ok bool) {
	for _, resource := range s.Resources {
		if resource.Hook && s.owns(resource.Live) && slices.Contains(resource.Live.GetFinalizers(), hookFinalizer) {
			_ = s.release(ctx, resource.Live) // the next sync tries again
		}
	}

	return s.eachHook(ctx, func(result *message.ResourceResult, live *manifest.Object) error {
		return s.retire(ctx, live, result.HookPhase == argocd.PhaseSucceeded, failed)
	})
}

func (s *step) retire(ctx context.Context, live *manifest.Object, hookSucceeded, syncFailed bool) error {
	if hookSucceeded && manifest.HasDeletePolicy(live, manifest.HookSucceeded) ||
		syncFailed && manifest.HasDeletePolicy(live, manifest.HookFailed) {
		return s.removeHook(ctx, live)
	}

	return s.release(ctx, live)
}

func (s *step) removeHook(ctx context.Context, live *manifest.Object) error {
	if manifest.KeyOf(live).GroupKind == manifest.Definition {
		return nil
	}

	return s.remove(ctx, live, s.propagationFor(live))
}
