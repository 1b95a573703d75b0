package syncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

// begin checks every task before anything is written, and then makes the namespace. It reports whether that ends the sync.
func (s *step) begin(ctx context.Context, tasks []*task) (progress Progress, ended bool) {
	fail := func(text string, outcomes ...message.ResourceResult) (Progress, bool) {
		s.record(outcomes...)

		return s.end(argocd.PhaseFailed, text+reasonsOf(outcomes)), true
	}

	namespace, err := s.namespaceTask(ctx, tasks)
	if err != nil {
		return s.end(argocd.PhaseFailed, "namespace auto creation failed: "+err.Error()), true
	} else if namespace != nil {
		tasks = append([]*task{namespace}, tasks...)
	}

	if shared := s.shared(tasks); len(shared) > 0 {
		return fail("Shared resource found: ", shared...)
	}

	providers := providersIn(tasks)
	if invalid := s.invalid(tasks, providers); len(invalid) > 0 {
		return fail(tasksInvalid+": ", invalid...)
	}

	rehearsed := s.rehearse(ctx, tasks, providers)
	if s.Operation.DryRun {
		s.record(rehearsed...)
	}

	if refused, _ := split(rehearsed, isFailure); len(refused) > 0 {
		return fail(applyFailed+" (dry run), reason: ", refused...)
	}

	if namespace != nil && !s.Operation.DryRun {
		_, text, err := s.apply(ctx, namespace, false)
		if err != nil {
			return fail("the namespace failed to apply, reason: ", namespace.refused(err))
		}

		s.record(namespace.result(synced, argocd.PhaseSucceeded, text))
	}

	return Progress{}, false
}

// shared always counts hooks, which are there to be deleted.
func (s *step) shared(tasks []*task) (shared []message.ResourceResult) {
	for _, t := range tasks {
		if err := s.checkUnshared(t); err != nil && (t.hook || s.isSet("FailOnSharedResource", t.desired)) {
			shared = append(shared, t.refused(err))
		}
	}

	return shared
}

func (s *step) checkUnshared(t *task) error {
	if rival := s.rivalFor(t.live); rival != "" {
		return fmt.Errorf("%s/%s is part of applications %s and %s", t.key.Kind, t.key.Name, s.instance, rival)
	}

	return nil
}

func (s *step) invalid(tasks []*task, providers map[prerequisite]*task) (invalid []message.ResourceResult) {
	for _, t := range tasks {
		err := s.Permits(t.key)

		switch {
		case err != nil, t.isPrune():
		case t.key.Name == "":
			err = fmt.Errorf("a %s has no metadata.name, and only a hook may go by generateName", t.key.Kind)
		case !s.isServed(t) && providers[prerequisite{kind: t.key.GroupKind}] == nil &&
			!s.isSet("SkipDryRunOnMissingResource", t.desired):
			err = fmt.Errorf("%s in %s: %w; is its CustomResourceDefinition installed?",
				t.key.Kind, t.desired.GetAPIVersion(), cluster.ErrUnknownKind)
		}

		if err != nil {
			invalid = append(invalid, t.refused(err))
		}
	}

	return invalid
}

func (s *step) isServed(t *task) bool {
	_, served := slices.BinarySearch(s.Cluster.APIVersions(), t.desired.GetAPIVersion()+"/"+t.key.Kind)

	return served
}

// rehearse returns the results of a dry run. To ask the server about every object would double the cost of a plain sync, so
// there it is asked only about those that do not pass for sound here. A sync of several waves takes seconds anyway, and has
// more to lose.
func (s *step) rehearse(ctx context.Context, tasks []*task, providers map[prerequisite]*task) []message.ResourceResult {
	tasks = slices.DeleteFunc(slices.Clone(tasks), s.leavesOut)
	waves := map[turn]bool{}

	for _, t := range tasks {
		if t.key.GroupKind != manifest.Namespace {
			waves[t.turn] = true
		}
	}

	firstHook := slices.IndexFunc(tasks, func(t *task) bool { return t.hook })

	return each(tasks, func(t *task) (message.ResourceResult, error) {
		if t.isPrune() {
			return t.result(pruned, argocd.PhaseSucceeded, "pruned (dry run)"), nil
		}

		result := t.result(synced, argocd.PhaseSucceeded,
			fmt.Sprintf("%s/%s would be applied (dry run)", strings.ToLower(t.key.GroupKind.String()), t.key.Name))
		definition := providers[prerequisite{kind: t.key.GroupKind}]

		switch err := checkMetadata(t.desired); {
		case err != nil:
			return result, err
		case !s.isServed(t), definition != nil && !definition.inSync:
			return result, nil
		case !s.Operation.DryRun && (t.inSync || len(waves) <= 1 && fitsItsType(t.desired)):
			return result, nil
		}

		switch text, err := s.askServer(ctx, t); {
		case err == nil:
			result.Message = text
		case apierrors.IsNotFound(err) && providers[prerequisite{namespace: t.key.Namespace}] != nil:
		case s.Operation.DryRun:
			return result, err
		case firstHook >= 0 && tasks[firstHook].compare(t.turn) < 0 && mentions(err, "immutable", "Forbidden: updates to"):
			// Charts have hooks that delete an object which cannot be changed.
		case !mayPass(err):
			return result, err
		}

		return result, nil
	})
}

// askServer tries a hook that will replace an old one under another name.
func (s *step) askServer(ctx context.Context, t *task) (string, error) {
	trial := *t

	if t.hook && t.live != nil && t.replacesOld() {
		trial.desired, trial.live = t.desired.DeepCopy(), nil
		trial.desired.SetName(s.generatedName("trial-", t.phase, 0))
	}

	_, text, err := s.apply(ctx, &trial, true)
	if err != nil && trial.desired != t.desired {
		err = fmt.Errorf("%s, tried under another name: %w", t.key.Name, err)
	}

	return strings.Replace(text, "/"+trial.desired.GetName(), "/"+t.key.Name, 1), err
}

// mayPass tells a refusal that an earlier task may cure from one that is the manifest's own fault. Rights, quotas, webhooks,
// policies and ports all depend on what else the cluster holds.
func mayPass(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsConflict(err) ||
		errors.Is(err, cluster.ErrUnknownKind) ||
		mentions(err, "calling webhook", "admission webhook", "denied request", "already allocated")
}

// mentions is for the causes that servers give no reason code of their own.
func mentions(err error, causes ...string) bool {
	return slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(err.Error(), cause) })
}
