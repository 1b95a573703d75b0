package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
)

const unseenSpec = "its controller to see the latest spec"

func (f fields) unobserved() bool {
	return f.number("metadata", "generation") > f.number("status", "observedGeneration")
}

func deployment(f fields) *message.Health {
	wanted, updated := f.number("spec", "replicas"), f.number("status", "updatedReplicas")
	all, available := f.number("status", "replicas"), f.number("status", "availableReplicas")

	switch {
	case f.at("spec", "paused") == true:
		return is(Suspended, "The rollout is paused")
	case f.unobserved():
		return awaitingf(unseenSpec)
	case f.condition("Progressing").text("reason") == "ProgressDeadlineExceeded":
		return is(Degraded, "The rollout has passed its deadline")
	case updated < wanted:
		return awaitingf("the rollout: %d of %d replicas are updated", updated, wanted)
	case all > updated:
		return awaitingf("the rollout: %d old replicas have yet to stop", all-updated)
	case available < updated:
		return awaitingf("the rollout: %d of %d updated replicas are available", available, updated)
	default:
		return is(Healthy, "")
	}
}

// deploymentConfig counts replicas as a Deployment does, but a rollout that fails is given up and rolled back.
func deploymentConfig(f fields) *message.Health {
	if progress := f.condition("Progressing"); progress.fails() && !f.unobserved() && f.at("spec", "paused") != true {
		return is(Degraded, progress.text("message"))
	}

	return deployment(f)
}

func statefulSet(f fields) *message.Health {
	wanted, ready := f.number("spec", "replicas"), f.number("status", "readyReplicas")
	updated := f.number("status", "updatedReplicas")
	due := wanted - f.number("spec", "updateStrategy", "rollingUpdate", "partition")

	switch {
	case f.unobserved() || f.number("status", "observedGeneration") == 0:
		return awaitingf(unseenSpec)
	case ready < wanted:
		return awaitingf("pods: %d of %d are ready", ready, wanted)
	case f.text("spec", "updateStrategy", "type") == "OnDelete":
		return is(Healthy, "")
	case updated < due:
		return awaitingf("the rollout: %d of %d pods are updated", updated, due)
	case f.at("spec", "updateStrategy", "rollingUpdate") == nil &&
		f.text("status", "updateRevision") != f.text("status", "currentRevision"):
		return awaitingf("the rollout of revision %s", f.text("status", "updateRevision"))
	default:
		return is(Healthy, "")
	}
}

func daemonSet(f fields) *message.Health {
	wanted := f.number("status", "desiredNumberScheduled")
	updated, available := f.number("status", "updatedNumberScheduled"), f.number("status", "numberAvailable")

	switch {
	case f.unobserved():
		return awaitingf(unseenSpec)
	case f.text("spec", "updateStrategy", "type") == "OnDelete":
		return is(Healthy, "")
	case updated < wanted:
		return awaitingf("the rollout: %d of %d pods are updated", updated, wanted)
	case available < wanted:
		return awaitingf("the rollout: %d of %d pods are available", available, wanted)
	default:
		return is(Healthy, "")
	}
}

func replicaSet(f fields) *message.Health {
	wanted, available := f.number("spec", "replicas"), f.number("status", "availableReplicas")

	switch failure := f.condition("ReplicaFailure"); {
	case f.unobserved():
		return awaitingf(unseenSpec)
	case failure.holds():
		return is(Degraded, failure.text("message"))
	case available < wanted:
		return awaitingf("replicas: %d of %d are available", available, wanted)
	default:
		return is(Healthy, "")
	}
}

func job(f fields) *message.Health {
	for _, end := range [][2]string{{"Failed", Degraded}, {"Complete", Healthy}, {"Suspended", Suspended}} {
		if condition := f.condition(end[0]); condition.holds() {
			return is(end[1], condition.text("message"))
		}
	}

	return is(Progressing, "")
}

// pod judges one that is meant to end by its end alone, so that a hook does not fail while an image is slow to come.
func pod(f fields) *message.Health {
	object := &manifest.Object{Object: f}
	lasting := f.text("spec", "restartPolicy") == "Always" ||
		manifest.Annotation(object, "argocd.argoproj.io/ignore-restart-policy") == "true" && manifest.Hooks(object) == nil
	containers := append(f.list("status", "initContainerStatuses"), f.list("status", "containerStatuses")...)

	if i := slices.IndexFunc(containers, isStuck); lasting && i >= 0 {
		return is(Degraded, cmp.Or(containers[i].text("state", "waiting", "message"), waitsFor(containers[i])))
	}

	said := f.text("status", "message")

	switch phase := f.text("status", "phase"); {
	case phase == "Succeeded", phase == "Running" && lasting && f.condition("Ready").holds():
		return is(Healthy, said)
	case phase == "Failed":
		return is(Degraded, cmp.Or(said, firstFailure(containers)))
	case phase == "Running" && lasting && slices.ContainsFunc(f.list("status", "containerStatuses"), hasDied):
		return is(Degraded, said)
	case phase == "Running", phase == "Pending":
		return is(Progressing, said)
	default:
		return is(Unknown, said)
	}
}

func waitsFor(container fields) string { return container.text("state", "waiting", "reason") }

func isStuck(container fields) bool {
	reason := waitsFor(container)

	return strings.HasPrefix(reason, "Err") || strings.HasSuffix(reason, "Error") || strings.HasSuffix(reason, "BackOff")
}

func hasDied(container fields) bool { return container.at("lastState", "terminated") != nil }

func firstFailure(containers []fields) string {
	for _, container := range containers {
		if code := container.number("state", "terminated", "exitCode"); code != 0 {
			return cmp.Or(container.text("state", "terminated", "message"), fmt.Sprintf("Container %q exited with %d (%s)",
				container.text("name"), code, cmp.Or(container.text("state", "terminated", "reason"), "Error")))
		}
	}

	return ""
}

func workflow(f fields) *message.Health {
	states := map[string]string{
		"": Progressing, "Pending": Progressing, "Running": Progressing,
		"Succeeded": Healthy, "Failed": Degraded, "Error": Degraded,
	}

	return is(cmp.Or(states[f.text("status", "phase")], Unknown), f.text("status", "message"))
}
