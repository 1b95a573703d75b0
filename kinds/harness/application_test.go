package harness_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/harness"
)

type appRequest = harness.ApplicationRequest

const (
	appDestination = `"destination":{"name":"in-cluster"}`
	appSource      = `"source":{"repoURL":"https://git.example/shop","path":"p"}`
	appPlain       = `{"spec":{` + appDestination + `,` + appSource + `}}`
)

var appKey = events.Key{Resource: argocd.Applications, Namespace: sharedNamespace, Name: "web"}

// newAppWorld is as an editor of the project shop sees it. That has the repository "code" and the cluster "prod".
func newAppWorld(t *testing.T) *world {
	t.Helper()

	w := newWorld(t)
	w.ok(create(w, harness.Repositories, at(shop, "code"), repository("https://git.example/shop", "secret")))
	w.ok(create(w, harness.Clusters, at(shop, "prod"), cluster("https://prod.example", "secret")))

	return w.member("dana", "edit", shop.Namespace())
}

// app takes a step on the application web, in the project shop unless the request names another.
func (w *world) app(step events.Action, request appRequest, payload string) error {
	w.t.Helper()

	if request.Step, request.Beside.Agent = step, "shared"; request.Beside.Scope == (harness.Scope{}) {
		request.Beside.Scope = shop
	}

	command, err := request.CommandFor(w.sharedAgent(), appKey.Name, []byte(payload))
	w.ok(err)

	if command.Credential = w.credential; step == argocd.Amend {
		command.MediaType = string(types.MergePatchType)
	}

	return w.Do(command).Err
}

func (w *world) appShows(path, want string) {
	w.t.Helper()

	if got := gjson.GetBytes(harness.ShowApplication(w.Get(appKey), false).JSON, path).Raw; got != want {
		w.t.Errorf("%s is shown as %s, want %s", path, got, want)
	}
}

func appNaming(references harness.References) appRequest {
	return appRequest{Beside: harness.Beside{References: references}}
}

func TestAnApplicationIsShownAsItWasSent(t *testing.T) {
	w := newAppWorld(t)

	const spec = `{` + appDestination + `,"project":"default","source":{"directory":{"jsonnet":{}},"helm":{},` +
		`"ksonnet":{"environment":"e"},"path":"p","repoURL":"https://git.example/shop"},"syncPolicy":{}}`

	ksonnet, err := harness.KsonnetIn(gjson.Parse(spec))
	w.ok(err)
	w.ok(w.app(argocd.Upsert, appRequest{Validate: true, Beside: harness.Beside{Ksonnet: ksonnet}},
		`{"metadata":{"namespace":"argocd"},"spec":`+spec+`,"status":{"sourceType":"Helm"},"operation":{"sync":{}}}`))

	w.appShows("spec", spec)
	w.appShows("metadata.@keys", `["resourceVersion","name","namespace","uid","generation","creationTimestamp"]`)
	w.appShows("metadata.namespace", `"argocd"`)
	same(t, w.Get(appKey).Get("[spec.project,spec.source.ksonnet,status,operation]").Raw, `["shop"]`)

	w.ok(w.app(argocd.Amend, appRequest{}, `{"metadata":{"annotations":{"a":"b"}},"spec":{"source":{"ksonnet":{"environment":"f"}}}}`))
	w.appShows("spec", strings.Replace(spec, `"e"`, `"f"`, 1))
	w.appShows("[metadata.namespace,metadata.annotations]", `["argocd",{"a":"b"}]`)
	w.refused(w.app(argocd.Amend, appRequest{}, `{"spec":{"source":{"ksonnet":7}}}`), http.StatusUnprocessableEntity, "ksonnet must be")

	w.ok(w.app(argocd.UpdateSpec, appRequest{}, appPlain))
	w.appShows("[metadata.namespace,metadata.annotations,spec.source.ksonnet,spec.project]", `["argocd",{"a":"b"},"shop"]`)
}

func TestAnApplicationIsReplacedOnlyByAnUpsert(t *testing.T) {
	w := newAppWorld(t)
	labelled := func(name string) string { return `{"metadata":{"labels":{"` + name + `":"1"}},` + appPlain[1:] }

	w.ok(w.app(argocd.Upsert, appRequest{}, labelled("a")))
	first := w.Get(appKey)

	w.ok(w.app(argocd.Upsert, appRequest{}, labelled("a")))
	w.ok(w.app(argocd.Update, appRequest{}, labelled("a")))
	same(t, w.Get(appKey), first)

	w.refused(w.app(argocd.Upsert, appRequest{}, labelled("b")), http.StatusConflict, "set upsert")
	w.refused(w.app(argocd.Upsert, appNaming(harness.References{Repository: "code"}), labelled("a")), http.StatusConflict, "differs")

	w.Must(w.Patch(appKey, `{"status":{"sourceType":"Helm"}}`))
	w.ok(w.app(argocd.Upsert, appRequest{Upsert: true}, labelled("b")))
	w.appShows("[metadata.labels,metadata.uid,status.sourceType]", `[{"b":"1"},"`+first.UID+`","Helm"]`)
	same(t, w.Log[len(w.Log)-1].Type, argocd.Upserted)
	same(t, w.Log[len(w.Log)-1].Actor.Name, "dana")

	stale := `{"metadata":{"resourceVersion":"` + first.Position.String() + `"},` + appPlain[1:]
	w.refused(w.app(argocd.Update, appRequest{}, stale), http.StatusConflict, "has been modified")
}

