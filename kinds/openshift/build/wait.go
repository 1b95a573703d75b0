package build

import (
	"fmt"
	"slices"
	"strings"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

// outputPatience is how long a build waits for its output to have a repository. It holds up the later ones meanwhile.
const outputPatience = 30 * time.Minute

// describeWait says in a New build's status what it is waiting for.
func describeWait(view kinds.View, build *buildv1.Build) {
	status := &build.Status
	status.OutputDockerImageReference = destination(view, build.Namespace, build.Spec.Output.To)

	if status.Reason, status.Message = heldBack(view, entryOf(build)); status.Reason != "" {
		return
	}

	for _, input := range inputsOf(&build.Spec.CommonSpec) {
		if _, err := image.Resolve(view, build.Namespace, *input); err != nil {
			status.Reason = buildv1.StatusReasonInvalidImageReference
			status.Message = fmt.Sprintf("It needs the image %s, which is in no stream yet.", input.Name)

			return
		}
	}

	status.Reason, status.Message = ReasonReady, "No builder has taken the build yet."

	if to := build.Spec.Output.To; to != nil && status.OutputDockerImageReference == "" {
		status.Reason = buildv1.StatusReasonInvalidOutputReference
		status.Message = fmt.Sprintf("The image stream of the output %s is missing, or has no repository to push to. "+
			"A stream gets one from its spec.dockerImageRepository, or from the registry in image.config/cluster.", to.Name)
	}
}

// destination returns the pull spec that an output is pushed as, if it has one yet.
func destination(view kinds.View, namespace string, to *corev1.ObjectReference) string {
	if to == nil {
		return ""
	}

	stream, named := image.StreamOf(namespace, *to)
	if !named {
		return to.Name
	}

	if repository := image.Repository(view, stream); repository != "" {
		return repository + strings.TrimPrefix(to.Name, stream.Name)
	}

	return ""
}

// stepBuild carries out a cancellation, ends a wait in vain, and keeps a New build's account of its wait true.
func stepBuild(tx kinds.Transaction, record *kinds.Record) error {
	if hasEnded(buildv1.BuildPhase(record.Get("status.phase").Str)) {
		return nil
	}

	build := typed.Read[buildv1.Build](record)
	status, before := &build.Status, build.Status

	switch {
	case status.Phase == buildv1.BuildPhaseNew:
		describeWait(tx, build)
	case status.Cancelled:
		status.Reason, status.Message = buildv1.StatusReasonCancelledBuild, cancelledByUser
	default:
		return nil
	}

	intent := waiting

	switch {
	case status.Reason == buildv1.StatusReasonCancelledBuild:
		intent = cancelled

		cancel(status, status.Message)
	case status.Reason == before.Reason && hasWaitedOut(tx, build):
		intent, status.Phase = abandoned, buildv1.BuildPhaseFailed
		status.Message = fmt.Sprintf("It has waited for %.0f minutes. %s", outputPatience.Minutes(), status.Message)

		tx.Continue(record)
	case status.Reason == before.Reason && status.Message == before.Message &&
		status.OutputDockerImageReference == before.OutputDockerImageReference:
		return nil
	default:
		// What ends a wait is often another build, and this one's story must lead back to its own beginning.
		tx.Continue(record)
	}

	tx.Explain(status.Message)

	return typed.Put(tx, record.Key, intent, func(stored *buildv1.Build) { *stored = *build })
}

// hasWaitedOut reports whether a build's time to wait for its output is up, and otherwise has the step taken again then.
func hasWaitedOut(tx kinds.Transaction, build *buildv1.Build) bool {
	if build.Status.Reason != buildv1.StatusReasonInvalidOutputReference {
		return false
	}

	since := build.CreationTimestamp
	if i := conditionIndex(&build.Status, buildv1.BuildPhaseNew); i >= 0 {
		since = build.Status.Conditions[i].LastUpdateTime
	}

	if due := since.Add(outputPatience); tx.Now().Before(due) {
		tx.WakeAt(due)

		return false
	}

	return true
}

// displacedBy returns the New builds whose turn has come or gone now that another of their config has changed.
func displacedBy(view kinds.View, changed *kinds.Record) (keys []events.Key) {
	for _, config := range configOf(view, changed) {
		others := queueInTurn(view, config)

		for build := range others.live {
			if build.phase != buildv1.BuildPhaseNew {
				continue
			}

			if reason, _ := others.holds(build); reason != build.reason && (reason != "" || build.reason == ReasonQueued) {
				keys = append(keys, build.key)
			}
		}
	}

	return keys
}

// allNew returns the builds that have yet to start, whose output depends on the installation's registry.
func allNew(view kinds.View, _ *kinds.Record) []events.Key {
	return slices.Collect(kinds.KeysOf(view.Scan(kinds.Query{
		Scope: events.Scope{Resource: Builds}, Term: kinds.FieldTerm("status.phase", string(buildv1.BuildPhaseNew)),
	})))
}

func configOf(_ kinds.View, build *kinds.Record) []events.Key {
	if name := build.Get("status.config.name").Str; name != "" {
		return []events.Key{{Resource: Configs, Namespace: build.Key.Namespace, Name: strings.Clone(name)}}
	}

	return nil
}
