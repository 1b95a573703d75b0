package build_test

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/image"
)

func TestSerialBuildsTakeTurns(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)

	for range 3 {
		p.start("shop")
	}

	p.expect("shop-1 New WaitingForBuilder", "shop-2 New WaitingForEarlierBuild", "shop-3 New WaitingForEarlierBuild")
	p.refused(p.move("shop-2", "Pending"), http.StatusUnprocessableEntity, "wait for another build of shop")
	p.Must(p.move("shop-1", "Running"))
	p.refused(p.move("shop-2", "Complete"), http.StatusUnprocessableEntity, "may not start")
	p.Must(p.move("shop-1", "Complete"))
	p.expect("shop-1 Complete", "shop-2 New WaitingForBuilder", "shop-3 New WaitingForEarlierBuild")
	p.Must(p.Delete(buildKey("shop-2")))
	p.expect("shop-1 Complete", "shop-3 New WaitingForBuilder")
}

func TestOnlyTheLatestQueuedBuildIsKept(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain+", runPolicy: SerialLatestOnly")
	p.Must(p.move(p.start("shop").Name, "Running"))
	p.start("shop")
	p.start("shop")
	p.expect("shop-1 Running", "shop-2 Cancelled CancelledBuild", "shop-3 New WaitingForEarlierBuild")
	p.Must(p.move("shop-1", "Failed"))

	// The policy holds before the controller has had its turn.
	p.start("shop")
	p.refused(p.move("shop-3", "Pending"), http.StatusUnprocessableEntity, "A later build takes its place")
	p.expect("shop-1 Failed", "shop-2 Cancelled CancelledBuild", "shop-3 Cancelled CancelledBuild", "shop-4 New WaitingForBuilder")
}

func TestParallelBuildsWaitOnlyForSerialOnes(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)
	p.start("shop")
	p.Must(p.Patch(configKey("shop"), `{"spec":{"runPolicy":"Parallel"}}`))
	p.start("shop")
	p.start("shop")
	p.expect("shop-1 New WaitingForBuilder", "shop-2 New WaitingForEarlierBuild", "shop-3 New WaitingForEarlierBuild")
	p.Must(p.move("shop-1", "Error"))
	p.Must(p.move("shop-3", "Running"))
	p.Must(p.move("shop-2", "Running"))
	p.expect("shop-1 Error", "shop-2 Running", "shop-3 Running")
}

// TestWhateverHappensTheQueueKeepsItsPromises takes only the steps that a change wakes, as the controller does.
func TestWhateverHappensTheQueueKeepsItsPromises(t *testing.T) {
	p, random := newProject(t), rand.New(rand.NewPCG(6, 6))
	p.configure("shop", plain+", successfulBuildsHistoryLimit: 1, failedBuildsHistoryLimit: 1")

	for range 300 {
		before, live := p.Snapshot, p.live()

		switch choice := random.IntN(10); {
		case choice == 0:
			policy := []string{"Serial", "SerialLatestOnly", "Parallel"}[random.IntN(3)]
			p.Must(p.Patch(configKey("shop"), `{"spec":{"runPolicy":"`+policy+`"}}`))
		case choice < 4 || len(live) == 0:
			p.start("shop")
		default:
			p.advance(live[random.IntN(min(len(live), 3))], choice)
		}

		p.followUp(before)

		written := len(p.Log)
		p.reconcile(configKey("shop"))

		for _, waiting := range p.live() {
			p.reconcile(buildKey(waiting.Name))
		}

		same(t, "the number of steps that nothing woke", len(p.Log)-written, 0)

		running := slices.DeleteFunc(p.live(), func(b *buildv1.Build) bool { return b.Status.Phase == "New" })
		if len(running) > 1 && slices.ContainsFunc(running, func(b *buildv1.Build) bool {
			return b.Labels[buildv1.BuildRunPolicyLabel] != "Parallel"
		}) {
			t.Fatalf("a serial build has company: %q", p.builds())
		}

		if len(p.live()) > 0 && len(running) == 0 && !strings.Contains(fmt.Sprint(p.builds()), "WaitingForBuilder") {
			t.Fatalf("nothing runs and nothing may: %q", p.builds())
		}
	}
}

