package harness_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/harness"
)

func TestAProjectsLimitsHoldWithoutValidation(t *testing.T) {
	w := newAppWorld(t)
	limits := argocd.ProjectKey(sharedNamespace, "shop")
	lax := appNaming(harness.References{Repository: "code", SkipRepoValidation: true})

	w.Must(w.Patch(limits, `{"spec":{"sourceRepos":["https://git.example/other"]}}`))
	w.refused(w.app(argocd.Upsert, lax, appPlain), http.StatusBadRequest, "is not permitted in project")

	w.Must(w.Patch(limits, `{"spec":{"sourceRepos":["*"],"destinations":[{"server":"https://prod.example","namespace":"*"}]}}`))
	w.refused(w.app(argocd.Upsert, lax, appPlain), http.StatusBadRequest, "allowed destinations")
	w.refused(w.app(argocd.Upsert, lax, `{"spec":{"project":7}}`), http.StatusBadRequest, "must be a string")
}

func TestAskingForTheDefaultAppProjectEscapesNoLimits(t *testing.T) {
	w := newWorld(t)
	own := at(shop, "own")
	own.Agent = "own"

	w.ok(create(w, harness.Agents, own, agent))
	w.ok(create(w, harness.ArgoProjects, own, argoProject("narrow", `{"sourceRepos":["https://git.example/other"]}`)))

	found, err := harness.ResolveAgent(w, shop, "own")
	w.ok(err)

	request := appRequest{Step: argocd.Upsert, Beside: harness.Beside{
		Scope: shop, References: harness.References{Agent: "own", SkipRepoValidation: true},
	}}
	command, err := request.CommandFor(found, "web", []byte(`{"spec":{"project":"default",`+appDestination+`,`+appSource+`}}`))
	w.ok(err)

	command.Credential = w.member("dana", "edit", shop.Namespace()).credential
	w.refused(w.Do(command).Err, http.StatusBadRequest, "is not permitted in project 'narrow'")
}

func TestARollbackToAForbiddenSourceTakesOverride(t *testing.T) {
	w := newAppWorld(t)
	w.ok(w.app(argocd.Upsert, appRequest{}, appPlain))
	w.Must(w.Patch(appKey, `{"status":{"history":[{"id":1,"revision":"a","deployedAt":"2026-01-01T00:00:00Z",`+
		`"source":{"repoURL":"https://git.example/old","path":"p"}}]}}`))

	limits := argocd.ProjectKey(sharedNamespace, "shop")
	w.Must(w.Patch(limits, `{"spec":{"sourceRepos":["https://git.example/shop"]}}`))
	w.refused(w.app(argocd.Rollback, appRequest{}, `{"id":1}`), http.StatusForbidden, "cannot override")

	w.Must(w.Patch(limits, `{"spec":{"sourceRepos":["*"]}}`))
	w.ok(w.app(argocd.Rollback, appRequest{}, `{"id":1}`))
}

func TestWhatAnApplicationNamesByIdentifierIsInUse(t *testing.T) {
	w := newAppWorld(t)
	elsewhere := strings.Replace(appPlain, "example/shop", "example/other", 1)

	w.ok(w.app(argocd.Upsert, appNaming(harness.References{Cluster: "prod", Repositories: []string{"code"}}), elsewhere))
	w.refused(remove(w, harness.Clusters, at(shop, "prod"), false), http.StatusBadRequest, "in use by 1 applications")
	w.refused(remove(w, harness.Repositories, at(shop, "code"), false), http.StatusBadRequest, "in use by 1 applications")

	// The account's "code" is not the one that the project means.
	admin := &world{World: w.World, t: t}
	w.ok(create(admin, harness.Repositories, at(account, "code"), repository("https://git.example/all", "secret")))
	w.ok(remove(admin, harness.Repositories, at(account, "code"), false))
	w.ok(remove(w, harness.Repositories, at(shop, "code"), true))
}

func TestKsonnetStaysWithItsSource(t *testing.T) {
	w := newAppWorld(t)
	spec := func(paths ...string) string {
		const source = `{"repoURL":"https://git.example/shop","path":"`

		return `{"spec":{` + appDestination + `,"sources":[` + source + strings.Join(paths, `"},`+source) + `"}]}}`
	}
	sent := strings.Replace(spec("a", "b"), `"path":"b"`, `"path":"b","ksonnet":{"environment":"e"}`, 1)

	ksonnet, err := harness.KsonnetIn(gjson.Get(sent, "spec"))
	w.ok(err)
	w.ok(w.app(argocd.Upsert, appRequest{Beside: harness.Beside{Ksonnet: ksonnet}}, sent))

	for paths, want := range map[string]string{
		"a b": `["b"]`, "b a": `["b"]`, "b": `["b"]`, "c a b": `["b"]`, "a edited": `["edited"]`, "a": `[]`, "c a": `[]`,
	} {
		w.Must(w.Patch(appKey, spec(strings.Fields(paths)...)))
		w.appShows(`spec.sources.#(ksonnet.environment=="e")#.path`, want)
	}
}
