package argocd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/enginetest"
)

const (
	toCluster  = `destination: {name: in-cluster, namespace: web}`
	fromGit    = `source: {repoURL: r, path: p}`
	soundSpec  = toCluster + ", " + fromGit
	shopWithIt = `{metadata: {name: shop}, spec: {` + soundSpec + `}}`
)

type applicationOptions = argocd.ApplicationOptions

// subjectApp is a world, and the one application in it that a test is about.
type subjectApp struct {
	*enginetest.World

	t   *testing.T
	key events.Key
}

func newSubjectApp(t *testing.T) *subjectApp {
	t.Helper()

	return &subjectApp{enginetest.New(t, catalog.New()), t, events.Key{Resource: argocd.Applications, Namespace: argocd.Namespace, Name: "shop"}}
}

// act sends an action whose payload is an application in YAML, or anything else in JSON.
func (a *subjectApp) act(action events.Action, options applicationOptions, payload string) enginetest.Result {
	command := options.CommandFor(action, a.key, []byte(payload))
	if command.MediaType = document.YAML; action == argocd.Amend {
		command.MediaType = string(types.MergePatchType)
	} else if action == argocd.Upsert {
		command.Target.Name = ""
	}

	return a.Do(command)
}

func (a *subjectApp) must(action events.Action, payload string) {
	a.t.Helper()
	a.Must(a.act(action, applicationOptions{}, payload))
}

// has compares the stored JSON at each of some paths with the text that follows the path.
func (a *subjectApp) has(pathsAndValues ...string) {
	a.t.Helper()

	for i := 0; i < len(pathsAndValues); i += 2 {
		if got := a.Get(a.key).Get(pathsAndValues[i]).String(); got != pathsAndValues[i+1] {
			a.t.Errorf("%s is %s, want %s", pathsAndValues[i], got, pathsAndValues[i+1])
		}
	}
}

func (a *subjectApp) lastWas(want ...events.Type) {
	a.t.Helper()

	for i, event := range a.Log[len(a.Log)-len(want):] {
		if event.Type != want[i] {
			a.t.Errorf("got the event %s, want %s", event.Type, want[i])
		}
	}
}

func (a *subjectApp) refuses(result enginetest.Result, is func(error) bool, text string) {
	a.t.Helper()

	if !is(result.Err) || !strings.Contains(result.Err.Error(), text) {
		a.t.Errorf("got %v, want %q", result.Err, text)
	}
}

func TestUpsert(t *testing.T) {
	a := newSubjectApp(t)

	a.must(argocd.Upsert, `{metadata: {name: shop, labels: {team: a}}, operation: {sync: {}}, status: {health: {status: Healthy}},
		spec: {`+toCluster+`, source: {repoURL: r, path: p, helm: {}}, syncPolicy: {}}}`)
	a.has("spec", `{"destination":{"name":"in-cluster","namespace":"web"},"project":"default","source":{"path":"p","repoURL":"r"}}`,
		"operation", "")

	// A repeat goes by value, however the stored one is spelt.
	spelt := a.Must(a.Patch(a.key, `{"spec":{"info":[],"source":{"chart":""}}}`))
	repeated := a.Must(a.act(argocd.Upsert, applicationOptions{}, `{metadata: {name: shop, labels: {team: a}}, spec: {`+soundSpec+`}}`))

	if diff := cmp.Diff(spelt, repeated); diff != "" {
		t.Errorf("a repeat changed the application: %s", diff)
	}

	different := `{metadata: {name: shop, labels: {tier: web}}, spec: {` + toCluster + `, source: {repoURL: other, path: p}}}`
	a.refuses(a.act(argocd.Upsert, applicationOptions{}, different), apierrors.IsBadRequest, "use upsert flag")

	a.Must(a.act(argocd.Upsert, applicationOptions{Overwrite: true}, different))
	a.has("metadata.labels", `{"team":"a","tier":"web"}`, "spec.source.repoURL", "other", "status.health.status", "Healthy")
	a.lastWas(argocd.Upserted)

	generated := a.Must(a.act(argocd.Upsert, applicationOptions{}, `{metadata: {generateName: pr-}, spec: {`+soundSpec+`}}`))
	if name := generated.GetName(); !strings.HasPrefix(name, "pr-") || len(name) != len("pr-")+5 {
		t.Errorf("the generated name is %q", name)
	}
}

