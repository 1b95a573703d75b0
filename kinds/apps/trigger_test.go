package apps_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

var web = events.Key{Resource: "deployments.apps", Namespace: "default", Name: "web"}

const (
	byName  = `spec.template.spec.containers[?(@.name=="web")].image`
	byPlace = `spec.template.spec.initContainers[0].image`
)

func following(namespace, tag, fieldPath string, paused bool) string {
	return fmt.Sprintf(`{"from":{"kind":"ImageStreamTag","namespace":%q,"name":%q},"fieldPath":%q,"paused":%t}`,
		namespace, tag, fieldPath, paused)
}

func manifest(pullSpec string, triggers ...string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment,
		metadata: {name: web, annotations: {image.openshift.io/triggers: %q}},
		spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {
			initContainers: [{name: first, image: " "}], containers: [{name: proxy, image: own}, {name: web, image: %q}]}}}}`,
		"["+strings.Join(triggers, ",")+"]", pullSpec)
}

type world struct {
	*enginetest.World

	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Helper()

	return world{enginetest.New(t, catalog.New()), t}
}

func (w world) push(namespace, pullSpec string) {
	w.t.Helper()
	w.Must(w.Apply(events.Key{Resource: image.Streams, Namespace: namespace, Name: "app"}, "pusher", fmt.Sprintf(
		`{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: app},
		spec: {tags: [{name: latest, from: {kind: DockerImage, name: %q}}]}}`, pullSpec)))
	w.Settle()
}

// runs takes the generation, the image that initializes, and the others.
func (w world) runs(want string) {
	w.t.Helper()

	const shown = "[metadata.generation,spec.template.spec.initContainers.0.image,spec.template.spec.containers.#.image].@flatten"

	if got := w.Get(web).Get(shown).Raw; got != want {
		w.t.Errorf("got %s, want %s", got, want)
	}
}

func (w world) warns(result enginetest.Result, want string) {
	w.t.Helper()

	if w.Must(result); len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], want) {
		w.t.Errorf("the warnings are %q, want one with %q", result.Warnings, want)
	}
}

func TestContainersFollowTheirTags(t *testing.T) {
	w := newWorld(t)
	both := manifest(" ", following("", "app:latest", byName, false), following("default", "app", byPlace, false))

	w.Must(w.Apply(web, "user", both))
	w.Settle()
	w.runs(`[1," ","own"," "]`)

	w.push("default", "shop:1")
	w.runs(`[2,"shop:1","own","shop:1"]`)

	stream := w.Get(events.Key{Resource: image.Streams, Namespace: "default", Name: "app"})
	if woken := w.Registry.Woken(w, nil, stream); len(woken) != 2 || woken[1] != web {
		t.Errorf("the stream wakes %v", woken)
	}

	w.Must(w.Apply(web, "user", both))
	w.runs(`[2,"shop:1","own","shop:1"]`)

	w.warns(w.Replace(web, manifest("mine:1", following("", "app:latest", byName, false))), `its image is "shop:1"`)
	w.Must(w.Replace(web, manifest("mine:1", following("", "app:latest", byName, true))))
	w.push("default", "shop:2")
	w.runs(`[4," ","own","mine:1"]`)
}

func TestATriggerThatCannotWorkSaysWhy(t *testing.T) {
	w := newWorld(t)
	w.push("default", "shop:1")

	for trigger, want := range map[string]string{
		`{"from":`:                        "must be a JSON list",
		strings.Repeat("{},", 100) + "{}": "at most 100",
		`{"from":{"kind":"DockerImage","name":"a:b"}}`:                        "triggers[0].from.kind",
		following("", "app", "spec.replicas", false):                          "is not the image of a container",
		following("", "app", "spec.template.spec.containers[2].image", false): "is not the image of a container",
	} {
		w.warns(w.Create(web.Resource, web.Namespace, manifest(" ", trigger)), want)
		w.Settle()
		w.runs(`[1," ","own"," "]`)
		w.Must(w.Delete(web))
	}
}

func TestAnotherProjectsTagTakesTheRightToPull(t *testing.T) {
	w := newWorld(t)
	w.Must(w.Create("namespaces", "", "metadata: {name: base}"))
	w.push("base", "secret:1")

	user, token := w.Must(w.Create(rbac.Users, "", "metadata: {name: dev}")), oauth.ObjectName("dev")
	w.Must(w.Create(rbac.AccessTokens, "",
		fmt.Sprintf("{metadata: {name: %s}, clientName: test, userName: dev, userUID: %s}", token, user.GetUID())))

	grant := func(namespace, role string) {
		w.Must(w.Create(rbac.RoleBindings, namespace, fmt.Sprintf(
			"{metadata: {name: dev}, roleRef: {kind: ClusterRole, name: %q}, subjects: [{kind: User, name: dev}]}", role)))
	}
	create := events.Command{
		Action: events.Create, Target: events.Key{Resource: web.Resource, Namespace: web.Namespace}, MediaType: document.YAML,
		Payload: []byte(manifest(" ", following("base", "app", byName, false))), Credential: &events.Credential{Token: token},
	}

	grant("default", "edit")
	w.warns(w.Do(create), "may not pull")
	w.Settle()
	w.runs(`[1," ","own"," "]`)

	forged := w.Must(w.Patch(web, `{"metadata":{"annotations":{"image.openshift.io/triggers":null,"decklog/stream-sponsors":"{}"}}}`))
	if kept := forged.GetAnnotations(); len(kept) > 0 {
		t.Errorf("a client has written %v", kept)
	}

	w.Must(w.Delete(web))

	grant("base", "system:image-puller")
	w.Must(w.Do(create))
	w.push("base", "secret:2")
	w.runs(`[2," ","own","secret:2"]`)

	w.Must(w.Delete(events.Key{Resource: rbac.RoleBindings, Namespace: "base", Name: "dev"}))
	w.push("base", "secret:3")
	w.runs(`[2," ","own","secret:2"]`)
}
