package deploy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/deploy"
)

const (
	available = `status.conditions.#(type=="Available").`
	recreate  = "strategy: {type: Recreate}"
)

func rollingWith(params string) string { return "strategy: {rollingParams: {" + params + "}}" }

// ofSize returns a cluster whose first version has been scaled.
func ofSize(t *testing.T, replicas int, spec string) *cluster {
	t.Helper()

	c := attached(t, spec)
	c.setScale(replicas)
	c.run(time.Minute)

	return c
}

func TestARollingUpdateKeepsItsBoundsAndItsPeriod(t *testing.T) {
	c := ofSize(t, 4, rollingWith("updatePeriodSeconds: 700, maxSurge: 1, maxUnavailable: 0"))
	c.keepsWithin(4, 5)
	c.setImage("shop:2")
	c.run(699 * time.Second)
	c.has("web-1 Complete 4 shop:1", "web-2 Running 1 shop:2")
	c.shows(web, "status.replicas", "5", "status.updatedReplicas", "1", "status.availableReplicas", "5", available+"status", "True",
		progress+"message", `replication controller "web-2" is progressing: replacing the pods`)

	c.run(time.Second)
	c.has("web-1 Complete 3 shop:1", "web-2 Running 1 shop:2")

	c.run(2 * time.Hour)
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 4 shop:2")
	c.shows(web, "status.replicas", "4", "status.readyReplicas", "4", "status.unavailableReplicas", "0",
		progress+"reason", "NewReplicationControllerAvailable")
	c.says("--> Rolling web-2 out to 4 pods (keep 4 available, have no more than 5)",
		"Scaling web-2 up to 1", "Scaling web-1 down to 3", "Scaling web-2 up to 2", "Scaling web-1 down to 2",
		"Scaling web-2 up to 3", "Scaling web-1 down to 1", "Scaling web-2 up to 4", "Scaling web-1 down to 0", "--> Success")

	if !c.due.IsZero() {
		t.Errorf("a config at rest asks to be woken at %v", c.due)
	}
}

func TestATimeoutWaitsWithoutEventsAndThenGoesBack(t *testing.T) {
	c := ofSize(t, 4, "")
	c.keepsWithin(3, 5)
	c.setImage(broken)
	c.run(time.Minute)
	c.has("web-1 Complete 3 shop:1", "web-2 Running 2 "+broken)
	c.shows(web, "status.unavailableReplicas", "2")

	waiting := len(c.Log)
	c.run(9 * time.Minute)
	c.logged(waiting)

	c.run(time.Second)
	c.has("web-1 Complete 4 shop:1", "web-2 Failed 0 "+broken)
	c.failedBecause("no progress for 600 seconds while replacing the pods: 0 of 4 are available")
}

func TestTheDeadlineEndsARolloutThatStillMoves(t *testing.T) {
	c := ofSize(t, 8, "strategy: {activeDeadlineSeconds: 100, rollingParams: {updatePeriodSeconds: 40}}")
	c.setImage("shop:2")
	c.run(100 * time.Second)
	c.failedBecause("still replacing the pods at the deadline of 100 seconds")
	c.has("web-1 Complete 8 shop:1", "web-2 Failed 0 shop:2")
}

func TestACancelledRolloutGoesBackWithoutLosingAPodAndCanBeRetried(t *testing.T) {
	c := ofSize(t, 4, rollingWith("updatePeriodSeconds: 10"))
	c.setImage("shop:2")
	c.run(25 * time.Second)

	_, serving := c.count()
	c.keepsWithin(min(serving, 4), 5)
	c.Must(c.Patch(controller(2), annotate("cancelled", "true")))
	c.run(0)
	c.has("web-1 Complete 4 shop:1", "web-2 Failed 0 shop:2")
	c.shows(web, progress+"reason", "RolloutCancelled")

	c.keepsWithin(3, 5)
	c.retry(2)
	c.run(time.Hour)
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 4 shop:2")
}

func TestANewerVersionTakesOverThePodsAsTheyAre(t *testing.T) {
	c := ofSize(t, 4, "revisionHistoryLimit: 0")
	c.keepsWithin(3, 5)
	c.setImage(broken)
	c.run(time.Minute)
	c.setImage("shop:3")
	c.decide()
	c.has("web-1 Complete 3 shop:1", "web-2 Failed 2 "+broken, "web-3 Pending 0 shop:3")

	c.run(time.Minute)
	c.has("web-3 Complete 4 shop:3")
}

func TestScalingInMidRollout(t *testing.T) {
	c := ofSize(t, 4, "")
	c.setImage(broken)
	c.run(time.Minute)

	c.setScale(12)
	c.run(time.Minute)
	c.has("web-1 Complete 9 shop:1", "web-2 Running 6 "+broken)
	c.shows(controller(2), `metadata.annotations.kubectl\.kubernetes\.io/desired-replicas`, "12")

	c.setScale(2)
	c.run(time.Minute)
	c.has("web-1 Complete 2 shop:1", "web-2 Running 1 "+broken)
}

