package deploy_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/deploy"
)

func TestARolloutIsARecordWithoutPods(t *testing.T) {
	const noted = `metadata.annotations.openshift\.io/`

	w := deployed(t, "shop:1", "minReadySeconds: 5")
	w.shows(web, "status.replicas", "0", "status.availableReplicas", "0", "status.unavailableReplicas", "2",
		"status.observedGeneration", "2", "metadata.generation", "2", "status.conditions.#.status", `["False","True"]`,
		"status.conditions.#.reason", `["NoClusterAttached","NewReplicationControllerAvailable"]`)
	w.shows(controller(1), "status.replicas", "0", "spec.replicas", "2", "spec.minReadySeconds", "5",
		"metadata.labels", `{"openshift.io/deployment-config.name":"web","team":"shop"}`,
		"spec.selector", `{"app":"web","deployment":"web-1","deploymentconfig":"web"}`,
		"metadata.ownerReferences.#(controller==true).uid", w.Get(web).UID,
		noted+`deployment-config\.name`, "web", noted+`deployment-config\.latest-version`, "1",
		noted+`deployment\.status-reason`, "config change", noted+"encoded-deployment-config.@fromstr.kind", "DeploymentConfig",
		"spec.template."+noted+`deployment\.name`, "web-1")
}

func TestAPodDeadlineIsKeptAndNotRolledOut(t *testing.T) {
	const deadline = "spec.template.spec.activeDeadlineSeconds"

	w := deployed(t, "shop:1", "")
	w.edit(web, `{"spec":{"template":{"spec":{"activeDeadlineSeconds":60}}}}`)
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:1")
	w.shows(web, deadline, "60")
	w.shows(controller(2), deadline, "")
}

func TestTheActiveVersionFollowsTheConfigsScale(t *testing.T) {
	w := deployed(t, "shop:1", "")
	w.Must(w.Patch(web, `{"spec":{"replicas":4}}`, "scale"))
	w.edit(controller(1), `{"spec":{"replicas":9}}`)
	w.has("web-1 Complete 4 shop:1")

	w.edit(web, `{"spec":{"test":true}}`)
	w.edit(web, templateEdit(1))
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 0 shop:1")
}

// begin leaves the second version in phase New.
func (w world) begin() {
	w.Must(w.Replace(web, manifest("shop:2", "")))
	w.step()
	w.step()
	w.has("web-1 Complete 2 shop:1", "web-2 New 0 shop:2")
}

func TestCancelAndRetry(t *testing.T) {
	w := deployed(t, "shop:1", "")
	w.begin()
	w.edit(controller(2), annotate("cancelled", "true"))
	w.has("web-1 Complete 2 shop:1", "web-2 Failed 0 shop:2")
	w.shows(web, latest, "2", progress+"reason", "RolloutCancelled", progress+"status", "False")

	w.Must(w.Patch(controller(2), annotate("cancelled", "")))
	w.edit(controller(2), annotate("phase", "New"))
	w.edit(controller(2), annotate("cancelled", "true"))
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:2")
}

func TestAClaimedRolloutIsLeftAloneUntilItIsSuperseded(t *testing.T) {
	w := deployed(t, "shop:1", "")
	w.begin()
	w.Must(w.Patch(controller(2), annotate("phase", "Running")))
	w.edit(controller(2), `{"spec":{"replicas":1}}`)
	w.has("web-1 Complete 2 shop:1", "web-2 Running 1 shop:2")
	w.shows(web, progress+"reason", "ReplicationControllerUpdated")

	w.edit(web, templateEdit(1))
	w.has("web-1 Complete 0 shop:1", "web-2 Failed 0 shop:2", "web-3 Complete 2 shop:2")
}

func TestTheHistoryLimitSparesTheLatestAndTheActive(t *testing.T) {
	w := deployed(t, "shop:1", "revisionHistoryLimit: 1")
	for i := range 3 {
		w.edit(web, templateEdit(i))
	}

	w.has("web-3 Complete 0 shop:1", "web-4 Complete 2 shop:1")
	w.edit(controller(4), annotate("phase", "Failed"))
	w.edit(web, `{"spec":{"revisionHistoryLimit":0}}`)
	w.has("web-3 Complete 2 shop:1", "web-4 Failed 0 shop:1")
	w.shows(web, progress+"reason", "ProgressDeadlineExceeded")
}

