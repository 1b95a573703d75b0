package agent

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
)

// Argo CD's defaults.
const (
	automatedRetries = 5

	retryFirst, retryFactor, retryCap = 5 * time.Second, 2, 3 * time.Minute
	healFirst, healFactor, healCap    = 2 * time.Second, 3, 5 * time.Minute
	// healCooldown is how long a heal must have held for the next drift to count as a new one.
	healCooldown = healCap + 30*time.Second
)

// automation is what an application's policy calls for: at most one of an operation, a wait and a refusal.
type automation struct {
	operation *message.Operation
	wait      time.Duration
	refusal   string
}

// automate syncs once to each revision of each source. After that it heals drift if asked to, but never repeats a failure.
func automate(application *message.Application, seen *observation, now time.Time) automation {
	spec, status := &application.Spec, &seen.status
	if !argocd.IsAutomated(spec) || status.Sync.Status != outOfSync {
		return automation{}
	}

	policy := spec.SyncPolicy
	sync := &message.SyncOperation{Prune: isSet(policy.Automated.Prune), SyncOptions: policy.SyncOptions}
	sync.Revision, sync.Revisions = status.Sync.Revision, status.Sync.Revisions

	if sync.Sources = status.Sync.ComparedTo.Sources; sync.Sources == nil {
		sync.Source = &status.Sync.ComparedTo.Source
	}

	drifted := driftOf(seen.resources, sync.Prune)
	last := application.Status.OperationState

	switch {
	case len(drifted) == 0:
		return automation{}
	case wouldEmpty(spec, seen.resources, sync.Prune):
		return automation{refusal: fmt.Sprintf("Skipping sync attempt to %s: %s", revisionsOf(sync), emptyRender)}
	case !wasTried(last, sync):
	case last.Phase != argocd.PhaseSucceeded:
		return automation{refusal: fmt.Sprintf("Failed last sync attempt to %s: %s", revisionsOf(sync), last.Message)}
	case !isSet(policy.Automated.SelfHeal):
		return automation{}
	default:
		heals, wait := nextHeal(last, now)
		if wait > 0 {
			return automation{wait: wait}
		}

		sync.Resources, sync.AutoHealAttemptsCount = drifted, heals+1
	}

	return automation{operation: &message.Operation{
		Sync: sync, InitiatedBy: message.Initiator{Automated: true},
		Retry: *cmp.Or(policy.Retry, &message.Retry{Limit: automatedRetries}),
	}}
}

// driftOf returns the resources that a sync would change.
func driftOf(resources []compare.Resource, prunes bool) (drifted []message.SyncResource) {
	for _, resource := range resources {
		if key := resource.Key; !resource.InSync() && (resource.Desired != nil || prunes) {
			drifted = append(drifted,
				message.SyncResource{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
		}
	}

	return drifted
}

const emptyRender = "the source renders no resources, so pruning would delete them all; " +
	"set spec.syncPolicy.automated.allowEmpty if that is meant"

// wouldEmpty holds for a person's sync too: a wrong path is far more likely than a wish to delete everything.
func wouldEmpty(spec *message.ApplicationSpec, resources []compare.Resource, prunes bool) bool {
	if policy := spec.SyncPolicy; !prunes || policy != nil && policy.Automated != nil && isSet(policy.Automated.AllowEmpty) {
		return false
	}

	ordinary := slices.DeleteFunc(slices.Clone(resources), func(resource compare.Resource) bool { return resource.Hook })

	return len(ordinary) > 0 &&
		!slices.ContainsFunc(ordinary, func(resource compare.Resource) bool { return resource.Desired != nil })
}

// wasTried reports whether the last operation was to the same commits of the same sources. A person's sync does not
// count if it was a dry run, was of a part, or ended before it reached the cluster.
func wasTried(last *message.OperationState, sync *message.SyncOperation) bool {
	if last == nil || last.SyncResult == nil || last.Operation.Sync == nil {
		return false
	}

	ordered, result := last.Operation.Sync, last.SyncResult

	wasWhole := !ordered.DryRun && len(ordered.Resources) == 0 && (last.Phase != argocd.PhaseError || len(result.Resources) > 0)

	return (wasWhole || last.Operation.InitiatedBy.Automated) &&
		result.Revision == sync.Revision && slices.Equal(result.Revisions, sync.Revisions) &&
		equality.Semantic.DeepEqual(result.Sources, sync.Sources) &&
		(sync.Source == nil || equality.Semantic.DeepEqual(result.Source, *sync.Source))
}

// nextHeal returns how many heals have followed one another, and how long the next must wait, so that the agent does not
// fight another controller at full speed.
func nextHeal(last *message.OperationState, now time.Time) (heals int64, wait time.Duration) {
	since := now.Sub(last.FinishedAt.Time)
	if heals = last.Operation.Sync.AutoHealAttemptsCount; heals == 0 || since > healCooldown {
		return 0, 0
	}

	return heals, grown(healFirst, healFactor, healCap, heals-1) - since
}

// retryDelay returns the wait before another try, or false if the operation has had all its tries.
func retryDelay(state *message.OperationState) (time.Duration, bool) {
	retry := state.Operation.Retry
	backoff := cmp.Or(retry.Backoff, &message.Backoff{})
	delay := grown(durationOr(backoff.Duration, retryFirst), *cmp.Or(backoff.Factor, new(int64(retryFactor))),
		durationOr(backoff.MaxDuration, retryCap), state.RetryCount)

	// Each try is an event, and there may be no end to them.
	return max(delay, time.Second), retry.Limit < 0 || state.RetryCount < retry.Limit
}

func grown(first time.Duration, factor int64, limit time.Duration, times int64) time.Duration {
	return time.Duration(min(float64(first)*math.Pow(float64(max(factor, 1)), float64(times)), float64(limit)))
}

// durationOr takes a bare number for seconds.
func durationOr(text string, fallback time.Duration) time.Duration {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}

	if duration, err := time.ParseDuration(text); err == nil && duration > 0 {
		return duration
	}

	return fallback
}

func revisionsOf(sync *message.SyncOperation) string {
	return cmp.Or(strings.Join(sync.Revisions, ", "), sync.Revision)
}

func isSet(flag *bool) bool { return flag != nil && *flag }