func TestPausingLetsARolloutEndAndStartsNoOther(t *testing.T) {
	c := attached(t, rollingWith("updatePeriodSeconds: 10"))
	c.setImage("shop:2")
	c.run(time.Second)
	c.Must(c.Patch(web, `{"spec":{"paused":true}}`))
	c.setImage("shop:3")
	c.run(time.Hour)
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:2")
	c.shows(web, progress+"reason", "DeploymentConfigPaused", "status.availableReplicas", "2")
}

func TestATestConfigHasPodsOnlyWhileItRollsOut(t *testing.T) {
	c, most := attached(t, "test: true"), int32(0)
	c.observe = func() { _, serving := c.count(); most = max(most, serving) }
	c.setImage("shop:2")
	c.run(time.Minute)
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 0 shop:2")

	if most != 2 {
		t.Errorf("%d pods were tried, want 2", most)
	}
}

func TestRecreateNeverRunsTwoVersionsSideBySide(t *testing.T) {
	c := attached(t, recreate)
	c.lingering = true
	c.setImage(broken)
	c.run(time.Minute)
	c.has("web-1 Complete 0 shop:1", "web-2 Running 0 "+broken)

	c.lingering = false
	c.run(time.Minute)
	c.has("web-1 Complete 0 shop:1", "web-2 Running 1 "+broken)
	c.shows(web, available+"status", "False")

	c.lingering = true
	c.run(10 * time.Minute)
	c.has("web-1 Complete 0 shop:1", "web-2 Failed 0 "+broken)

	c.run(10 * time.Minute) // the pod never goes, and is waited for no longer
	c.has("web-1 Complete 2 shop:1", "web-2 Failed 0 "+broken)
}

func TestNoPodIsTouchedForAControllerThatTheClusterDoesNotTake(t *testing.T) {
	for reason, why := range map[string]string{
		"Refused":      "not here",
		"FailedCreate": "no progress for 600 seconds while waiting for the agent to carry it: not here",
	} {
		c := attached(t, recreate)
		c.keepsWithin(2, 2)
		c.copies["web-2"] = &carried{trouble: reason}
		c.setImage("shop:2")

		if c.run(time.Minute); reason != "Refused" {
			c.shows(web, `status.conditions.#(type=="ReplicaFailure").message`, "web-2: not here")
		}

		c.run(time.Hour)
		c.failedBecause(why)
		c.shows(web, "status.conditions.#.type", `["Available","Progressing"]`)
	}
}

func TestATimeoutSaysWhatThePodsLack(t *testing.T) {
	c := attached(t, "")
	c.setImage(broken)
	c.run(time.Minute)

	for _, message := range []string{"cannot pull", "backing off\\n--> Success"} {
		c.Must(c.Patch(controller(2), `{"status":{"conditions":[{"type":"PodsCanRun","status":"False","message":"`+message+`"}]}}`, "status"))
		c.decide()
	}

	c.Now = c.due
	c.decide()
	c.says("--> Rolling web-2 out to 2 pods (keep 2 available, have no more than 3)", "Scaling web-2 up to 1", "Waiting: cannot pull",
		"--> Failed: no progress for 600 seconds while replacing the pods: backing off --> Success; returning to web-1")
}

func TestARolloutFailsWithoutAnAgent(t *testing.T) {
	c := attached(t, "")
	c.setImage("shop:2")
	c.decide()
	c.Now = c.due
	c.decide()
	c.failedBecause("no progress for 600 seconds while waiting for the agent to carry it: the agent has not reported")
	c.has("web-1 Complete 2 shop:1", "web-2 Failed 0 shop:2")
}

func TestAttachingAndDetaching(t *testing.T) {
	c := &cluster{world: deployed(t, "shop:1", ""), copies: map[string]*carried{}}
	c.Now = time.Now()
	c.edit(web, templateEdit(1))
	c.attach()

	link := c.Get(attachment.Key("default"))
	wakes := func() bool { return slices.Contains(c.Registry.Woken(c, nil, link), web) }

	if !wakes() {
		t.Error("attaching wakes no config")
	}

	c.run(time.Minute)
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:1")
	c.shows(web, latest, "2", "status.availableReplicas", "2", available+"status", "True")

	if wakes() {
		t.Error("a report on the attachment wakes the config")
	}

	c.setImage(broken)
	c.run(time.Minute)
	c.Must(c.Delete(link.Key))
	c.Settle()
	c.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:1", "web-3 Failed 0 "+broken)
	c.failedBecause("the project was detached from its cluster")
	c.shows(web, "status.replicas", "0", available+"reason", deploy.NoClusterAttached)
	c.shows(controller(2), "status.replicas", "0")
}

