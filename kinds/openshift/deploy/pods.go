package deploy

import (
	"math"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/kinds/typed"
)

// pods is what the agent has reported of one controller, and what it has been asked beyond the scale.
type pods struct {
	replicas, ready, available, leaving int64
	// current means that the counts are those of the spec as it is stored, and reported that there has been any report.
	current, reported bool
	// trouble is the ReplicaFailure condition, if that holds.
	trouble *corev1.ReplicationControllerCondition
	// hindrance says why pods cannot be made, or else why those that have been cannot run.
	hindrance string

	hasTask, lent bool
}

func readPods(record *kinds.Record) *pods {
	controller := typed.Read[corev1.ReplicationController](record)
	status := &controller.Status
	_, hasTask := task.Asked(controller)

	found := &pods{
		replicas: int64(status.Replicas), ready: int64(status.ReadyReplicas), available: int64(status.AvailableReplicas),
		leaving: int64(min(task.Leaving(controller), math.MaxInt32)),
		current: status.ObservedGeneration >= controller.Generation, reported: status.ObservedGeneration > 0,
		hasTask: hasTask, lent: task.IsLent(controller),
	}

	for _, condition := range status.Conditions {
		switch {
		case condition.Type == corev1.ReplicationControllerReplicaFailure && condition.Status == corev1.ConditionTrue:
			found.trouble, found.hindrance = &condition, condition.Message
		case condition.Type == attachment.PodsCanRun && found.trouble == nil:
			found.hindrance = condition.Message
		}
	}

	return found
}

func (v *version) pods() *pods { return kinds.Derived(v.record, readPods) }

// isKnown reports whether the counts can be built on. They cannot between a change of scale and the report of it.
func (v *version) isKnown() bool {
	pods := v.pods()

	return v.replicas == v.stored && (pods.current || !pods.reported && v.replicas == 0)
}

func (h history) areKnown() bool {
	return !slices.ContainsFunc(h, func(v *version) bool { return !v.isKnown() })
}

// A controller reports a new scale before it has made or removed the pods. So these two take whichever of the scale
// and the count is the worse for the bound that they serve.

// occupied counts the pods that a version has or may be about to have.
func (v *version) occupied() int64 { return max(int64(v.replicas), int64(v.stored), v.pods().replicas) }

// available counts the pods that serve and are to stay.
func (v *version) available() int64 { return min(int64(v.replicas), v.pods().available) }

// isEmpty reports whether a version is known to have no pods but those that are terminating.
func (v *version) isEmpty() bool { return v.isKnown() && v.occupied() == 0 }

func (v *version) isGone() bool { return v.isEmpty() && v.pods().leaving == 0 }

func (h history) sum(count func(*version) int64) (total int64) {
	for _, v := range h {
		total += count(v)
	}

	return total
}

// toCount makes a sum fit in the API's counts.
func toCount(sum int64) int32 {
	return int32(min(max(sum, 0), math.MaxInt32)) //nolint:gosec // it has just been bounded
}

// countPods sets a config's counts from its controllers', and returns its Available condition.
func countPods(config *appsv1.DeploymentConfig, versions history) appsv1.DeploymentCondition {
	status := &config.Status
	available := versions.sum(func(v *version) int64 { return v.pods().available })

	status.Replicas = toCount(versions.sum(func(v *version) int64 { return v.pods().replicas }))
	status.ReadyReplicas = toCount(versions.sum(func(v *version) int64 { return v.pods().ready }))
	status.AvailableReplicas = toCount(available)
	status.UnavailableReplicas = toCount(versions.sum(func(v *version) int64 { return int64(v.replicas) }) - available)
	status.UpdatedReplicas = 0

	if latest := versions.find(status.LatestVersion); latest != nil {
		status.UpdatedReplicas = toCount(latest.pods().replicas)
	}

	needed := int64(config.Spec.Replicas)
	if config.Spec.Strategy.Type == appsv1.DeploymentStrategyTypeRolling {
		needed = paceOf(config.Spec.Strategy.RollingParams, config.Spec.Replicas).floor
	}

	if available < max(needed, 1) {
		return appsv1.DeploymentCondition{
			Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable",
			Message: "Deployment config does not have minimum availability.",
		}
	}

	return appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable",
		Message: "Deployment config has minimum availability.",
	}
}

// troubleOf returns a config's ReplicaFailure condition: that of the newest version that is meant to have pods.
func troubleOf(versions history) *appsv1.DeploymentCondition {
	v := versions.newest(func(v *version) bool { return v.pods().trouble != nil && (v.replicas > 0 || v.isInFlight()) })
	if v == nil {
		return nil
	}

	return &appsv1.DeploymentCondition{
		Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Reason: clip(v.pods().trouble.Reason),
		Message: clip(v.name() + ": " + v.pods().trouble.Message),
	}
}
