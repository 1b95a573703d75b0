package deploy

import (
	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// This file stands where a cluster would, and is all of the package that assumes that there is none. A deployer
// takes over from it by claiming a ReplicationController in phase New, moving it through Pending and Running to
// Complete or Failed, and reporting the pods. Versions, triggers, scaling and pruning need nothing more from it.

// NoClusterAttached is why a config is not available although its rollout is complete.
const NoClusterAttached = "NoClusterAttached"

// carryOut ends a rollout as a record: no strategy or hook runs, and there is no pod to wait for. It leaves alone
// one that something else has claimed, until that is cancelled.
func carryOut(v *version) {
	switch {
	case v.cancelled:
		v.end(appsv1.DeploymentStatusFailed, RolloutCancelled)
	case v.phase == appsv1.DeploymentStatusNew:
		v.end(appsv1.DeploymentStatusComplete, RolloutCompleted)
	}
}

// observePods sets a config's counts, and returns its Available condition.
func observePods(config *appsv1.DeploymentConfig) appsv1.DeploymentCondition {
	status := &config.Status
	status.Replicas, status.UpdatedReplicas, status.ReadyReplicas, status.AvailableReplicas = 0, 0, 0, 0
	status.UnavailableReplicas = restingReplicas(config)

	return appsv1.DeploymentCondition{
		Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: NoClusterAttached,
		Message: "no cluster is attached to this project, so rollouts are recorded and no pods run",
	}
}