// live returns the builds that have not ended.
func (p *project) live() (builds []*buildv1.Build) {
	for record := range p.Scan(kinds.Query{Scope: events.Scope{Resource: build.Builds}}) {
		if found := p.build(record.Key.Name); found.Status.CompletionTimestamp == nil {
			builds = append(builds, found)
		}
	}

	return builds
}

func (p *project) advance(chosen *buildv1.Build, choice int) {
	switch {
	case choice == 4:
		p.Must(p.Patch(buildKey(chosen.Name), `{"status":{"cancelled":true}}`))
	case choice == 5:
		p.Must(p.Delete(buildKey(chosen.Name)))
	case chosen.Status.Phase == "New":
		same(p.t, chosen.Name+" may start", p.move(chosen.Name, "Running").Err == nil, chosen.Status.Reason == build.ReasonReady)
	default:
		p.Must(p.move(chosen.Name, "Complete"))
	}
}

func TestHistoryLimitsGoByNumberAndOutcome(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain+", successfulBuildsHistoryLimit: 2, failedBuildsHistoryLimit: 1")

	for _, phase := range []string{
		"Complete", "Failed", "Error", "Complete", "Complete", "Complete", "Complete", "Cancelled", "Complete", "Complete", "Complete",
	} {
		p.Must(p.move(p.start("shop").Name, buildv1.BuildPhase(phase)))
	}

	p.start("shop")
	p.expect("shop-10 Complete", "shop-11 Complete", "shop-12 New WaitingForBuilder", "shop-8 Cancelled")
	p.Must(p.Delete(configKey("shop")))
	p.expect()
}

func TestANewBuildSaysWhatItLacks(t *testing.T) {
	p := newProject(t)
	before := p.Snapshot
	p.Must(p.Create(build.Builds, "default", named("alone", onRuby+", output: {to: {name: shop}}")))
	p.followUp(before)
	p.expect("alone New InvalidImageReference")

	before = p.Snapshot
	p.tag("default", "ruby:3", "example.com/ruby:3.0")
	p.followUp(before)
	same(t, "the reason", p.build("alone").Status.Reason, buildv1.StatusReasonInvalidOutputReference)

	before = p.Snapshot
	p.Must(p.Create(image.Streams, "default", named("shop", "dockerImageRepository: example.com/team/shop")))
	p.followUp(before)
	same(t, "the reason", p.build("alone").Status.Reason, build.ReasonReady)
	same(t, "the output", p.build("alone").Status.OutputDockerImageReference, "example.com/team/shop:latest")
}

// countingView counts the records that its scans yield.
type countingView struct {
	kinds.View

	scanned int
}

func (v *countingView) Scan(query kinds.Query) iter.Seq[*kinds.Record] {
	return func(yield func(*kinds.Record) bool) {
		for record := range v.View.Scan(query) {
			if v.scanned++; !yield(record) {
				return
			}
		}
	}
}

func TestAChangeReadsTheQueueOnce(t *testing.T) {
	const builds = 60

	p := newProject(t)
	p.Must(p.Create(build.Configs, "default", "{metadata: {name: shop}, spec: {"+plain+"}, status: {lastVersion: 69}}"))

	for range builds {
		p.start("shop")
	}

	p.Must(p.move("shop-70", "Complete"))

	view := &countingView{View: p}
	woken := p.Registry.Woken(view, nil, p.Get(buildKey("shop-70")))

	same(t, "the next build is woken", slices.Contains(woken, buildKey("shop-71")), true)
	same(t, "the records read", view.scanned, builds-1)
}
