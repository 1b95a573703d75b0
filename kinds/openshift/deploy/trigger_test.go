package deploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/deploy"
	"github.com/decklog/decklog/kinds/openshift/image"
)

func TestOnlyTheTemplateIsAConfigChange(t *testing.T) {
	w := deployed(t, "shop:1", "")
	w.edit(web, `{"metadata":{"labels":{"a":"b"}},"spec":{"replicas":5,"strategy":{"type":"Recreate"}}}`)
	w.has("web-1 Complete 5 shop:1")

	w.edit(web, templateEdit(1))
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 5 shop:1")
	w.shows(web, "status.details", `{"causes":[{"type":"ConfigChange"}],"message":"config change"}`)

	w.edit(web, `{"spec":{"triggers":[]}}`)
	w.edit(web, templateEdit(2))
	w.shows(web, latest, "2")
}

func TestAPushRollsOut(t *testing.T) {
	w := deployed(t, " ", onBoth)
	w.shows(web, latest, "0", progress+"message", "waiting for an image in default/app:latest")
	w.push("shop:1")
	w.tag("shop:2")

	from := len(w.Log)
	w.Settle()
	w.logged(from, "ImageTriggered web", "Created web-2", "RolloutStarted web",
		"RolloutCompleted web-2", "Scaled web-1", "RolloutCompleted web")
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:2")
	w.shows(web, "spec.triggers.1.imageChangeParams.lastTriggeredImage", "shop:2",
		"status.details.causes.0.imageTrigger.from.name", "app:latest")

	w.Must(w.Delete(events.Key{Resource: image.Streams, Namespace: "default", Name: "app"}))
	w.Settle()
	w.shows(web, latest, "2", firstImage, "shop:2")
}

func TestTheFirstVersionWaitsForEveryImage(t *testing.T) {
	w := deployed(t, "placeholder", "triggers: ["+onImage+", "+strings.Replace(onImage, "app:", "proxy:", 1)+"]")
	w.push("shop:1")
	w.has()

	w.Must(w.Create(image.Streams, "default",
		`{metadata: {name: proxy}, spec: {tags: [{name: latest, from: {kind: DockerImage, name: "proxy:1"}}]}}`))
	w.Settle()
	w.has("web-1 Complete 2 proxy:1")
}

func TestAManualTriggerGivesOnlyTheFirstImage(t *testing.T) {
	w := deployed(t, " ", "triggers: ["+onConfig+", "+onRequest+"]")
	w.push("shop:1")
	w.push("shop:2")
	w.edit(web, templateEdit(1))
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:1")
}

func TestAPausedConfigOnlyScales(t *testing.T) {
	w := deployed(t, " ", onBoth)
	w.push("shop:1")
	w.edit(web, `{"spec":{"paused":true,"replicas":3}}`)
	w.edit(web, templateEdit(1))
	w.push("shop:2")
	w.refused(w.post("instantiate", "{force: true}"), "422 spec.paused")
	w.has("web-1 Complete 3 shop:1")
	w.shows(web, progress+"reason", "DeploymentConfigPaused")

	w.edit(web, `{"spec":{"paused":false}}`)
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 3 shop:2")
}

func TestTheSameManifestAgainChangesNothing(t *testing.T) {
	for _, placeholder := range []string{"", " ", "app"} {
		w, same := newWorld(t), manifest(placeholder, onBoth)
		w.Must(w.Apply(web, "ci", same))
		w.push("shop:1")
		w.push("shop:2")

		from := len(w.Log)
		result := w.Apply(web, "ci", same)
		w.Must(result)
		w.logged(from)

		if warned := len(result.Warnings) > 0; warned != (placeholder == "app") {
			t.Errorf("with the image %q, the warnings are %q", placeholder, result.Warnings)
		}

		w.Must(w.Replace(web, same))
		w.Settle()
		w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:2")
	}
}

func TestAnImageSetByHandStaysUntilTheTagMoves(t *testing.T) {
	w := deployed(t, " ", onBoth)
	w.push("shop:1")
	w.edit(web, `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"hotfix:1"}]}}}}`)
	w.push("shop:2")
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 0 hotfix:1", "web-3 Complete 2 shop:2")
}

func TestAContainerThatJoinsATriggerGetsItsImage(t *testing.T) {
	w := deployed(t, " ", onBoth)
	w.push("shop:1")
	w.Must(w.Replace(web, strings.NewReplacer(
		"[web]", "[web, migrate]", "spec: {containers", "spec: {initContainers: [{name: migrate, image: app}], containers",
	).Replace(manifest(" ", onBoth))))
	w.Settle()
	w.shows(controller(2), "spec.template.spec.initContainers.0.image", "shop:1")
}

func TestAStreamWakesItsFollowersAlone(t *testing.T) {
	w := deployed(t, " ", onBoth)
	w.Must(w.Create("namespaces", "", "metadata: {name: other}"))
	w.Must(w.Create(deploy.Configs, "other", manifest(" ", onBoth)))
	w.Must(w.Create(deploy.Configs, "other", strings.NewReplacer(
		"{name: web, labels", "{name: guest, labels", "from: {", "from: {namespace: default, ",
	).Replace(manifest(" ", onBoth))))
	w.tag("shop:1")

	stream := w.Get(events.Key{Resource: image.Streams, Namespace: "default", Name: "app"})
	woken := slices.DeleteFunc(w.Registry.Woken(w, nil, stream), func(key events.Key) bool { return key.Resource != deploy.Configs })

	if want := []events.Key{web, {Resource: deploy.Configs, Namespace: "other", Name: "guest"}}; !slices.Equal(woken, want) {
		t.Errorf("woke %v, want %v", woken, want)
	}
}

func TestARestoreIsANewVersion(t *testing.T) {
	w := deployed(t, "shop:1", "")
	then := w.Get(web)
	w.Must(w.Replace(web, manifest("shop:2", "")))
	w.Settle()

	w.restore(then)
	w.shows(web, latest, "2")
	w.Settle()
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 0 shop:2", "web-3 Complete 2 shop:1")
}

func TestARestoreDoesNotOutrankAnAutomaticTrigger(t *testing.T) {
	w := deployed(t, " ", onBoth)
	w.push("shop:1")
	then := w.Get(web)
	w.push("shop:2")

	from := len(w.Log)
	w.restore(then)
	w.Settle()
	w.logged(from, "Restored web", "ImageResolved web", "Observed web")
	w.shows(web, latest, "2", firstImage, "shop:2")
}

func TestAConfigRestoredWithItsVersionsGoesOnFromThem(t *testing.T) {
	w := deployed(t, " ", "triggers: ["+onConfig+", "+onRequest+"]")
	w.push("shop:1")
	config := w.Get(web)
	w.Must(w.post("instantiate", "{force: true}"))
	w.Settle()

	then := append(w.controllers(), config)
	w.Must(w.Delete(web))
	w.push("shop:2")
	w.has()

	w.restore(then...)
	w.shows(web, latest, "1", "status.observedGeneration", "0", "status.conditions", "")
	w.Settle()
	w.shows(web, latest, "2")
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:1")
}
