package builder

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/builder/job"
)

// farewell is how long a builder that is stopping goes on trying to say what has become of a build.
const farewell = 10 * time.Second

var (
	errWithdrawn = errors.New("the build is no longer this builder's")
	errStopped   = &job.Error{Reason: build.ReasonBuilderStopped, Message: "The builder was stopped."}
	errCutOff    = &job.Error{Reason: build.ReasonBuilderLost, Message: "The builder could not keep its lease."}
	// errUnattended ends a build that is held, with no attempt under way: a claim took effect late, or no end was accepted.
	errUnattended = &job.Error{Reason: build.ReasonBuilderLost, Message: "The builder has lost track of the build."}
	errPanicked   = &job.Error{Reason: buildv1.StatusReasonGenericBuildFailed, Message: "The builder failed; see its log."}
)

// errand takes one build from its claim to its end.
type errand struct {
	*shift

	// record is the build as it was offered.
	record *kinds.Record
	log    *buildLog
}

func (e *errand) carryOut(ctx context.Context, refusal *job.Error) {
	// What is sent must be seen through even when the work is stopped, or else a claim could land with nobody behind it.
	reporting, done := outlasting(ctx, farewell)
	defer done()

	if build.HolderOf(e.record) != e.id {
		if err := e.report(reporting, build.Report{Phase: buildv1.BuildPhasePending}); err != nil {
			e.complain(ctx, "cannot claim a build", err)

			return
		}
	}

	began := time.Now()
	e.log = openLog(reporting, e.appendLog)

	buildsRunning.Inc()
	defer buildsRunning.Dec()

	slog.InfoContext(ctx, "claimed a build", "namespace", e.record.Key.Namespace, "build", e.record.Key.Name)

	var (
		result job.Result
		err    error = refusal
	)

	if refusal == nil {
		result, err = e.runInTime(ctx)
	}

	outcome := e.finish(reporting, result, err)

	buildsEnded.WithLabelValues(outcome).Inc()
	buildSeconds.Observe(time.Since(began).Seconds())
	slog.InfoContext(ctx, "a build has ended",
		"namespace", e.record.Key.Namespace, "build", e.record.Key.Name, "outcome", outcome)
}

// outlasting returns a context that ends some time after another.
func outlasting(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unhook := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })

	return later, func() {
		unhook()
		cancel()
	}
}

// runInTime counts from the claim. If the work was stopped, the error is why.
func (e *errand) runInTime(ctx context.Context) (result job.Result, err error) {
	allowed := e.Deadline
	if seconds := e.record.Get("spec.completionDeadlineSeconds").Int(); seconds > 0 {
		allowed = time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}

	ctx, cancel := context.WithTimeoutCause(ctx, allowed, &job.Error{
		Reason:  build.ReasonDeadlineExceeded,
		Message: fmt.Sprintf("The build did not end within %s. Its completionDeadlineSeconds sets that time.", allowed),
	})
	defer cancel()

	// One build must not end the others.
	defer func() {
		if cause := recover(); cause != nil {
			slog.ErrorContext(ctx, "panic in a build", "cause", cause, "stack", string(debug.Stack()))

			err = errPanicked
		}
	}()

	if result, err = e.run(ctx); err == nil || ctx.Err() == nil {
		return result, err
	}

	cause := context.Cause(ctx)

	switch _, isFailure := errors.AsType[*job.Error](cause); {
	case isFailure, errors.Is(cause, errWithdrawn):
		return result, cause
	case errors.Is(cause, context.Canceled):
		return result, errStopped
	default:
		return result, errCutOff
	}
}

func (e *errand) run(ctx context.Context) (job.Result, error) {
	input, err := e.gather(ctx)
	if err != nil {
		return job.Result{}, err
	}

	if input.Build.Spec.Source.Binary != nil {
		upload, err := e.fetchUpload(ctx)
		if err != nil {
			return job.Result{}, err
		}
		defer upload.Close()

		input.Binary = upload
	}

	if err := e.report(ctx, build.Report{Phase: buildv1.BuildPhaseRunning}); err != nil {
		return job.Result{}, err
	}

	input.Log, input.Fetched = e.log, func(revision *buildv1.SourceRevision) {
		if err := e.report(ctx, build.Report{Phase: buildv1.BuildPhaseRunning, Revision: revision}); err != nil {
			e.complain(ctx, "cannot record a build's revision", err)
		}
	}

	return e.Runner.Run(ctx, input)
}

// finish reports the end once the log is whole, since followers stop there. It returns a word for what happened.
func (e *errand) finish(ctx context.Context, result job.Result, failure error) string {
	if failure == nil {
		e.log.close()

		err := e.report(ctx, build.Report{Phase: buildv1.BuildPhaseComplete, Image: result.Image})
		if err == nil {
			return "complete"
		}

		failure = &job.Error{
			Reason:  buildv1.StatusReasonInvalidOutputReference,
			Message: "The image was pushed, but cannot be recorded: " + err.Error(),
		}
	}

	if errors.Is(failure, errWithdrawn) {
		e.log.close()

		return "withdrawn"
	}

	report := e.account(failure)
	fmt.Fprintf(e.log, "error: %s\n", report.Message)
	e.log.close()

	if err := e.report(ctx, report); err != nil {
		e.complain(ctx, "cannot report the end of a build", err)

		return "withdrawn"
	}

	return "failed"
}

// complain keeps quiet about a build that is another's, or gone: that is how races and cancellations end.
func (e *errand) complain(ctx context.Context, message string, err error) {
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		slog.WarnContext(ctx, message, "namespace", e.record.Key.Namespace, "build", e.record.Key.Name, "error", err)
	}
}