func TestChecksOfASpec(t *testing.T) {
	a := newSubjectApp(t)
	a.Must(a.Create(argocd.Projects, argocd.Namespace,
		`{metadata: {name: team}, spec: {sourceRepos: [ours], destinations: [{server: "*", namespace: team}]}}`))
	a.must(argocd.Upsert, shopWithIt)

	const (
		hydrated = toCluster + `, sourceHydrator: {drySource: {repoURL: %q, path: p, targetRevision: x}, ` +
			`syncSource: {targetBranch: %q, path: out, repoURL: theirs}}`
		twoTools = toCluster + `, source: {repoURL: r, path: p, helm: {values: v}, kustomize: {namePrefix: x}}`
	)

	for spec, want := range map[string]string{
		"project: nope": `app is not allowed in project "nope", or the project does not exist`,
		fromGit:         "application destination spec for shop is invalid: Destination server missing from app spec",
		toCluster:       "InvalidSpecError: spec.source.repoURL and either spec.source.path or spec.source.chart are required",
		twoTools:        "multiple application sources defined: Kustomize,Helm",

		"destination: {name: nope}":                          "there are no clusters with this name: nope",
		"sources: [{name: a}, {name: a}]":                    "application shop has duplicate source name: a",
		toCluster + ", source: {repoURL: r, chart: c}":       "spec.source.targetRevision is required if the manifest source is a helm chart",
		toCluster + ", sources: [{repoURL: r}]":              "source.ref are required for source 1",
		fmt.Sprintf(hydrated, "", ""):                        "drySource.repoURL is required;InvalidSpecError: spec.sourceHydrator.syncSource.targetBranch",
		fmt.Sprintf("project: team, "+hydrated, "ours", "b"): "sync source repo theirs is not permitted in project 'team'",
		"project: team, " + soundSpec: "application repo r is not permitted in project 'team';InvalidSpecError: application " +
			"destination server 'in-cluster' and namespace 'web' do not match any of the allowed destinations in project 'team'",
		"source: 5": "cannot read the spec",
	} {
		for _, action := range []events.Action{argocd.Upsert, argocd.Update, argocd.UpdateSpec} {
			a.refuses(a.act(action, applicationOptions{}, `{metadata: {name: shop}, spec: {`+spec+`}}`), apierrors.IsBadRequest, want)
		}
	}

	a.refuses(a.act(argocd.Amend, applicationOptions{}, `{"spec":null}`), apierrors.IsBadRequest, "Destination server missing")

	for metadata, want := range map[string]string{
		"": "resource name may not be empty", `name: shop, resourceVersion: "5"`: "resourceVersion should not be set",
	} {
		a.refuses(a.act(argocd.Upsert, applicationOptions{}, `{metadata: {`+metadata+`}, spec: {`+soundSpec+`}}`), apierrors.IsBadRequest, want)
	}

	a.Must(a.act(argocd.Update, applicationOptions{SkipValidation: true}, `{metadata: {name: shop}, spec: {`+twoTools+`}}`))
	a.must(argocd.Update, `{metadata: {name: shop}, spec: {`+toCluster+`, sources: [{repoURL: r, ref: values}]}}`)
}

func TestAnApplicationGoesByItsControlNamespace(t *testing.T) {
	a := newSubjectApp(t)
	a.key.Namespace = "agent"
	a.Must(a.Create("namespaces", "", `metadata: {name: agent, labels: {`+argocd.ControlLabel+`: "true"}}`))
	a.refuses(a.act(argocd.Upsert, applicationOptions{}, shopWithIt), apierrors.IsBadRequest, "not allowed in project")

	a.Must(a.Create(argocd.Projects, "agent",
		`{metadata: {name: default}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`))
	a.must(argocd.Upsert, shopWithIt)
	a.must(argocd.Sync, "{}")
}

func TestAnEditLeavesStatusAndOperation(t *testing.T) {
	a := newSubjectApp(t)
	a.must(argocd.Upsert, `{metadata: {name: shop, labels: {a: b}}, spec: {`+soundSpec+`}, status: {sourceType: Helm}}`)

	a.must(argocd.Amend, `{"operation":{"sync":{}},"status":null,"spec":{"source":{"path":"patched","helm":{}}}}`)
	a.has("operation", "", "status.sourceType", "Helm", "spec.source", `{"path":"patched","repoURL":"r"}`)

	a.must(argocd.UpdateSpec, shopWithIt)
	a.has("metadata.labels.a", "b", "spec.source.path", "p")

	a.must(argocd.Update, shopWithIt)
	a.has("metadata.labels", "", "status.sourceType", "Helm")

	written := len(a.Log)
	if a.must(argocd.Update, shopWithIt); len(a.Log) != written {
		t.Error("an update that changed nothing was written")
	}
}