func TestAForeignControllerIsNeverTouched(t *testing.T) {
	w := deployed(t, "shop:1", "revisionHistoryLimit: 0")
	w.Must(w.Create(controllers, "default", `{metadata: {name: web-2}, spec: {replicas: 7,
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: foreign}]}}}}`))
	w.edit(web, templateEdit(1))
	w.edit(web, templateEdit(2))
	w.has("web-1 Complete 2 shop:1", "web-2  7 foreign")
	w.shows(web, latest, "2", progress+"reason", "ReplicationControllerCreateError")

	if woken := w.Registry.Woken(w, w.Get(controller(2)), nil); len(woken) != 1 || woken[0] != web {
		t.Errorf("deleting what is in the way would wake %v", woken)
	}

	w.Must(w.post("instantiate", "{force: true}"))
	w.Settle()
	w.has("web-2  7 foreign", "web-3 Complete 2 shop:1")
}

func TestANamesakeNumbersOnFromOrphans(t *testing.T) {
	w := deployed(t, "shop:1", "")
	w.Must(w.Do(events.Command{Action: events.Delete, Target: web, Payload: []byte(`{"propagationPolicy":"Orphan"}`)}))
	w.Settle()
	w.Must(w.Create(deploy.Configs, "default", manifest("shop:2", "revisionHistoryLimit: 0")))
	w.Settle()
	w.has("web-1 Complete 2 shop:1", "web-2 Complete 2 shop:2")

	w.Must(w.Delete(web))
	w.Settle()
	w.has("web-1 Complete 2 shop:1")
}

func TestADeletedOrGarbledVersionIsMadeGoodOnce(t *testing.T) {
	w := deployed(t, "shop:1", "")
	w.Must(w.Delete(controller(1)))
	w.Settle()
	w.edit(controller(1), `{"metadata":{"annotations":{"openshift.io/encoded-deployment-config":"{"}}}`)
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:1")
	w.refused(w.post("rollback", "{}"), "422 spec.revision")
}

func TestAControllerThatCannotBeMadeIsReported(t *testing.T) {
	w, name := newWorld(t), strings.Repeat("a", 63)

	result := w.Create(deploy.Configs, "default", strings.Replace(manifest("shop:1", ""), "name: web", "name: "+name, 1))
	if w.Must(result); len(result.Warnings) != 1 {
		t.Errorf("the warnings are %q", result.Warnings)
	}

	w.Settle()
	w.shows(events.Key{Resource: deploy.Configs, Namespace: "default", Name: name},
		progress+"reason", "ReplicationControllerCreateError")
	w.has()
}

func TestAnySequenceSettlesWithOneControllerPerVersion(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := deployed(t, " ", onBoth), rand.New(rand.NewPCG(seed, 0))
			w.edit(web, `{"spec":{"revisionHistoryLimit":1000}}`)
			w.tag("shop:first")

			pushed, saved, changes := "shop:first", w.Get(web), 1
			moves := []func(){
				w.step, w.step, w.step, w.step,
				func() { w.Must(w.Patch(web, templateEdit(random.IntN(3)))); changes++ },
				func() { pushed = fmt.Sprint("shop:", random.IntN(3)); w.tag(pushed); changes++ },
				func() { w.Must(w.Patch(web, fmt.Sprintf(`{"spec":{"replicas":%d}}`, random.IntN(4)), "scale")) },
				func() { w.Must(w.Patch(web, fmt.Sprintf(`{"spec":{"paused":%t}}`, random.IntN(3) == 0))) },
				func() { w.Must(w.Replace(web, manifest("app", onBoth+", revisionHistoryLimit: 1000"))); changes++ },
				func() { saved = w.Get(web) },
				func() { w.restore(saved); changes++ },
			}

			for range 40 {
				before := w.Get(web).Get(latest).Int()
				if moves[random.IntN(len(moves))](); w.Get(web).Get(latest).Int() < before {
					t.Fatalf("the version fell from %d", before)
				}
			}

			w.Must(w.Patch(web, `{"spec":{"paused":false}}`))

			for range 6 {
				w.step()
			}

			settled := len(w.Log)
			w.step()
			w.logged(settled)
			w.checkSettled(pushed, changes)
		})
	}
}

func (w world) checkSettled(pushed string, changes int) {
	w.t.Helper()

	config := w.Get(web)
	last := int(config.Get(latest).Int())

	if count := len(w.controllers()); count != last || last > changes {
		w.t.Fatalf("%d changes gave %d versions and %d controllers", changes, last, count)
	}

	const recorded = `metadata.annotations.openshift\.io/encoded-deployment-config.@fromstr.`

	for number := 1; number <= last; number++ {
		w.shows(controller(number), recorded+latest, strconv.Itoa(number),
			`metadata.annotations.openshift\.io/deployment\.phase`, "Complete")

		if number < last {
			w.shows(controller(number), "spec.replicas", "0")
		}
	}

	w.shows(controller(last), firstImage, pushed, "spec.replicas", config.Get("spec.replicas").Raw,
		recorded+"spec.template", config.Get("spec.template").Raw)
	w.shows(web, "status.observedGeneration", config.Get("metadata.generation").Raw,
		progress+"reason", "NewReplicationControllerAvailable")
}
