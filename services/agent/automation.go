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
	"github.com/decklog/decklog/services/agent/syncer"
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

	next := &message.Operation{
		Sync: sync, InitiatedBy: message.Initiator{Automated: true}, Info: seen.terms(),
		Retry: *cmp.Or(policy.Retry, &message.Retry{Limit: automatedRetries}),
	}
	drifted, last := driftOf(seen, sync), lastTry(&application.Status)

	switch {
	case len(drifted) == 0:
		return automation{}
	case wouldEmpty(spec, seen.resources, sync.Prune):
		return automation{refusal: fmt.Sprintf("Skipping sync attempt to %s: %s", revisionsOf(sync), emptyRender)}
	case !repeats(next, last):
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

	return automation{operation: next}
}

// The entries of an automated operation's info that say under what terms it was ordered.
const destinationInfo, projectInfo = "decklog.io/destination", "decklog.io/project"

func (p *placement) terms() []message.NamedValue {
	return []message.NamedValue{
		{Name: destinationInfo, Value: strings.TrimSpace(p.registered.Server + " " + p.application.Spec.Destination.Namespace)},
		{Name: projectInfo, Value: fmt.Sprintf("%s, generation %d", p.project.Metadata.Name, p.project.Metadata.Generation)},
	}
}

// driftOf returns the resources that a sync would change.
func driftOf(seen *observation, sync *message.SyncOperation) (drifted []message.SyncResource) {
	job := &syncer.Job{
		Application: seen.application, Operation: sync, Cluster: seen.cluster, Tracker: seen.tracker, Resources: seen.resources,
	}

	for _, key := range syncer.Drift(job) {
		drifted = append(drifted,
			message.SyncResource{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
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

	ordinary := slices.DeleteFunc(slices.Clone(resources), isHook)

	return len(ordinary) > 0 &&
		!slices.ContainsFunc(ordinary, func(resource compare.Resource) bool { return resource.Desired != nil })
}

// lastTry returns the last sync that counts as a try at the whole application, or nil. A person's does not if it was a dry
// run, was of a part, or ended before it reached the cluster. What came before that is known only from the history.
func lastTry(status *message.ApplicationStatus) *message.OperationState {
	if last := status.OperationState; last != nil && last.SyncResult != nil && last.Operation.Sync != nil {
		ordered, reached := last.Operation.Sync, last.Phase != argocd.PhaseError || len(last.SyncResult.Resources) > 0
		if last.Operation.InitiatedBy.Automated || !ordered.DryRun && len(ordered.Resources) == 0 && reached {
			return last
		}
	}

	if len(status.History) == 0 {
		return nil
	}

	past := status.History[len(status.History)-1]

	return &message.OperationState{
		Operation: message.Operation{Sync: &message.SyncOperation{}}, Phase: argocd.PhaseSucceeded, FinishedAt: &past.DeployedAt,
		SyncResult: &message.SyncResult{
			Revision: past.Revision, Revisions: past.Revisions, Source: past.Source, Sources: past.Sources,
		},
	}
}

// repeats reports whether an operation would take the same commits of the same sources to the same place as the last try.
// If an automated one failed, other options or a change to the project make it another too.
func repeats(next *message.Operation, last *message.OperationState) bool {
	if last == nil {
		return false
	}

	sync, result := next.Sync, last.SyncResult
	failed := last.Phase != argocd.PhaseSucceeded && last.Operation.InitiatedBy.Automated

	isOutdated := func(note message.NamedValue) bool {
		return (note.Name == destinationInfo || note.Name == projectInfo && failed) && !slices.Contains(next.Info, note)
	}

	return !slices.ContainsFunc(last.Operation.Info, isOutdated) &&
		(!failed || slices.Equal(last.Operation.Sync.SyncOptions, sync.SyncOptions)) &&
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
