package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
)

// progress is a config's Progressing condition, and what the log calls its coming about. `oc rollout status` goes
// by the reasons that OpenShift defines.
type progress struct {
	status  corev1.ConditionStatus
	reason  appsv1.DeploymentConditionReason
	message string
	intent  events.Type
}

var (
	paused = progress{
		corev1.ConditionUnknown, appsv1.DeploymentConfigPausedReason, "deployment config is paused", events.Observed,
	}
	waitingForRequest = progress{
		corev1.ConditionUnknown, "WaitingForRequest", "nothing has been rolled out; use `oc rollout latest`", events.Observed,
	}
	waitingForEarlier = progress{
		corev1.ConditionUnknown, "WaitingForEarlierRollout", "an earlier rollout has yet to end", events.Observed,
	}
)

func waitingForImage(config *appsv1.DeploymentConfig, trigger *imageTrigger) progress {
	message := "waiting for an image in " + tagOf(trigger)
	if !followsByItself(config, trigger) {
		message = fmt.Sprintf("the trigger on %s is not automatic; use `oc rollout latest`", tagOf(trigger))
	}

	return progress{corev1.ConditionUnknown, "WaitingForImage", message, events.Observed}
}

func cannotCreate(name, why string) progress {
	return progress{
		corev1.ConditionFalse, appsv1.ReplicationControllerCreateErrorReason,
		fmt.Sprintf("cannot create replication controller %q: %s", name, why), RolloutFailed,
	}
}

func started(name string) progress {
	return progress{
		corev1.ConditionTrue, appsv1.NewReplicationControllerCreatedReason,
		fmt.Sprintf("created new replication controller %q", name), RolloutStarted,
	}
}

func progressOf(v *version) progress {
	say := func(format string) string { return fmt.Sprintf(format, v.record.Key.Name) }

	switch {
	case v.phase == appsv1.DeploymentStatusNew:
		return started(v.record.Key.Name)
	case v.isInFlight() && v.course().isUnderWay():
		return progress{
			corev1.ConditionTrue, appsv1.ReplicationControllerUpdatedReason,
			say("replication controller %q is progressing: ") + doing[v.course().Stage], RolloutProgressed,
		}
	case v.isInFlight():
		return progress{
			corev1.ConditionTrue, appsv1.ReplicationControllerUpdatedReason,
			say("replication controller %q is progressing"), events.Observed,
		}
	case v.phase == appsv1.DeploymentStatusComplete:
		return progress{
			corev1.ConditionTrue, appsv1.NewReplicationControllerAvailableReason,
			say("replication controller %q successfully rolled out"), RolloutCompleted,
		}
	case v.cancelled:
		return progress{
			corev1.ConditionFalse, appsv1.RolloutCancelledReason,
			say("rollout of replication controller %q was cancelled"), RolloutCancelled,
		}
	default:
		return progress{
			corev1.ConditionFalse, appsv1.ProgressDeadlineExceededReason,
			joined(say("replication controller %q has failed progressing"), v.course().Failure), RolloutFailed,
		}
	}
}

// joined adds a detail to a message, if there is one.
func joined(message, detail string) string {
	if detail == "" {
		return message
	}

	return message + ": " + detail
}

// report sets a config's status, and returns what changed, or nothing.
func report(
	now time.Time, config *appsv1.DeploymentConfig, versions history, state progress, attached bool,
) (intent events.Type) {
	status := &config.Status
	before := status.DeepCopy()

	status.ObservedGeneration = config.Generation

	var trouble *appsv1.DeploymentCondition

	if attached {
		trouble = troubleOf(versions)
		setCondition(now, status, countPods(config, versions))
	} else {
		setCondition(now, status, countNoPods(config))
	}

	// Coming out of a pause to find the last rollout as it was left is no news of that rollout.
	wasPaused := slices.ContainsFunc(before.Conditions, func(condition appsv1.DeploymentCondition) bool {
		return condition.Reason == string(paused.reason)
	})

	if setCondition(now, status, appsv1.DeploymentCondition{
		Type: appsv1.DeploymentProgressing, Status: state.status, Reason: string(state.reason), Message: state.message,
	}) && (!wasPaused || state.intent == RolloutStarted) {
		intent = state.intent
	}

	if trouble != nil {
		setCondition(now, status, *trouble)
	} else {
		status.Conditions = slices.DeleteFunc(status.Conditions, func(condition appsv1.DeploymentCondition) bool {
			return condition.Type == appsv1.DeploymentReplicaFailure
		})
	}

	if equality.Semantic.DeepEqual(before, status) {
		return ""
	}

	return cmp.Or(intent, events.Observed)
}

// setCondition reports whether it changed anything. Times move only when something else does.
func setCondition(now time.Time, status *appsv1.DeploymentConfigStatus, condition appsv1.DeploymentCondition) bool {
	condition.LastUpdateTime, condition.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)

	for i, old := range status.Conditions {
		if old.Type != condition.Type {
			continue
		}

		if old.Status == condition.Status {
			if old.Reason == condition.Reason && old.Message == condition.Message {
				return false
			}

			condition.LastTransitionTime = old.LastTransitionTime
		}

		status.Conditions[i] = condition

		return true
	}

	status.Conditions = append(status.Conditions, condition)

	return true
}
