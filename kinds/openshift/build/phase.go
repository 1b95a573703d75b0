package build

import (
	"fmt"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

var phasePath = statusPath.Child("phase")

func defaultBuild(build *buildv1.Build) {
	defaultSpec(&build.Spec.CommonSpec)
	typed.Fill(&build.Status.Phase, buildv1.BuildPhaseNew)

	// Whoever may view a build may not start one, so it holds no part of a webhook's secret.
	for _, cause := range build.Spec.TriggeredBy {
		if hook := cause.GenericWebHook; hook != nil {
			hook.Secret = ""
		}

		if hook := cause.GitHubWebHook; hook != nil {
			hook.Secret = ""
		}

		if hook := cause.GitLabWebHook; hook != nil {
			hook.Secret = ""
		}

		if hook := cause.BitbucketWebHook; hook != nil {
			hook.Secret = ""
		}
	}
}

// prepareBuild keeps the record of a build's progress, so that a builder only has to name the phase.
func prepareBuild(ctx kinds.Context, build, old *buildv1.Build) field.ErrorList {
	status, before := &build.Status, &buildv1.BuildStatus{}

	keepHolder(ctx, build, old)
	keepSponsors(ctx, build, old)

	if old != nil {
		before = &old.Status
		carryOver(status, before)
	} else if ctx.Command().Action == events.Restore && !hasEnded(status.Phase) {
		cancel(status, "The build had not ended at the point that it was restored from, and is not run again.")
	}

	switch status.Phase {
	case buildv1.BuildPhaseNew:
		describeWait(ctx, build)

		if i := conditionIndex(status, status.Phase); i >= 0 && status.Reason != before.Reason {
			status.Conditions[i].LastUpdateTime = metav1.NewTime(ctx.Now())
		}
	case buildv1.BuildPhasePending, buildv1.BuildPhaseRunning, buildv1.BuildPhaseComplete:
		if before.Phase == buildv1.BuildPhaseNew {
			if reason, message := heldBack(ctx, entryOf(build)); reason != "" {
				return field.ErrorList{field.Forbidden(phasePath, "the build may not start. "+message)}
			}
		}
	default: // a build may fail or be cancelled at any time
	}

	if status.Phase != before.Phase {
		enterPhase(status, before, metav1.NewTime(ctx.Now()))
	}

	return nil
}

// keepSponsors matters to a build that was created directly. Any other has its inputs pinned.
func keepSponsors(ctx kinds.Context, build, old *buildv1.Build) {
	var before *metav1.ObjectMeta
	if old != nil {
		before = &old.ObjectMeta
	}

	image.KeepSponsors(ctx, &build.ObjectMeta, before, inputsOf(&build.Spec.CommonSpec))
}

// carryOver keeps what a write cannot take back by leaving it out.
func carryOver(status, before *buildv1.BuildStatus) {
	status.Cancelled = status.Cancelled || before.Cancelled

	typed.Fill(&status.Config, before.Config)
	typed.Fill(&status.StartTimestamp, before.StartTimestamp)
	typed.Fill(&status.CompletionTimestamp, before.CompletionTimestamp)
	typed.Fill(&status.Duration, before.Duration)
	typed.Fill(&status.OutputDockerImageReference, before.OutputDockerImageReference)

	if status.Conditions == nil {
		status.Conditions = slices.Clone(before.Conditions)
	}
}

func cancel(status *buildv1.BuildStatus, why string) {
	status.Phase, status.Cancelled = buildv1.BuildPhaseCancelled, true
	status.Reason, status.Message = buildv1.StatusReasonCancelledBuild, why
}

func enterPhase(status, before *buildv1.BuildStatus, now metav1.Time) {
	// Why a build was waiting says nothing of its next phase, unless that wait is what it fails of.
	if before.Phase == buildv1.BuildPhaseNew && before.Reason != buildv1.StatusReasonCancelledBuild {
		if status.Reason == before.Reason && (status.Message == before.Message || status.Phase != buildv1.BuildPhaseFailed) {
			status.Reason = ""
		}

		if status.Message == before.Message {
			status.Message = ""
		}
	}

	if status.Phase == buildv1.BuildPhaseRunning || status.Phase == buildv1.BuildPhaseComplete {
		typed.Fill(&status.StartTimestamp, &now)
	}

	if hasEnded(status.Phase) {
		typed.Fill(&status.CompletionTimestamp, &now)

		if status.StartTimestamp != nil {
			typed.Fill(&status.Duration, max(0, status.CompletionTimestamp.Sub(status.StartTimestamp.Time)))
		}
	}

	setConditions(status, before.Phase, now)
}

// setConditions keeps a condition for each phase that a build has been in, true for the present one, which is what
// `oc wait --for=condition=Complete` reads.
func setConditions(status *buildv1.BuildStatus, left buildv1.BuildPhase, now metav1.Time) {
	condition := func(phase buildv1.BuildPhase, holds corev1.ConditionStatus) buildv1.BuildCondition {
		return buildv1.BuildCondition{
			Type: buildv1.BuildConditionType(phase), Status: holds, LastUpdateTime: now, LastTransitionTime: now,
		}
	}

	if i := conditionIndex(status, left); i >= 0 {
		status.Conditions[i] = condition(left, corev1.ConditionFalse)
	}

	if conditionIndex(status, status.Phase) < 0 {
		status.Conditions = append(status.Conditions, condition(status.Phase, corev1.ConditionTrue))
	}
}

func conditionIndex(status *buildv1.BuildStatus, phase buildv1.BuildPhase) int {
	return slices.IndexFunc(status.Conditions, func(c buildv1.BuildCondition) bool { return string(c.Type) == string(phase) })
}

func validateBuild(build, old *buildv1.Build) field.ErrorList {
	status := &build.Status
	problems := slices.Concat(
		validateSpec(&build.Spec.CommonSpec),
		typed.OneOf(phasePath, status.Phase, slices.Concat(livePhases, endPhases)...),
	)

	if old == nil {
		return problems
	}

	// A builder records the commit that it found, unless one was asked for.
	allowed := old.Spec
	if !hasEnded(old.Status.Phase) && refines(build.Spec.Revision, allowed.Revision) {
		allowed.Revision = build.Spec.Revision
	}

	return slices.Concat(
		problems,
		typed.If(!equality.Semantic.DeepEqual(build.Spec, allowed), field.Forbidden(specPath, "a build's spec is immutable")),
		typed.If(!equality.Semantic.DeepEqual(status.Config, old.Status.Config),
			field.Forbidden(statusPath.Child("config"), "a build cannot move to another config")),
		typed.If(!canFollow(status.Phase, old.Status.Phase),
			field.Invalid(phasePath, status.Phase, fmt.Sprintf("cannot follow the phase %s", old.Status.Phase))),
	)
}

// refines reports whether a revision may replace another: it must be of the same commit, if that one named any.
func refines(revision, old *buildv1.SourceRevision) bool {
	return commitOf(old) == "" || commitOf(revision) == commitOf(old)
}

func commitOf(revision *buildv1.SourceRevision) string {
	if revision == nil || revision.Git == nil {
		return ""
	}

	return revision.Git.Commit
}

// canFollow lets a build skip phases, but neither go back nor leave an end.
func canFollow(next, phase buildv1.BuildPhase) bool {
	if hasEnded(phase) {
		return next == phase
	}

	return hasEnded(next) || slices.Index(livePhases, next) >= slices.Index(livePhases, phase)
}
