package legacy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/openshift/legacy"
	"github.com/decklog/decklog/projections/enginetest"
)

const (
	configs = "deploymentconfigs.apps.openshift.io"
	whole   = "application/json"
	pod     = "spec.template.spec."
	pace    = "spec.strategy.rollingParams.[updatePercent,maxSurge,maxUnavailable]"

	sample = `{"apiVersion":"v1","metadata":{"name":"web"},"spec":{"selector":{"app":"web"},
		"strategy":{"type":"Rolling","rollingParams":{"updatePercent":-20}},
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"host":"one","serviceAccount":"bot",
		"containers":[{"name":"web","image":"web"}],"volumes":[{"name":"scratch"},
		{"name":"facts","metadata":{"items":[{"name":"a","fieldRef":{"fieldPath":"metadata.name"}}]}}]}}}}`
)

var web = events.Key{Resource: configs, Namespace: "default", Name: "web"}

// world holds the sample, created by the legacy path.
type world struct {
	*enginetest.World

	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Helper()

	w := world{enginetest.New(t, catalog.New()), t}
	w.Must(w.send(events.Create, events.Key{Resource: configs, Namespace: "default"}, whole, sample))

	return w
}

func (w world) send(action events.Action, target events.Key, mediaType types.PatchType, body string) enginetest.Result {
	return w.Do(events.Command{Legacy: true, Action: action, Target: target, MediaType: string(mediaType), Payload: []byte(body)})
}

func (w world) shown() string { return string(legacy.JSON(w.Get(web).JSON)) }

func (w world) shows(path, want string) {
	w.t.Helper()

	if got := gjson.Get(w.shown(), path).String(); got != want || !gjson.Valid(w.shown()) {
		w.t.Errorf("%s is %s, want %s, in %s", path, got, want, w.shown())
	}
}

func TestDroppedFieldsComeBackBesideTheirSuccessors(t *testing.T) {
	w := newWorld(t)

	w.shows(pod+"[host,nodeName,serviceAccount,serviceAccountName]", `["one","one","bot","bot"]`)
	w.shows(pod+"volumes.#.[metadata.items.0.name,downwardAPI.items.0.path]", `[[],["a","a"]]`)
	w.shows(pace, `[-20,"25%","20%"]`)
	w.shows("[apiVersion,metadata.annotations]", `["v1"]`)

	before := w.Position
	if result := w.send(events.Replace, web, whole, w.shown()); result.Err != nil || len(result.Warnings) > 0 || w.Position != before {
		t.Errorf("writing it back gave %v, %q and %s", result.Err, result.Warnings, w.shown())
	}
}

func TestTheSpellingThatChangedCounts(t *testing.T) {
	for _, test := range []struct{ from, to, path, want string }{
		{`"host":"one"`, `"host":"two"`, pod + "[host,nodeName]", `["two","two"]`},
		{`"nodeName":"one"`, `"nodeName":"two"`, pod + "[host,nodeName]", `["two","two"]`},
		{`"host":"one",`, ``, pod + "[host,nodeName]", `["one","one"]`},
		{`"serviceAccount":"bot"`, `"serviceAccount":"x"`, pod + "serviceAccountName", "x"},
		{`"serviceAccountName":"bot"`, `"serviceAccountName":"x"`, pod + "serviceAccount", "x"},
		{`"name":"a"`, `"name":"b"`, pod + "volumes.1.downwardAPI.items.0.path", "b"},
		{`"path":"a"`, `"path":"b"`, pod + "volumes.1.metadata.items.0.name", "b"},
		{`"updatePercent":-20`, `"updatePercent":-50`, pace, `[-50,"25%","50%"]`},
		{`"updatePercent":-20`, `"updatePercent":10`, pace, `[10,"10%","25%"]`},
		{`"maxUnavailable":"20%"`, `"maxUnavailable":3`, pace, `["25%",3]`},
		{`"updatePercent":-20,`, ``, pace, `["25%","20%"]`},
	} {
		w := newWorld(t)
		if !strings.Contains(w.shown(), test.from) {
			t.Fatalf("no %s in %s", test.from, w.shown())
		}

		w.Must(w.send(events.Replace, web, whole, strings.Replace(w.shown(), test.from, test.to, 1)))
		w.shows(test.path, test.want)
	}
}

func TestPatchesApplyToTheLegacyForm(t *testing.T) {
	inPod := func(patch string) string { return `{"spec":{"template":{"spec":` + patch + `}}}` }

	for _, test := range []struct {
		as                types.PatchType
		patch, path, want string
	}{
		{types.MergePatchType, inPod(`{"host":null}`), pod + "[host,nodeName]", `[]`},
		{types.MergePatchType, inPod(`{"nodeName":null}`), pod + "[host,nodeName]", `[]`},
		{types.MergePatchType, inPod(`{"serviceAccountName":""}`), pod + "[serviceAccount,serviceAccountName]", `[]`},
		{types.MergePatchType, `{"spec":{"strategy":{"rollingParams":{"updatePercent":null}}}}`, pace, `["25%","25%"]`},
		{types.MergePatchType, `{"metadata":{"annotations":{"a":"","z":""}}}`, "[metadata.annotations," + pace + "]", `[{"a":"","z":""},[-20,"25%","20%"]]`},
		{types.JSONPatchType, `[{"op":"add","path":"/metadata/annotations","value":{"a":""}}]`, "[metadata.annotations," + pace + "]", `[{"a":""},[-20,"25%","20%"]]`},
		{types.JSONPatchType, `[{"op":"remove","path":"/spec/template/spec/volumes/1/metadata"}]`, pod + "volumes.1", `{"emptyDir":{},"name":"facts"}`},
		{
			types.StrategicMergePatchType,
			inPod(`{"volumes":[{"name":"facts","metadata":{"items":[{"name":"b","fieldRef":{"fieldPath":"metadata.labels"}}]}}]}`),
			pod + "volumes.#.[name,downwardAPI.items.0.path]", `[["scratch"],["facts","b"]]`,
		},
	} {
		w := newWorld(t)
		w.Must(w.send(events.Patch, web, test.as, test.patch))
		w.shows(test.path, test.want)
	}

	w := newWorld(t)

	for _, percent := range []string{"0", "101", "-101", "1.5", `"10"`} {
		patch := `{"spec":{"strategy":{"rollingParams":{"updatePercent":` + percent + `}}}}`
		if err := w.send(events.Patch, web, types.MergePatchType, patch).Err; !apierrors.IsInvalid(err) {
			t.Errorf("an updatePercent of %s gave %v", percent, err)
		}
	}
}

