package deploy_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/deploy"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/projections/enginetest"
)

const (
	controllers = "replicationcontrollers"

	onConfig   = `{type: ConfigChange}`
	onImage    = `{type: ImageChange, imageChangeParams: {automatic: true, containerNames: [web], from: {name: "app:latest"}}}`
	onRequest  = `{type: ImageChange, imageChangeParams: {containerNames: [web], from: {name: "app:latest"}}}`
	onBoth     = "triggers: [" + onConfig + ", " + onImage + "]"
	firstImage = "spec.template.spec.containers.0.image"
	progress   = `status.conditions.#(type=="Progressing").`
	latest     = "status.latestVersion"
)

var web = events.Key{Resource: deploy.Configs, Namespace: "default", Name: "web"}

func controller(number int) events.Key {
	return events.Key{Resource: controllers, Namespace: "default", Name: fmt.Sprint("web-", number)}
}

// manifest is the config "web", with further fields of its spec.
func manifest(pullSpec, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: web, labels: {team: shop}},
		spec: {replicas: 2, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: %q}]}}, %s}}`,
		pullSpec, spec)
}

type world struct {
	*enginetest.World

	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Helper()

	return world{enginetest.New(t, catalog.New()), t}
}

// deployed returns a world that has settled on a config.
func deployed(t *testing.T, pullSpec, spec string) world {
	t.Helper()

	w := newWorld(t)
	w.Must(w.Create(deploy.Configs, "default", manifest(pullSpec, spec)))
	w.Settle()

	return w
}

// tag points app:latest at an image, and takes no step.
func (w world) tag(pullSpec string) {
	w.t.Helper()
	w.Must(w.Apply(events.Key{Resource: image.Streams, Namespace: "default", Name: "app"}, "pusher", fmt.Sprintf(
		`{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: app},
		spec: {tags: [{name: latest, from: {kind: DockerImage, name: %q}}]}}`, pullSpec)))
}

func (w world) push(pullSpec string) {
	w.t.Helper()
	w.tag(pullSpec)
	w.Settle()
}

func (w world) edit(key events.Key, patch string) {
	w.t.Helper()
	w.Must(w.Patch(key, patch))
	w.Settle()
}

func templateEdit(mark int) string {
	return fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"edit":"%d"}}}}}`, mark)
}

func annotate(name, value string) string {
	return fmt.Sprintf(`{"metadata":{"annotations":{"openshift.io/deployment.%s":%q}}}`, name, value)
}

func (w world) step() {
	w.t.Helper()
	w.Must(w.Do(events.Command{Action: events.Reconcile, Target: web}))
}

func (w world) post(subresource, body string) enginetest.Result {
	w.t.Helper()

	return w.Do(events.Command{
		Action: events.Create, Target: web, Subresource: subresource, MediaType: document.YAML, Payload: []byte(body),
	})
}

// put sends back the config that a rollback or the generator proposed.
func (w world) put(proposal enginetest.Result) {
	w.t.Helper()
	w.Must(proposal)
	w.Must(w.Replace(web, string(proposal.Preview)))
	w.Settle()
}

func (w world) restore(records ...*kinds.Record) {
	w.t.Helper()

	var restoration engine.Restoration
	for _, record := range records {
		restoration.Objects = append(restoration.Objects, engine.Earlier{Key: record.Key, Before: record.JSON})
	}

	command, err := restoration.Command("")
	if err != nil {
		w.t.Fatal(err)
	}

	w.Must(w.Do(command))
}

// shows takes pairs of a path and what is wanted there.
func (w world) shows(key events.Key, pairs ...string) {
	w.t.Helper()

	record := w.Get(key)
	if record == nil {
		w.t.Fatalf("%v does not exist", key)
	}

	for pair := range slices.Chunk(pairs, 2) {
		if got := record.Get(pair[0]).String(); got != pair[1] {
			w.t.Errorf("%s of %s is %q, want %q", pair[0], key.Name, got, pair[1])
		}
	}
}

func (w world) controllers() []*kinds.Record {
	return slices.Collect(w.Scan(kinds.Query{Scope: events.Scope{Resource: controllers}}))
}

func phaseOf(record *kinds.Record) string {
	return record.Get(`metadata.annotations.openshift\.io/deployment\.phase`).Str
}

// has takes every ReplicationController as "NAME PHASE REPLICAS IMAGE".
func (w world) has(want ...string) {
	w.t.Helper()

	got := make([]string, 0, len(want))
	for _, record := range w.controllers() {
		got = append(got,
			fmt.Sprintf("%s %s %s %s", record.Key.Name, phaseOf(record), record.Get("spec.replicas"), record.Get(firstImage)))
	}

	if !slices.Equal(got, want) {
		w.t.Errorf("the controllers are %q, want %q", got, want)
	}
}

// logged takes the events from an index of the log on as "TYPE NAME".
func (w world) logged(from int, want ...string) {
	w.t.Helper()

	got := make([]string, 0, len(want))
	for _, event := range w.Log[from:] {
		got = append(got, string(event.Type)+" "+event.Name)
	}

	if !slices.Equal(got, want) {
		w.t.Errorf("the log has %q, want %q", got, want)
	}
}

// refused takes the code and the fields of the causes, as words.
func (w world) refused(result enginetest.Result, want string) {
	w.t.Helper()

	if result.Refusal == nil {
		w.t.Fatalf("accepted, want %s", want)
	}

	got := []string{strconv.Itoa(int(result.Refusal.Code))}

	if details := result.Refusal.Details; details != nil {
		for _, cause := range details.Causes {
			got = append(got, cause.Field)
		}
	}

	if strings.Join(got, " ") != want {
		w.t.Errorf("refused with %q, want %q: %v", got, want, result.Err)
	}
}