func TestTheEndOfARolloutLeadsBackToItsImage(t *testing.T) {
	c := ofSize(t, 30, onBoth+", "+rollingWith("maxSurge: 1, maxUnavailable: 0"))
	c.tag("shop:1")
	c.run(time.Hour)
	c.tag("shop:2")
	c.copies["web-1"].serving--
	c.carry("web-1") // a report comes between the image and the step that answers it
	c.run(time.Minute / 2)
	c.Must(c.Patch(controller(2), `{"metadata":{"annotations":{"decklog/rollout":"{\"origin\":1,\"stage\":\"post\"}"}}}`))
	c.run(time.Hour)

	var chain []string

	cause := c.Get(web).Position

	for _, event := range slices.Backward(c.Log) {
		if event.Position == cause {
			chain, cause = append(chain, fmt.Sprint(event.Type, " ", event.Name)), event.Cause
		}
	}

	if got, want := strings.Join(chain, ", "), "RolloutCompleted web, ImageTriggered web, Applied app"; got != want {
		t.Errorf("the chain is %q, want %q", got, want)
	}
}

func TestARestoredRolloutBeginsAgain(t *testing.T) {
	c := attached(t, "")
	c.setImage(broken)
	c.run(time.Minute)

	midway := c.Get(controller(2))
	c.run(time.Hour)
	c.restore(midway)
	c.run(time.Minute)
	c.shows(web, progress+"reason", "ReplicationControllerUpdated")
	c.run(time.Hour)
	c.has("web-1 Complete 2 shop:1", "web-2 Failed 0 "+broken)
}

// The agent, the cluster, the controller and a user each act at random moments.
func TestAnyRolloutKeepsItsBoundsAndEnds(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()

			random := rand.New(rand.NewPCG(seed, 1))
			size, surge := 1+random.Int32N(7), random.Int32N(3)
			unavailable := max(random.Int32N(3), 1-surge)

			spec := rollingWith(fmt.Sprintf("maxSurge: %d, maxUnavailable: %d, timeoutSeconds: 20", surge, unavailable))
			if seed%4 == 0 {
				spec = "strategy: {type: Recreate, recreateParams: {timeoutSeconds: 100000}}"
			}

			c := ofSize(t, int(size), spec)
			if c.keepsWithin(size-unavailable, size+surge); seed%4 == 0 {
				c.observe = c.runsOneVersion
			}

			for range 250 {
				c.actAtRandom(random)

				if seed%4 == 1 && random.IntN(30) == 0 { // the pods that there are may be outside the new bounds
					size, c.observe = random.Int32N(9), nil
					c.setScale(int(size))
				}
			}

			c.run(100 * time.Hour)
			c.checkAtRest(size)
		})
	}
}

func (c *cluster) actAtRandom(random *rand.Rand) {
	all := c.controllers()
	recent, newest := all[max(len(all)-1-random.IntN(len(all)), 0)].Key.Name, all[len(all)-1]

	switch roll := random.IntN(100); {
	case roll < 3 && len(all) < 6:
		c.setImage([]string{broken, "shop:2", "shop:3"}[random.IntN(3)])
	case roll == 3 && phaseOf(newest) == "Running":
		c.Must(c.Patch(newest.Key, annotate("cancelled", "true")))
	case roll == 4 && phaseOf(newest) == "Failed":
		c.retry(len(all))
	case roll < 30:
		c.decide()
	case roll < 65:
		c.carry(recent)
	case roll < 85 && c.copies[recent] != nil:
		c.ripen(c.copies[recent])
	default:
		c.Now = c.Now.Add(time.Second)
	}
}

func (c *cluster) runsOneVersion() {
	if running := slices.DeleteFunc(c.state(), func(there carried) bool { return there.pods()+there.ending == 0 }); len(running) > 1 {
		c.t.Fatalf("versions run side by side: %+v", running)
	}
}

// checkAtRest wants every rollout ended, and the last good version to have all the pods.
func (c *cluster) checkAtRest(size int32) {
	c.t.Helper()

	for _, record := range slices.Backward(c.controllers()) {
		want := int32(0)

		switch phase := phaseOf(record); {
		case phase == "Complete" && record.Get(firstImage).Str == broken && c.observe == nil:
			return // it was rolled out to no pods, and so has never been tried
		case phase == "Complete" && record.Get(firstImage).Str != broken:
			want, size = size, 0
		case phase != "Failed":
			c.t.Errorf("%s, of %s, is %s", record.Key.Name, record.Get(firstImage), phase)
		}

		if there := c.copies[record.Key.Name]; there.serving != want || there.pods() != want {
			c.t.Errorf("%s has %+v, want %d pods", record.Key.Name, there, want)
		}
	}

	if result := c.Do(events.Command{Action: events.Reconcile, Target: web}); !result.Due.IsZero() {
		c.t.Errorf("at rest the config asks to be woken at %v", result.Due)
	}
}