func TestAnEditOfAnEarlierVersion(t *testing.T) {
	for _, test := range []struct{ theirs, myMetadata, mySource, conflict, path, value string }{
		{`{"status":{"sourceType":"Helm"}}`, "labels: {a: b}", "path: mine", "", "spec.source.path", "mine"},
		{`{"spec":{"source":{"path":"theirs"}}}`, "labels: {a: b}", "path: p, ref: x", "", "spec.source", `{"path":"theirs","ref":"x","repoURL":"r"}`},
		{`{"spec":{"source":{"path":"same"}}}`, "labels: {a: b}", "path: same", "", "spec.source.path", "same"},
		{`{"metadata":{"labels":{"c":"d"}}}`, "labels: {}", "path: p", "", "metadata.labels", `{"c":"d"}`},
		{`{"metadata":{"finalizers":["a/b"]}}`, "labels: {a: c}", "path: p", "", "metadata.finalizers", `["a/b"]`},
		{`{"spec":{"source":{"path":"theirs"}}}`, "labels: {a: b}", "path: mine", "spec.source.path changed after", "spec.source.path", "theirs"},
		{`{"metadata":{"labels":{"a":"c"}}}`, "labels: {}", "path: p", "metadata.labels.a changed after", "metadata.labels.a", "c"},
		{`{"spec":{"source":null}}`, "labels: {a: b}", "path: mine", "spec.source changed after", "spec.source", ""},
	} {
		a := newSubjectApp(t)
		a.must(argocd.Upsert, `{metadata: {name: shop, labels: {a: b}}, spec: {`+soundSpec+`}}`)

		base := a.Get(a.key)
		a.Must(a.Patch(a.key, test.theirs))

		result := a.act(argocd.Update, applicationOptions{Base: message.JSON[message.Application]{base.JSON}}, fmt.Sprintf(
			`{metadata: {name: shop, resourceVersion: "%d", %s}, spec: {%s, source: {repoURL: r, %s}}}`,
			base.Position, test.myMetadata, toCluster, test.mySource))
		if test.conflict == "" {
			a.Must(result)
		} else {
			a.refuses(result, apierrors.IsConflict, test.conflict)
		}

		a.has(test.path, test.value)
	}
}

func TestRemovalOfAnApplication(t *testing.T) {
	const (
		cascade, deployed = argocd.ResourcesFinalizer, `{history: [{id: 0, deployedAt: "2026-01-01T00:00:00Z"}]}`
		gone              = "gone"
	)

	for _, test := range []struct {
		finalizers, status string
		options            applicationOptions
		want               string
	}{
		{"", "{}", applicationOptions{}, gone},
		{cascade, "{}", applicationOptions{Propagation: "foreground"}, gone},
		{cascade + ", a/b", "{}", applicationOptions{}, `["a/b"]`},
		{"", deployed, applicationOptions{}, `["` + cascade + `"]`},
		{cascade + "/background", deployed, applicationOptions{}, `["` + cascade + `/background"]`},
		{cascade, deployed, applicationOptions{Propagation: "Background"}, `["` + cascade + `/background"]`},
		{cascade + "/foreground", deployed, applicationOptions{Orphan: true}, gone},
	} {
		a := newSubjectApp(t)
		a.must(argocd.Upsert, `{metadata: {name: shop, finalizers: [`+test.finalizers+`]}, spec: {`+soundSpec+`}, status: `+test.status+`}`)
		a.refuses(a.act(argocd.Remove, applicationOptions{Orphan: true, Propagation: "background"}, ""),
			apierrors.IsBadRequest, "cannot set propagation policy when cascading is disabled")
		a.Must(a.act(argocd.Remove, test.options, ""))

		if test.want == gone {
			a.lastWas(events.Deleted)

			continue
		}

		a.must(argocd.Remove, "")
		a.lastWas(events.DeletionRequested)
		a.has("metadata.finalizers", test.want, "metadata.deletionGracePeriodSeconds", "0")
		a.refuses(a.act(argocd.Sync, applicationOptions{}, "{}"), isOutOfTurn, "application is deleting")
	}
}

func TestKubectlDeletesAnApplicationThatHasDeployedNothing(t *testing.T) {
	const cascading = `{metadata: {name: shop, finalizers: [` + argocd.ResourcesFinalizer + `]}, spec: {` + soundSpec + `}}`

	a := newSubjectApp(t)
	a.must(argocd.Upsert, cascading)
	a.Must(a.Delete(a.key))
	a.lastWas(events.Created, events.Deleted)

	a.must(argocd.Upsert, cascading)
	a.Must(a.Patch(a.key, `{"status":{"resources":[{"kind":"Service","name":"web"}]}}`))
	a.Must(a.Delete(a.key))
	a.lastWas(events.DeletionRequested)
}

func TestAnApplicationHasOnlySoManySources(t *testing.T) {
	a := newSubjectApp(t)
	with := func(sources int) string {
		return `{metadata: {name: shop}, spec: {` + toCluster + `, sources: [` + strings.Repeat("{repoURL: r, path: p},", sources) + `]}}`
	}

	a.refuses(a.act(argocd.Upsert, applicationOptions{}, with(101)), apierrors.IsBadRequest, "at most 100 sources")
	a.must(argocd.Upsert, with(100))
}

// To Helm a null is a value, which takes away the chart's default.
func TestAnUpdateOfAnEarlierVersionKeepsNulls(t *testing.T) {
	a := newSubjectApp(t)
	with := func(version, values string) string {
		return fmt.Sprintf(`{metadata: {name: shop, resourceVersion: %q}, spec: {%s, source: {repoURL: r, path: p, helm: {valuesObject: {%s}}}}}`,
			version, toCluster, values)
	}

	a.must(argocd.Upsert, with("", "kept: null, dropped: null"))
	base := a.Get(a.key)

	a.must(argocd.Update, with("", "kept: null, dropped: null, theirs: 1"))
	a.Must(a.act(argocd.Update, applicationOptions{Base: message.JSON[message.Application]{base.JSON}},
		with(base.Position.String(), "kept: null, mine: null")))
	a.has("spec.source.helm.valuesObject", `{"kept":null,"mine":null,"theirs":1}`)
}
