package agent

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
)

const (
	// atOnce asks for another turn, behind those that are waiting.
	atOnce = time.Nanosecond
	// turnTimeout frees the worker of a cluster that answers ever more slowly. The next turn goes on from the last report.
	turnTimeout = 30 * time.Minute
	// firstBackoff is the wait after a turn that failed. It doubles, up to the period of a refresh.
	firstBackoff = 2 * time.Second
)

// turn is one look at one application.
type turn struct {
	*subject
	*notes
}

// take returns how soon the application needs another turn.
func (s *shift) take(ctx context.Context, key events.Key, notes *notes) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()

	again, err := s.tryTurn(ctx, key, notes)

	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return settling
	case err != nil && ctx.Err() == nil:
		slog.WarnContext(ctx, "cannot attend to an application", "namespace", key.Namespace, "name", key.Name, "error", err)

		fallthrough
	case err != nil:
		return s.backOff(notes)
	default:
		return again
	}
}

func (s *shift) backOff(notes *notes) time.Duration {
	const doublings = 10

	notes.failures++

	return min(firstBackoff<<min(notes.failures-1, doublings), s.Refresh)
}

func (s *shift) tryTurn(ctx context.Context, key events.Key, notes *notes) (again time.Duration, err error) {
	// One application's manifests must not stop the others.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()

	if record := s.link.View().Get(key); record != nil && notes.isSettled(record.Position) {
		return 0, nil
	}

	notes.settled = settlement{begunAt: time.Now()}

	subject, err := s.subjectAt(key)
	if apierrors.IsNotFound(err) || ctx.Err() != nil {
		return forget, nil
	} else if err != nil {
		return 0, err
	}

	t := &turn{subject, notes}
	t.noteRequests()

	switch state := t.application.Status.OperationState; {
	case t.application.Operation != nil:
		return t.operate(ctx)
	case state != nil && state.FinishedAt == nil:
		return atOnce, t.report(ctx, &argocd.Report{State: finished(*state, argocd.PhaseFailed, "The operation was removed")})
	case t.record.Deleting:
		return t.finalize(ctx)
	default:
		return t.keepUp(ctx)
	}
}

// noteRequests has a source that has just been named, or that someone asks after, read as it is now.
func (t *turn) noteRequests() {
	depth, asked := t.application.Metadata.Annotations[argocd.RefreshAnnotation]
	t.hard = t.hard || depth == "hard"

	if asked || !equality.Semantic.DeepEqual(t.comparedTo(), t.application.Status.Sync.ComparedTo) {
		t.notBefore = later(t.notBefore, t.changedAt)
	}

	if t.application.Operation == nil {
		t.attempt, t.rendered, t.stepAt = "", nil, time.Time{}
	}
}

// keepUp compares an application that has nothing else to do, and begins a sync if its policy calls for one.
func (t *turn) keepUp(ctx context.Context) (time.Duration, error) {
	seen := t.observe(ctx)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}

	plan := automate(t.application, seen, time.Now())
	if plan.refusal != "" {
		seen.note(syncError, plan.refusal)
	}

	if plan.operation != nil && !argocd.WindowsAllow(seen.project, t.application, true, time.Time{}, time.Now()) {
		plan = automation{wait: windowPoll}
	}

	if plan.operation != nil {
		return t.advance(ctx, seen, &argocd.Report{State: begun(*plan.operation), Begins: true, Automates: t.record.Position})
	}

	if seen.failure == nil {
		t.failures = 0
	} else if plan.wait = t.backOff(t.notes); seen.project != nil {
		t.notBefore = time.Now()
	}

	return plan.wait, t.report(ctx, seen.into(&argocd.Report{}))
}

