package deploy_test

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/enginetest"
)

const rollbacks = "deploymentconfigrollbacks.apps.openshift.io"

func TestInstantiate(t *testing.T) {
	w := deployed(t, " ", "triggers: ["+onRequest+"]")
	w.refused(w.post("instantiate", "{name: web, latest: true, force: true}"), "400")
	w.push("shop:1")
	w.refused(w.post("instantiate", "{name: other, latest: true, force: true}"), "400")
	w.has()

	from := len(w.Log)
	w.Must(w.post("instantiate", "{name: web, latest: true, force: true}"))
	w.logged(from, "RolloutRequested web")
	w.push("shop:2")
	w.Must(w.post("instantiate", "{force: true}"))
	w.Settle()
	w.Must(w.post("instantiate", "{latest: true, force: true}"))
	w.Settle()
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 0 shop:1", "web-3 Complete 2 shop:2")
	w.shows(web, "status.details.causes.0.type", "Manual")

	w.Must(w.Delete(web))
	w.refused(w.post("instantiate", "{force: true}"), "404")
}

func TestInstantiateWithoutForceDoesWhatTheTriggersWould(t *testing.T) {
	w := deployed(t, " ", onBoth)
	w.push("shop:1")

	doesNothing := func(body string) {
		t.Helper()

		if from, result := len(w.Log), w.post("instantiate", body); w.Must(result) != nil || len(w.Log) != from {
			t.Errorf("%s did something", body)
		}
	}

	doesNothing("{latest: true}")
	w.tag("shop:2")
	doesNothing("{}")
	doesNothing("{latest: true, excludeTriggers: [ImageChange]}")
	w.Must(w.post("instantiate", "{latest: true}"))
	w.Settle()
	w.shows(web, latest, "2", "status.details.message", "image change")

	w.Must(w.Patch(web, templateEdit(1)))
	doesNothing("{excludeTriggers: [ConfigChange]}")
	w.Must(w.post("instantiate", "{}"))
	w.shows(web, latest, "3", "status.details.message", "config change")
}

func TestARollbackHoldsUntilTheTriggerIsTurnedOnAgain(t *testing.T) {
	w := deployed(t, " ", onBoth)
	w.refused(w.post("rollback", "{}"), "422 spec.revision")
	w.push("shop:1")
	w.refused(w.post("rollback", "{}"), "422 spec.revision")
	w.push("shop:2")

	for _, revision := range []string{"-1", "2", "3"} {
		w.refused(w.post("rollback", "spec: {revision: "+revision+"}"), "422 spec.revision")
	}

	from := len(w.Log)
	proposal := w.post("rollback", "{updatedAnnotations: {why: outage}, spec: {includeTemplate: true}}")
	w.logged(from)
	w.put(proposal)
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 0 shop:2", "web-3 Complete 2 shop:1")
	w.shows(web, "metadata.annotations.why", "outage", "status.details.message", "rollback to version 1")

	w.Must(w.Replace(web, manifest(" ", onBoth)))
	w.Settle()
	w.shows(web, latest, "4", firstImage, "shop:2")
}

func TestARollbackGoesToTheVersionThatOCNames(t *testing.T) {
	w := deployed(t, "shop:1", "")

	for _, pullSpec := range []string{"shop:2", "shop:3"} {
		w.Must(w.Replace(web, manifest(pullSpec, "")))
		w.Settle()
	}

	w.refused(w.post("rollback", "spec: {from: {name: web-3}}"), "422 spec.revision")
	w.put(w.post("rollback", "spec: {from: {name: web-1}, includeTemplate: true}"))
	w.shows(controller(4), firstImage, "shop:1")
}

func TestTheOldRollbackTakesThePartsThatItNames(t *testing.T) {
	w := deployed(t, "shop:1", "")
	w.Must(w.Replace(web, manifest("shop:2", "strategy: {type: Recreate}, triggers: []")))
	w.edit(web, `{"spec":{"replicas":5},"status":{"latestVersion":2}}`)

	for part, want := range map[string]string{
		"Template":        `["shop:1",0,"Recreate",5,3]`,
		"Triggers":        `["shop:2",1,"Recreate",5,3]`,
		"Strategy":        `["shop:2",0,"Rolling",5,3]`,
		"ReplicationMeta": `["shop:2",0,"Recreate",2,3]`,
	} {
		proposal := w.Create(rollbacks, "default", "spec: {from: {name: web-1}, include"+part+": true}")
		w.Must(proposal)

		if got := gjson.GetBytes(proposal.Preview,
			"["+firstImage+",spec.triggers.#,spec.strategy.type,spec.replicas,"+latest+"]").Raw; got != want {
			t.Errorf("including %s gives %s, want %s", part, got, want)
		}
	}

	w.shows(web, latest, "2")
	w.refused(w.Create(rollbacks, "default", "spec: {from: {kind: Pod}}"), "422 spec.from.name spec.from.kind")
	w.refused(w.Create(rollbacks, "default", "spec: {from: {name: web-9}}"), "422 spec.from.name")
	w.Must(w.Delete(web))
	w.refused(w.Create(rollbacks, "default", "spec: {from: {name: web-1}}"), "422 spec.from.name")
}

func TestGenerate(t *testing.T) {
	w := deployed(t, " ", "triggers: ["+onRequest+"]")
	generate := func(name string) enginetest.Result {
		return w.Do(events.Command{Action: events.Get, Target: events.Key{
			Resource: "generatedeploymentconfigs.apps.openshift.io", Namespace: "default", Name: name,
		}})
	}

	w.refused(generate("other"), "404")
	w.refused(generate("web"), "422 spec.triggers[0].imageChangeParams.from")
	w.push("shop:1")

	from, proposal := len(w.Log), generate("web")
	w.logged(from)
	w.put(proposal)
	w.shows(web, "status.details.causes.0.type", "ImageChange")

	w.put(generate("web"))
	w.push("shop:2")
	w.put(generate("web"))
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:2")
}

func TestAnOvertakenVersionIsRecordedAsCancelled(t *testing.T) {
	w := deployed(t, "shop:1", "")
	raise := func(version int) {
		w.Must(w.Patch(web, fmt.Sprintf(`{"status":{"latestVersion":%d},
			"spec":{"template":{"spec":{"containers":[{"name":"web","image":"shop:%[1]d"}]}}}}`, version)))
	}

	raise(2)
	raise(3)

	if reply := w.Must(w.post("instantiate", "{force: true}")); reply.GetKind() != "DeploymentConfig" {
		t.Errorf("the reply is a %s", reply.GetKind())
	}

	w.Settle()
	w.has("web-1 Complete 0 shop:1", "web-2 Failed 0 shop:2", "web-3 Failed 0 shop:3", "web-4 Complete 2 shop:3")

	w.put(w.post("rollback", "{spec: {revision: 2, includeTemplate: true}}"))
	w.shows(controller(5), firstImage, "shop:2")
}
