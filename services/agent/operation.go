package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/syncer"
)

// windowPoll is how often a sync that a window holds up looks at the clock. Schedules go by the minute.
const windowPoll = 20 * time.Second

func begun(operation message.Operation) *message.OperationState {
	return &message.OperationState{Operation: argocd.AsOrdered(operation), Phase: argocd.PhaseRunning, StartedAt: *now()}
}

func finished(state message.OperationState, phase, text string) *message.OperationState {
	state.Phase, state.Message, state.FinishedAt = phase, tidy(text), now()

	return &state
}

// operate takes the application's operation one step further.
func (t *turn) operate(ctx context.Context) (time.Duration, error) {
	report := &argocd.Report{State: new(*cmp.Or(t.application.Status.OperationState, &message.OperationState{}))}

	if !argocd.IsUnderWay(t.application) {
		report = &argocd.Report{State: begun(*t.application.Operation), Begins: true}
		t.notBefore = later(t.notBefore, t.changedAt)
	}

	return t.advance(ctx, t.observe(ctx), report)
}

// advance does the step that follows the state in a report, and sends the report with the state after it.
func (t *turn) advance(ctx context.Context, seen *observation, report *argocd.Report) (time.Duration, error) {
	state := report.State
	if report.Begins {
		// Two syncs that began in one second could share an attempt, and the later would take the other's hooks for its own.
		if t.begunAt.Equal(state.StartedAt.Time) && slices.ContainsFunc(seen.resources, isHook) {
			return max(time.Until(t.begunAt.Add(time.Second)), atOnce), nil
		}

		t.attempt, t.rendered, t.stepAt, t.begunAt = "", nil, time.Time{}, state.StartedAt.Time
	}

	// An automated sync is to the very manifests that called for it.
	if report.Automates != 0 {
		t.attempt, t.rendered, t.recorded = nameOfTry(state), seen.rendered, false
	}

	stopping := state.Phase == argocd.PhaseTerminating || t.record.Deleting
	if wait := t.holdUp(seen, state); wait > 0 && !stopping {
		return wait, t.report(ctx, seen.into(report))
	}

	job, err := t.jobFor(ctx, seen, state, stopping)

	// What is about to be applied is in the log before any of it is.
	if err == nil && !stopping {
		if err = t.recordManifests(ctx, state, job.Resources); err != nil && !apierrors.IsRequestEntityTooLargeError(err) {
			return 0, err
		}
	}

	if err == nil && !stopping {
		if err := t.report(ctx, seen.into(report)); err != nil {
			return 0, err
		}

		report, t.recorded = &argocd.Report{}, true
	}

	progress := progressOf(ctx, job, state, stopping, err)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}

	report.State = t.after(*state, progress, stopping)

	if report.State.FinishedAt != nil {
		return t.conclude(ctx, report)
	}

	return cmp.Or(progress.Again, atOnce), t.report(ctx, report)
}

func isHook(resource compare.Resource) bool { return resource.Hook }

// holdUp returns how long an operation must wait before its next step, and has its message say why.
func (t *turn) holdUp(seen *observation, state *message.OperationState) time.Duration {
	if wait := time.Until(t.stepAt); wait > 0 {
		return wait
	}

	var began time.Time
	if len(resultsOf(state)) > 0 {
		began = state.StartedAt.Time
	}

	if seen.project == nil ||
		argocd.WindowsAllow(seen.project, t.application, state.Operation.InitiatedBy.Automated, began, time.Now()) {
		return 0
	}

	state.Message = "Sync operation blocked by sync window"

	return windowPoll
}

// jobFor returns the work of an operation, and notes in its state the commits that it has settled on.
func (t *turn) jobFor(
	ctx context.Context, seen *observation, state *message.OperationState, stopping bool,
) (*syncer.Job, error) {
	sync := state.Operation.Sync

	switch {
	case sync == nil:
		return nil, errors.New("the operation is not a sync")
	case seen.project == nil:
		state.SyncResult = t.resultFor(state, nil)

		return nil, seen.failure
	}

	job, err := seen.job(nameOfTry(state))
	if err != nil {
		return nil, err
	}

	if job.Operation = sync; t.attempt != job.Attempt {
		t.recorded = false
		t.rendered, err = t.renderOperation(ctx, seen, state)
	}

	if state.SyncResult = t.resultFor(state, t.rendered); err != nil && stopping {
		job.Resources, err = seen.compare(ctx, nil)

		return job, err
	} else if err != nil {
		return nil, err
	}

	if t.attempt, job.Resources = job.Attempt, seen.resources; t.rendered != seen.rendered {
		job.Resources, err = seen.resourcesOf(ctx, t.rendered)
	}

	if err == nil && !stopping && wouldEmpty(&t.application.Spec, job.Resources, sync.Prune) {
		return nil, errors.New(emptyRender)
	}

	return job, err
}

// nameOfTry is what the hooks of a try are marked with.
func nameOfTry(state *message.OperationState) string {
	return fmt.Sprintf("%d-%d", state.StartedAt.Unix(), state.RetryCount)
}

func (p *placement) job(attempt string) (*syncer.Job, error) {
	account, err := p.account()

	return &syncer.Job{
		Application: p.application, Attempt: attempt, Cluster: p.cluster, As: account, Tracker: p.tracker,
		Rules: p.rules(), Permits: p.permits,
	}, err
}

func progressOf(
	ctx context.Context, job *syncer.Job, state *message.OperationState, stopping bool, unfit error,
) syncer.Progress {
	switch done := resultsOf(state); {
	case unfit != nil && stopping:
		return syncer.Progress{Phase: argocd.PhaseFailed, Message: "Operation terminated", Resources: done}
	case unfit != nil:
		return syncer.Progress{Phase: argocd.PhaseError, Message: unfit.Error(), Resources: done}
	case stopping:
		return syncer.Terminate(ctx, job, done)
	default:
		return syncer.Step(ctx, job, done)
	}
}

// after returns the state that a step leads to. A failure that has tries left leads to a wait, and then a fresh start.
func (t *turn) after(state message.OperationState, progress syncer.Progress, stopping bool) *message.OperationState {
	result := *cmp.Or(state.SyncResult, &message.SyncResult{})
	state.SyncResult, result.Resources = &result, slices.Clone(progress.Resources)

	for i := range result.Resources {
		result.Resources[i].Message = tidy(result.Resources[i].Message)
	}

	delay, mayRetry := retryDelay(&state)

	switch {
	case progress.Phase == argocd.PhaseRunning:
		if state.Message = tidy(progress.Message); progress.Pause {
			t.stepAt = time.Now().Add(progress.Again)
		}
	case progress.Phase == argocd.PhaseSucceeded || stopping || !mayRetry && state.RetryCount == 0:
		return finished(state, progress.Phase, progress.Message)
	case !mayRetry:
		return finished(state, progress.Phase, fmt.Sprintf("%s (retried %d times).", progress.Message, state.RetryCount))
	default:
		state.RetryCount++
		t.stepAt, t.notBefore = time.Now().Add(delay), time.Now().Add(delay)
		state.Message = tidy(fmt.Sprintf("%s. Retrying attempt #%d at %s.",
			progress.Message, state.RetryCount, t.stepAt.UTC().Format(time.RFC3339)))

		if result.Resources = nil; state.Operation.Retry.Refresh {
			state.SyncResult = nil
		}
	}

	return &state
}

func resultsOf(state *message.OperationState) []message.ResourceResult {
	return cmp.Or(state.SyncResult, &message.SyncResult{}).Resources
}
