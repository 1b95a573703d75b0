package agent_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/document"
)

// staysAsItIs checks that a comparison leads to no sync.
func (a application) staysAsItIs() {
	a.t.Helper()

	before := a.Latest(a.t).Position
	a.refresh()

	for _, event := range a.Events(a.t, before) {
		if strings.HasPrefix(string(event.Type), "Sync") {
			a.t.Errorf("%s: %s", event.Type, event.Body)
		}
	}
}

func TestWhatASyncWouldSpareIsNotHealed(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{
		"shop/a.yaml": configMap("a", "one"), "shop/held.yaml": configMap("held", "one"),
		"shop/kept.yaml": configMap("kept", "one", "argocd.argoproj.io/sync-options: Prune=false"),
	})

	shop := l.create("argocd", "shop", automated)
	shop.is("status.operationState.phase", "Succeeded")
	l.Expect(t, http.StatusOK, "PATCH "+configMaps+"held", `{"metadata":{"finalizers":["example.com/hold"]}}`)

	second := l.git.Commit(map[string]string{"shop/held.yaml": "", "shop/kept.yaml": ""})
	shop.refresh()
	shop.is("status.history.1.revision", second, "status.sync.status", "OutOfSync")
	shop.staysAsItIs()
	shop.is("status.operationState.operation.sync.autoHealAttemptsCount", "")
}

func TestADryRunSetsOffNoAutomatedSync(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "one")})

	shop := l.create("argocd", "shop", `"syncPolicy":{"automated":{}}`)
	shop.is("status.operationState.phase", "Succeeded")
	l.Expect(t, http.StatusOK, "PATCH "+configMaps+"a", `{"data":{"value":"drifted"}}`)
	shop.is("status.sync.status", "OutOfSync")

	shop.ends(`{"sync":{"dryRun":true}}`, "Succeeded", "")
	shop.staysAsItIs()
	shop.is("status.operationState.operation.sync.dryRun", "true", "status.sync.status", "OutOfSync")
}

func TestAnAutomatedSyncFollowsItsDestinationOptionsAndProject(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "one")})
	l.project("narrow", `"sourceRepos":["*"],"destinations":[{"server":"*","namespace":"*"}]`)

	shop := l.create("argocd", "shop", `"project":"narrow"`, `"syncPolicy":{"automated":{"prune":true},"retry":{"limit":0}}`)
	shop.is("status.operationState.phase", "Succeeded")

	shop.patch(`{"spec":{"destination":{"namespace":"new"}}}`)
	shop.is("status.conditions.0.message", `"new" not found`)
	shop.staysAsItIs()

	shop.patch(`{"spec":{"syncPolicy":{"syncOptions":["CreateNamespace=true"]}}}`)
	shop.is("status.conditions.0.message", "not permitted in project narrow")

	l.Expect(t, http.StatusOK, "PATCH "+argoAPI+"argocd/appprojects/narrow",
		`{"spec":{"clusterResourceWhitelist":[{"group":"","kind":"Namespace"}]}}`)
	shop.is("status.sync.status", "Synced", "status.resources.#.namespace", `["new"]`, "status.conditions", "")
}

func TestSyncsInQuickSuccessionEachRunTheirHooks(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/hook.yaml": configMap("hook", "one", "argocd.argoproj.io/hook: PreSync")})

	shop, made := l.create("argocd", "shop", `"revisionHistoryLimit":1`), map[string]bool{}

	for range 3 {
		shop.ends(`{"sync":{}}`, "Succeeded", "")
		made[l.await(configMaps+"hook").Get("metadata.uid")] = true
	}

	if len(made) != 3 {
		t.Errorf("three syncs made %d hooks", len(made))
	}
}

func TestASyncEndsEvenIfItsResultsDoNotFit(t *testing.T) {
	l := newLoop(t)

	objects := make([]string, 60)
	for i := range objects {
		objects[i] = configMap(fmt.Sprint(strings.Repeat("a", 240), i), "one")
	}

	l.git.Commit(map[string]string{"shop/a.yaml": strings.Join(objects, "---\n")})

	shop := l.create("argocd", "shop", `"info":[{"name":"ballast","value":"`+strings.Repeat("x", document.MaxBytes-8000)+`"}]`)
	shop.ends(`{"sync":{}}`, "Succeeded", "")
	shop.is("status.sync.status", "Synced", "status.conditions.0.type", "TooManyResourcesWarning")

	l.git.Commit(map[string]string{"shop/b.yaml": configMap("b", "one", `argocd.argoproj.io/sync-wave: "1"`)})
	shop.ends(`{"sync":{}}`, "Error", "no room")
}

func TestNoSecretIsKeptWithASyncsManifests(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/a.yaml": strings.Join([]string{
		`{apiVersion: v1, kind: Secret, metadata: {name: sound}, stringData: {a: hunter2}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: misspelt}, stringdata: {a: hunter2}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: indented, stringData: {a: hunter2}}}`,
		`{apiVersion: core/v1, kind: secret, metadata: {name: miscalled}, stringData: {a: hunter2}}`,
		`{apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: route}, spec: {tls: {key: hunter2}}}`,
		`{apiVersion: v1, kind: BuildConfig, metadata: {name: build}, spec: {triggers: [{github: {secret: hunter2}}]}}`,
		`{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: form}, objects: [{stringData: {a: hunter2}}]}`,
	}, "\n---\n")})

	shop := l.create("argocd", "shop")
	shop.ends(`{"sync":{}}`, "Failed", "")

	if kept := l.Do(t, "GET "+shop.path+"/manifests", ""); kept.Get("items.#") != "7" ||
		strings.Contains(kept.Get("items"), "hunter2") {
		t.Errorf("got %s", kept.Body)
	}
}
