package deploy

import (
	appsv1 "github.com/openshift/api/apps/v1"

	"github.com/decklog/decklog/kinds"
)

// rest brings a cluster's pods to the last version that succeeded, at the config's scale. That is all that a way back
// from a failure takes. It goes by the strategy of the version that still has pods, and runs no hooks.
func rest(tx kinds.Transaction, config *appsv1.DeploymentConfig, versions history) {
	active, size := versions.active(), restingReplicas(config)
	from := versions.newest(func(v *version) bool { return v != active && !v.isGone() })

	if active == nil || size == 0 || from == nil {
		giveAll(versions, active, size)

		return
	}

	pace := pace{size: int64(size), floor: int64(size), ceiling: 2 * int64(size)}

	switch strategy, err := from.recordedStrategy(); {
	case err != nil:
	case strategy.Type == appsv1.DeploymentStrategyTypeRecreate:
		// The two must not run side by side. But a pod on a lost node stays terminating, and must not keep the service down.
		if !hasCome(tx, from.course().Since.plus(timeoutOf(strategy))) {
			giveAll(versions, active, min(active.replicas, size))
		} else {
			giveAll(versions, active, size)
		}

		return
	case strategy.Type == appsv1.DeploymentStrategyTypeRolling:
		// No pod that serves is given up before another does, unless there is no other way to make room.
		if pace = paceOf(strategy.RollingParams, size); pace.ceiling > pace.size {
			pace.floor = pace.size
		}
	}

	if versions.areKnown() {
		retreat(versions, active, pace)
	}
}

// retreat does not hold on to pods that have failed to become available, as a rollout does with those of a good version.
func retreat(versions history, active *version, pace pace) {
	for _, v := range versions {
		if v != active {
			v.scale(toCount(v.available()))
		}
	}

	pace.shift(versions, active)
}

// giveAll scales one version, which may be nil, and leaves the others no pods.
func giveAll(versions history, active *version, size int32) {
	for _, v := range versions {
		if v == active {
			v.scale(size)
		} else {
			v.scale(0)
		}
	}
}

// restingReplicas is how many pods are wanted between rollouts. A test config has pods only during one.
func restingReplicas(config *appsv1.DeploymentConfig) int32 {
	if config.Spec.Test {
		return 0
	}

	return config.Spec.Replicas
}