func TestTheChecksOfAnApplication(t *testing.T) {
	w := newAppWorld(t)
	elsewhere := strings.Replace(appPlain, "example/shop", "example/other", 1)
	twoTools := strings.Replace(appPlain, `"path":"p"`, `"path":"p","helm":{"version":"v3"},"plugin":{"name":"x"}`, 1)

	for _, c := range []struct {
		references harness.References
		validate   bool
		payload    string
		refusal    string
	}{
		{harness.References{Cluster: "missing"}, false, appPlain, `"missing" not found`},
		{harness.References{Cluster: "account.prod"}, false, appPlain, "not found"},
		{harness.References{Repository: "missing"}, false, appPlain, `"missing" not found`},
		{harness.References{Repositories: []string{"code", "org.code"}}, false, appPlain, `"code" not found in organization`},
		{harness.References{}, false, elsewhere, "is not registered"},
		{harness.References{SkipRepoValidation: true}, true, elsewhere, ""},
		{harness.References{Repository: "code"}, false, elsewhere, ""},
		{harness.References{Repository: "code"}, true, elsewhere, "is not registered"},
		{harness.References{Cluster: "prod"}, false, appPlain, ""},
		{harness.References{Cluster: "prod"}, true, appPlain, "spec.destination is not cluster"},
		{harness.References{}, false, twoTools, ""},
		{harness.References{}, true, twoTools, "multiple application sources"},
		{harness.References{}, false, `{"spec":{` + appDestination + `}}`, "repoURL"},
		{harness.References{}, false, `{}`, "Destination server missing"},
		{harness.References{}, false, `{"metadata":{"name":"other"},` + appPlain[1:], "does not match"},
	} {
		request, before := appNaming(c.references), len(w.Log)
		request.Upsert, request.Validate = true, c.validate

		if err := w.app(argocd.Upsert, request, c.payload); c.refusal == "" {
			w.ok(err)
		} else {
			w.refused(err, http.StatusBadRequest, c.refusal)
			same(t, len(w.Log), before)
		}
	}

	// A patch is answerable only for the repositories that it brings.
	w.Must(w.Patch(appKey, `{"spec":{"source":{"repoURL":"https://git.example/public"}}}`))
	w.ok(w.app(argocd.Amend, appRequest{}, `{"spec":{"source":{"path":"q"}}}`))
	w.refused(w.app(argocd.Amend, appRequest{}, `{"spec":{"source":{"repoURL":"https://git.example/new"}}}`),
		http.StatusBadRequest, "is not registered")
}

func TestOtherAPIsKeepWhatIsBesideAnApplication(t *testing.T) {
	w := newAppWorld(t)
	w.ok(w.app(argocd.Upsert, appNaming(harness.References{Repository: "code"}), appPlain))

	operator := w.member("olga", "admin", sharedNamespace)
	annotated := func(value string) string {
		return `{"metadata":{"annotations":{"` + argocd.HarnessAnnotation + `":` + value + `}}}`
	}
	whole := func(metadata string) []byte {
		return []byte(`{"metadata":{"name":"web"` + metadata + `},"spec":{"project":"shop",` + appDestination + `,` + appSource + `}}`)
	}
	patch := func(body string) events.Command {
		return events.Command{Action: events.Patch, Target: appKey, MediaType: string(types.MergePatchType), Payload: []byte(body)}
	}
	first := w.Get(appKey)

	for i, command := range []events.Command{
		argocd.ApplicationOptions{}.CommandFor(argocd.Upsert, appKey, whole("")),
		argocd.ApplicationOptions{}.CommandFor(argocd.Update, appKey, whole("")),
		{Action: events.Replace, Target: appKey, Payload: whole(`,"resourceVersion":"` + first.Position.String() + `"`)},
		patch(annotated("null")),
		patch(annotated(`"{}"`)),
	} {
		command.Credential = operator.credential
		w.Must(w.Do(command))
		same(t, harness.BesideOf(w.Get(appKey)).Repository, "code")

		if i < 2 {
			same(t, w.Get(appKey), first)
		}
	}

	// A copy is another application.
	copied, err := document.Encode(w.Read(appKey).GetAnnotations())
	w.ok(err)
	w.Must(w.Delete(appKey))
	w.Must(w.Do(events.Command{
		Action: events.Create, Target: appKey, Credential: operator.credential, Payload: whole(`,"annotations":` + string(copied)),
	}))
	same(t, w.Get(appKey).Get("metadata.annotations").Exists(), false)
}