// conclude reports the end of a sync, with an observation that shows what the sync has done. Another turn follows at once,
// unless the application is in sync and nobody else has written to it.
func (t *turn) conclude(ctx context.Context, report *argocd.Report) (time.Duration, error) {
	t.settled.observedAt = time.Now()
	seen := t.observe(ctx)

	if err := t.report(ctx, seen.into(report)); err != nil || seen.status.Sync.Status != synced {
		return atOnce, err
	}

	stored := t.link.View().Get(t.record.Key)
	if stored == nil || !isUndisturbed(t.record, stored) {
		return atOnce, nil
	}

	t.settled.version, t.failures, t.attempt, t.rendered = stored.Position, 0, "", nil

	return 0, nil
}

// isUndisturbed reports whether an application has no operation, and is otherwise as it was in all that a turn goes by.
func isUndisturbed(before, after *kinds.Record) bool {
	differs := func(path string) bool {
		return gjson.GetBytes(before.JSON, path).Raw != gjson.GetBytes(after.JSON, path).Raw
	}

	// A report takes this away, so one that is there has been asked for since, even if it was there before too.
	if _, asked := after.Get("metadata.annotations").Map()[argocd.RefreshAnnotation]; asked {
		return false
	}

	return before.UID == after.UID && !after.Deleting && !gjson.GetBytes(after.JSON, "operation").Exists() &&
		gjson.GetBytes(after.JSON, "status.sync.status").Str == synced &&
		!slices.ContainsFunc([]string{"spec", "metadata.annotations", "metadata.finalizers"}, differs)
}

// report leaves out what the gateway already has, and sends nothing if that is all. So an idle application makes no events.
func (t *turn) report(ctx context.Context, report *argocd.Report) error {
	stored := t.application.Status
	_, refreshing := t.application.Metadata.Annotations[argocd.RefreshAnnotation]
	report.UID, report.Refreshed = t.record.UID, refreshing && report.Observed != nil

	if !report.Begins && equality.Semantic.DeepEqual(report.State, stored.OperationState) {
		report.State = nil
	}

	if observed := report.Observed; observed != nil {
		keepTimes(observed, &stored)

		// The CLI takes a sync to be over only once there has been a comparison since.
		if report.State == nil && !refreshing && isSameObservation(*observed, stored) {
			report.Observed = nil
		} else {
			observed.ReconciledAt = now()
		}
	}

	if report.Observed == nil && report.State == nil && len(report.Hold)+len(report.Release) == 0 {
		return nil
	}

	switch err := t.link.Report(ctx, t.record.Key, report); {
	case apierrors.IsRequestEntityTooLargeError(err) && shorten(report):
		return t.report(ctx, report)
	case err != nil:
		return err
	}

	if report.State != nil {
		t.application.Status.OperationState = new(*report.State)
	}

	return nil
}

// shorten drops a list from a report that the application has no room for, and reports whether there was one. A sync cannot
// go on without its results, and would otherwise take the same step for ever.
func shorten(report *argocd.Report) bool {
	const noRoom = "the application has no room to list so many resources; divide them among several applications"

	switch observed, state := report.Observed, report.State; {
	case observed != nil && len(observed.Resources) > 0:
		observed.Resources = nil
		observed.Conditions = append(observed.Conditions, message.Condition{Type: oversizeWarning, Message: noRoom})
	case state != nil && len(resultsOf(state)) > 0:
		if state.SyncResult.Resources = nil; state.FinishedAt == nil {
			report.State = finished(*state, argocd.PhaseError, noRoom)
		}
	default:
		return false
	}

	return true
}

func isSameObservation(observed, stored message.ApplicationStatus) bool {
	observed.History, observed.OperationState = stored.History, stored.OperationState
	observed.ReconciledAt, observed.SourceHydrator = stored.ReconciledAt, stored.SourceHydrator

	hasComparedSince := stored.ReconciledAt != nil &&
		(stored.OperationState == nil || !stored.ReconciledAt.Before(stored.OperationState.FinishedAt))

	return hasComparedSince && equality.Semantic.DeepEqual(observed, stored)
}

// now is in whole seconds, as it will be stored.
func now() *metav1.Time { return new(metav1.Now().Rfc3339Copy()) }
