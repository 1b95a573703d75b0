package build

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// The reasons for which a build is New, beside those of a reference that cannot be resolved.
const (
	// ReasonReady marks the builds that may start. A builder selects them by status.reason.
	ReasonReady buildv1.StatusReason = "WaitingForBuilder"
	// ReasonQueued means that the run policy puts another build first.
	ReasonQueued buildv1.StatusReason = "WaitingForEarlierBuild"
)

// group is one part of a config's builds, which the index finds by itself.
type group string

const (
	live group = "live"
	// exclusive builds are those live ones that run alone.
	exclusive group = "exclusive"
	succeeded group = "succeeded"
	failed    group = "failed"
)

func (g group) term(config string) kinds.Term {
	return kinds.Term("builds:" + string(g) + ":" + config)
}

// of yields the group's builds for a config, in the order of their names.
func (g group) of(view kinds.View, config events.Key) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		scope := events.Scope{Resource: Builds, Namespace: config.Namespace}

		for record := range view.Scan(kinds.Query{Scope: scope, Term: g.term(config.Name)}) {
			if !yield(entryOf(kinds.Parsed[buildv1.Build](record))) {
				return
			}
		}
	}
}

// entry is what a build's place among those of its config depends on.
type entry struct {
	key events.Key
	// config has no name if the build stands alone.
	config events.Key
	number int64
	policy buildv1.BuildRunPolicy

	phase     buildv1.BuildPhase
	reason    buildv1.StatusReason
	cancelled bool
}

func entryOf(build *buildv1.Build) entry {
	number, _ := strconv.ParseInt(build.Annotations[buildv1.BuildNumberAnnotation], 10, 64) // without one it comes first
	found := entry{
		key:    events.Key{Resource: Builds, Namespace: build.Namespace, Name: build.Name},
		config: events.Key{Resource: Configs, Namespace: build.Namespace},
		number: number, policy: buildv1.BuildRunPolicy(build.Labels[buildv1.BuildRunPolicyLabel]),
		phase: build.Status.Phase, reason: build.Status.Reason, cancelled: build.Status.Cancelled,
	}

	if config := build.Status.Config; config != nil {
		found.config.Name = config.Name
	}

	return found
}

func (e entry) compare(other entry) int {
	return cmp.Or(cmp.Compare(e.number, other.number), strings.Compare(e.key.Name, other.key.Name))
}

func buildTerms(record *kinds.Record) (terms []kinds.Term) {
	build := typed.Read[buildv1.Build](record)

	if build.Status.Phase == buildv1.BuildPhaseNew {
		terms = streamTerms(build.Namespace, append(inputsOf(&build.Spec.CommonSpec), build.Spec.Output.To))
	}

	switch own := entryOf(build); {
	case own.config.Name == "" || record.Deleting:
		return terms
	case !hasEnded(own.phase) && own.policy == buildv1.BuildRunPolicyParallel:
		return append(terms, live.term(own.config.Name))
	case !hasEnded(own.phase):
		return append(terms, live.term(own.config.Name), exclusive.term(own.config.Name))
	case own.phase == buildv1.BuildPhaseComplete:
		return []kinds.Term{succeeded.term(own.config.Name)}
	default:
		return []kinds.Term{failed.term(own.config.Name)}
	}
}

// heldBack says why a New build may not start, or nothing if it may. Each build goes by the policy in its label, so
// a change of the config's holds from the next build on: two Parallel builds ignore each other, and of any other two
// the one that has started, or else the earlier, goes first.
func heldBack(view kinds.View, build entry) (reason buildv1.StatusReason, message string) {
	return queue{live.of(view, build.config), exclusive.of(view, build.config)}.holds(build)
}

// queue is a config's builds that have not ended, in any order.
type queue struct{ live, exclusive iter.Seq[entry] }

// queueInTurn reads a config's queue once, for a caller that asks about all of it. Whatever holds a build back then
// comes first, where by name it may be last: "web-1000" is before "web-999".
func queueInTurn(view kinds.View, config events.Key) queue {
	var started, waiting []entry

	for _, build := range slices.SortedFunc(live.of(view, config), entry.compare) {
		if build.phase == buildv1.BuildPhaseNew {
			waiting = append(waiting, build)
		} else {
			started = append(started, build)
		}
	}

	all := slices.Concat(started, waiting)
	isParallel := func(build entry) bool { return build.policy == buildv1.BuildRunPolicyParallel }

	return queue{slices.Values(all), slices.Values(slices.DeleteFunc(slices.Clone(all), isParallel))}
}

func (q queue) holds(build entry) (reason buildv1.StatusReason, message string) {
	if build.cancelled {
		return buildv1.StatusReasonCancelledBuild, cancelledByUser
	}

	if build.policy == buildv1.BuildRunPolicySerialLatestOnly {
		for other := range q.live {
			if !other.cancelled && other.compare(build) > 0 {
				return buildv1.StatusReasonCancelledBuild, "A later build takes its place, as the run policy is SerialLatestOnly."
			}
		}
	}

	rivals := q.live
	if build.policy == buildv1.BuildRunPolicyParallel {
		rivals = q.exclusive
	}

	for other := range rivals {
		if other.key != build.key && (other.phase != buildv1.BuildPhaseNew || other.compare(build) < 0) {
			return ReasonQueued, fmt.Sprintf("The run policy has it wait for another build of %s to end.", build.config.Name)
		}
	}

	return "", ""
}

const cancelledByUser = "The build was cancelled by the user."
