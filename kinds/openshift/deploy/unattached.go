package deploy

import (
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
)

// NoClusterAttached is why a config is not available although its rollout is complete.
const NoClusterAttached = "NoClusterAttached"

const detached = "the project was detached from its cluster"

// recordRollouts ends rollouts as records: no strategy or hook runs, and there is no pod to wait for. It leaves alone
// one that something else has claimed, until that is cancelled.
func recordRollouts(config *appsv1.DeploymentConfig, versions history) {
	for _, v := range versions {
		if !v.isInFlight() {
			continue
		}

		if v.number < config.Status.LatestVersion && v.phase != appsv1.DeploymentStatusNew && !v.cancelled {
			v.cancel(superseded)
		}

		switch {
		case v.cancelled:
			v.end(appsv1.DeploymentStatusFailed)
		case v.phase == appsv1.DeploymentStatusNew:
			v.end(appsv1.DeploymentStatusComplete)
		}
	}

	if !versions.isRollingOut() {
		giveAll(versions, versions.active(), restingReplicas(config))
	}
}

// leaveCluster fails a rollout that was under way, whose remaining hooks will never run, and forgets the pods.
func leaveCluster(now seconds, versions history) {
	for _, v := range versions {
		if v.isInFlight() && v.course().isUnderWay() {
			v.course().Failure = detached
			v.conclude(now, appsv1.DeploymentStatusFailed, "Failed: "+detached)
		}

		if *v.pods() != (pods{}) {
			controller := v.controller()
			controller.Status = corev1.ReplicationControllerStatus{}
			task.RecordLeaving(controller, 0)
			task.Lend(controller, "")
			v.note(events.Observed)
		}
	}
}

// wasAttached reports whether a config's status was last written for a cluster.
func wasAttached(config *kinds.Record) bool {
	reason := config.Get(`status.conditions.#(type=="Available").reason`).Str

	return reason != "" && reason != NoClusterAttached
}

// newlyAttachedOrDetached wakes no config for the agent's reports on an attachment.
func newlyAttachedOrDetached(view kinds.View, changed *kinds.Record) []events.Key {
	project := changed.Key.Name
	_, attached := attachment.Of(view, project)
	configs := slices.Collect(view.Scan(kinds.Query{Scope: events.Scope{Resource: Configs, Namespace: project}}))
	configs = slices.DeleteFunc(configs, func(config *kinds.Record) bool { return wasAttached(config) == attached })

	return slices.Collect(kinds.KeysOf(slices.Values(configs)))
}

// countNoPods sets a config's counts, and returns its Available condition.
func countNoPods(config *appsv1.DeploymentConfig) appsv1.DeploymentCondition {
	status := &config.Status
	status.Replicas, status.UpdatedReplicas, status.ReadyReplicas, status.AvailableReplicas = 0, 0, 0, 0
	status.UnavailableReplicas = restingReplicas(config)

	return appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: NoClusterAttached,
		Message: "no cluster is attached to this project, so rollouts are recorded and no pods run",
	}
}