func TestUpdatePercentOutlivesWritesByTheGroupsPath(t *testing.T) {
	w := newWorld(t)

	w.Must(w.Patch(web, `{"spec":{"replicas":3}}`))
	w.shows(pace, `[-20,"25%","20%"]`)

	w.Must(w.Replace(web, fmt.Sprintf(`{"metadata":{"name":"web","resourceVersion":"%d"},"spec":%s}`,
		w.Get(web).Position, w.Get(web).Get("spec").Raw)))
	w.shows(pace, `[-20,"25%","20%"]`)

	w.Must(w.Patch(web, `{"spec":{"strategy":{"rollingParams":{"maxUnavailable":1}}}}`))
	w.shows(pace, `["25%",1]`)
}

func TestADeleteOrphansUnlessItSaysOtherwise(t *testing.T) {
	for _, test := range []struct {
		options          string
		dependents, left int
		removedAtOnce    bool
	}{{"", 3, 3, true}, {"", 250, 250, false}, {`{"propagationPolicy":"Background"}`, 3, 0, true}} {
		w := newWorld(t)

		for i := range test.dependents {
			w.Must(w.Create("configmaps", "default", fmt.Sprintf(`{metadata: {name: c%d, ownerReferences: [
				{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web, uid: %s}]}}`, i, w.Get(web).UID)))
		}

		result, left := w.send(events.Delete, web, whole, test.options), 0
		w.Collect()

		for record := range w.Scan(kinds.Query{Scope: events.Scope{Resource: "configmaps"}}) {
			if left++; record.HasOwners() {
				t.Errorf("%s still has its owner", record.Key.Name)
			}
		}

		if result.Removed != test.removedAtOnce || left != test.left || w.Get(web) != nil {
			t.Errorf("%+v: removed at once is %t, and %d are left (%v)", test, result.Removed, left, result.Err)
		}
	}
}

// FuzzTheLegacyForm holds the edits of bytes to what a reader needs: JSON that can be written back as it is.
func FuzzTheLegacyForm(f *testing.F) {
	f.Add(`{"metadata":{"annotations":{"decklog/update-percent":"x","\"":"nodeName"}}}`)
	f.Add(`{"spec":{"template":{"spec":{"volumes":[{"name":"v","downwardAPI":{}}]}}}}`)
	f.Add(`{"spec":{"strategy":{"type":"Recreate","rollingParams":null}}}`)

	f.Fuzz(func(t *testing.T, patch string) {
		w := newWorld(t)
		w.Patch(web, patch)
		w.send(events.Patch, web, types.MergePatchType, patch)

		spec := w.Get(web).Get("spec").Raw
		w.Must(w.send(events.Replace, web, whole, w.shown()))

		if now := w.Get(web).Get("spec").Raw; now != spec {
			t.Errorf("writing back %s made it %s", spec, now)
		}
	})
}

func TestATriggerShowsTheImageThatItLastSaw(t *testing.T) {
	w, key := newWorld(t), events.Key{Resource: "buildconfigs.build.openshift.io", Namespace: "default", Name: "shop"}
	w.Must(w.Create("imagestreams.image.openshift.io", "default", `{metadata: {name: base}, spec: {tags: [
		{name: a, from: {kind: DockerImage, name: "base:1"}}, {name: b, from: {kind: DockerImage, name: "base:2"}}]}}`))
	w.Must(w.Create(key.Resource, "default", `{metadata: {name: shop}, spec: {source: {dockerfile: x},
		strategy: {dockerStrategy: {from: {name: "base:a"}}}, triggers: [{type: ConfigChange}, {type: ImageChange},
		{type: ImageChange, imageChange: {from: {name: "base:b"}}}, {type: ImageChange, imageChange: {from: {name: "base:c"}}}]}}`))
	w.Settle()

	shows := func(want string) string {
		shown := string(legacy.JSON(w.Get(key).JSON))
		if got := gjson.Get(shown, "spec.triggers.#.imageChange.lastTriggeredImageID").Raw; got != want || !gjson.Valid(shown) {
			t.Errorf("the triggers show %s, want %s, in %s", got, want, shown)
		}

		return shown
	}

	before := w.Position
	w.Must(w.send(events.Replace, key, whole, shows(`["base:1","base:2"]`)))
	w.Must(w.send(events.Patch, key, types.MergePatchType, "{}"))

	if w.Position != before {
		t.Errorf("writing back what was shown gave %s", w.Get(key).JSON)
	}

	w.Must(w.Patch(key, `{"spec":{"triggers":[{"type":"ImageChange","imageChange":{"lastTriggeredImageID":"base:0"}}]}}`))
	shows(`["base:1"]`)
}