func TestHowAnApplicationIsDeleted(t *testing.T) {
	const hold, cascade = `"example.com/hold"`, `"` + argocd.ResourcesFinalizer + `/background"`

	for name, c := range map[string]struct {
		removal  argocd.ApplicationOptions
		deployed bool
		left     string
	}{
		"nothing deployed":       {argocd.ApplicationOptions{}, false, `[` + hold + `]`},
		"cascade":                {argocd.ApplicationOptions{Propagation: "background"}, true, `[` + hold + `,` + cascade + `]`},
		"no cascade":             {argocd.ApplicationOptions{Orphan: true}, true, `[` + hold + `]`},
		"only the cascade holds": {argocd.ApplicationOptions{DropFinalizers: true, Propagation: "background"}, true, `[` + cascade + `]`},
		"nothing holds":          {argocd.ApplicationOptions{DropFinalizers: true}, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newAppWorld(t)
			w.ok(w.app(argocd.Upsert, appRequest{},
				`{"metadata":{"finalizers":[`+hold+`,"`+argocd.ResourcesFinalizer+`"]},`+appPlain[1:]))

			if c.deployed {
				w.Must(w.Patch(appKey, `{"status":{"resources":[{"kind":"Service"}]}}`))
			}

			if w.ok(w.app(argocd.Remove, appRequest{Options: c.removal}, "")); c.left != "" {
				w.appShows("metadata.finalizers", c.left)
				w.refused(w.app(argocd.Upsert, appRequest{Upsert: true}, appPlain), http.StatusConflict, "is being deleted")
				w.ok(w.app(argocd.Remove, appRequest{Options: argocd.ApplicationOptions{Orphan: true, DropFinalizers: true}}, ""))
			}

			same(t, w.Get(appKey), nil)
		})
	}
}

func TestAnApplicationIsClosedToAnotherProject(t *testing.T) {
	w := newAppWorld(t)
	other, viewer := w.member("bo", "admin", blog.Namespace()), w.member("vic", "view", shop.Namespace())
	inBlog := appRequest{Upsert: true, Beside: harness.Beside{Scope: blog, References: harness.References{SkipRepoValidation: true}}}
	steps := []events.Action{argocd.Update, argocd.UpdateSpec, argocd.Amend, argocd.Remove, argocd.Sync, argocd.Rollback, argocd.Terminate}

	missing := other.app(argocd.Update, inBlog, appPlain)
	other.refused(missing, http.StatusNotFound, "not found")
	other.refused(other.app(argocd.Upsert, inBlog, `{"spec":{"project":"shop"}}`), http.StatusBadRequest, "is not mapped")
	other.refused(other.app(argocd.Upsert, inBlog, `{"spec":{"destination":{"server":"https://prod.example"},`+appSource+`}}`),
		http.StatusBadRequest, "has no cluster")

	w.ok(w.app(argocd.Upsert, appRequest{}, appPlain))
	first := w.Get(appKey)

	for _, step := range steps {
		other.refused(other.app(step, inBlog, appPlain), http.StatusNotFound, missing.Error())
		other.refused(other.app(step, appRequest{}, appPlain), http.StatusForbidden, "cannot")
		viewer.refused(viewer.app(step, appRequest{}, appPlain), http.StatusForbidden, "cannot")
	}

	w.refused(w.app(argocd.Amend, appRequest{}, `{"spec":{"project":"blog"}}`), http.StatusBadRequest, "is not mapped")
	w.refused(w.app(argocd.Sync, appRequest{}, `{"manifests":["{}"]}`), http.StatusForbidden, "cannot override")
	same(t, w.Get(appKey), first)

	// Moved by whoever runs the agent, it does not bring along what it named in its old project.
	w.ok(w.app(argocd.Update, appNaming(harness.References{Repository: "code"}), appPlain))
	w.Must(w.Patch(appKey, `{"spec":{"project":"blog"}}`))
	same(t, harness.BesideOf(w.Get(appKey)).ReferencesIn(blog, "shared").Repository, "")
	other.ok(other.app(argocd.Amend, inBlog, `{"metadata":{"labels":{"a":"b"}}}`))
	same(t, harness.BesideOf(w.Get(appKey)).Repository, "")
}

func TestAnApplicationBringsItsProjectAnAppProject(t *testing.T) {
	w := newAppWorld(t)
	wiki := harness.Scope{Account: "acct", Org: "web", Project: "wiki"}
	request := appRequest{Beside: harness.Beside{Scope: wiki}}

	w.ok(create(&world{World: w.World, t: t}, harness.Projects, at(web, "wiki"), project))
	w = w.member("wes", "edit", wiki.Namespace())

	w.refused(w.app(argocd.Upsert, request, appPlain), http.StatusBadRequest, "is not registered")
	same(t, len(w.sharedAgent().ArgoProjects(w, wiki)), 0)

	request.Beside.SkipRepoValidation = true
	w.ok(w.app(argocd.Upsert, request, appPlain))
	w.appShows("spec.project", `"harness-acct-web-wiki"`)
	same(t, w.Log[len(w.Log)-1].Command, w.Log[len(w.Log)-3].Command)
}
