package agent_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/services/servicetest"
)

func TestAnAutomatedApplicationFollowsGitAndIsHealed(t *testing.T) {
	l := newLoop(t)
	first := l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "one"), "shop/b.yaml": configMap("b", "one")})

	shop := l.create("argocd", "shop", automated)
	shop.is("status.sync.status", "Synced", "status.health.status", "Healthy", "status.history.0.revision", first,
		"status.operationState.operation.info.#.value", "sha256:")

	l.Expect(t, http.StatusOK, "PATCH "+configMaps+"a", `{"data":{"value":"drifted"}}`)
	l.await(configMaps+"a", "data.value", "one")
	shop.is("operation", "", "status.operationState.operation.sync.resources.#.name", `["a"]`, "status.history.#", "1")

	second := l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "two"), "shop/b.yaml": ""})
	shop.refresh()
	shop.is("status.history.1.revision", second, "status.sync.status", "Synced", "status.resources.#.name", `["a"]`)
	l.await(configMaps+"a", "data.value", "two")
	l.exists("b", false)

	l.Expect(t, http.StatusOK, "DELETE /api/v1/applications/shop", "")
	shop.is("reason", "NotFound")
	l.exists("a", false)
}

func TestAnIdleApplicationMakesNoEvents(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "one")})
	l.create("argocd", "broken").is("status.conditions.0.type", "ComparisonError")
	l.create("argocd", "shop", automated).is("status.operationState.phase", "Succeeded")

	// Another agent, which looks often, finds nothing to add either.
	l.stop()

	before, listings := l.Latest(t).Position, l.git.Listings()
	l.start(100 * time.Millisecond)
	servicetest.Poll(t, "several refreshes", func() bool { return l.git.Listings() > listings+6 })

	for _, event := range l.Events(t, before) {
		t.Errorf("%s of %v: %s", event.Type, event.Key, event.Body)
	}
}

func TestAFailedOrEmptyRenderNeverPrunes(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "one"), "shop/README.md": "The shop"})

	shop := l.create("argocd", "shop", automated)
	shop.is("status.operationState.phase", "Succeeded")

	l.git.Commit(map[string]string{"shop/a.yaml": strings.Replace(configMap("a", "one"), "apiVersion", "apiversion", 1)})
	shop.refresh()
	shop.is("status.sync.status", "Unknown", "status.conditions.0.message", "a.yaml", "status.resources.0.requiresPruning", "")
	shop.ends(`{"sync":{"prune":true}}`, "Error", "a.yaml")

	l.git.Commit(map[string]string{"shop/a.yaml": ""})
	shop.refresh()
	shop.is("status.sync.status", "OutOfSync", "status.conditions.0.message", "allowEmpty")
	shop.ends(`{"sync":{"prune":true}}`, "Error", "allowEmpty")
	l.exists("a", true)

	shop.patch(`{"spec":{"syncPolicy":{"automated":{"allowEmpty":true}}}}`)
	shop.is("status.sync.status", "Synced", "status.operationState.phase", "Succeeded")
	l.exists("a", false)
}

func TestTheProjectBindsHoweverAnApplicationWasWritten(t *testing.T) {
	l := newLoop(t)
	l.Expect(t, http.StatusCreated, "POST /api/v1/namespaces/kube-system/configmaps", `{"metadata":{"name":"private"}}`)
	l.git.Commit(map[string]string{
		"source/a.yaml": configMap("a", "one"), "place/a.yaml": configMap("a", "one"), "outsider/a.yaml": configMap("a", "one"),
		"kind/a.yaml": configMap("a", "one"), "kind/n.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: more}}",
		"peek/a.yaml": configMap("a", "one"),
		"peek/p.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: private, namespace: kube-system}}",
	})

	l.project("elsewhere", `"sourceRepos":["https://git.example/*"],"destinations":[{"server":"*","namespace":"*"}]`)
	l.project("nowhere", `"sourceRepos":["*"],"destinations":[{"server":"*","namespace":"other"}]`)
	l.project("narrow", `"sourceRepos":["*"],"destinations":[{"server":"*","namespace":"default"}]`)

	outsider := l.create("default", "outsider", `"project":"narrow"`, automated)

	for name, project := range map[string]string{"source": "elsewhere", "place": "nowhere", "absent": "missing"} {
		refused := l.create("argocd", name, `"project":"`+project+`"`, automated)
		refused.is("status.conditions.0.type", "InvalidSpecError", "status.conditions.0.message", project)
		refused.ends(`{"sync":{}}`, "Error", project)
	}

	l.create("argocd", "kind", `"project":"narrow"`).ends(`{"sync":{}}`, "Failed", "")

	peek := l.create("argocd", "peek", `"project":"narrow"`)
	peek.is(`status.resources.#(name=="private").status`, "Unknown", `status.resources.#(name=="private").health.status`, "Missing")
	peek.ends(`{"sync":{}}`, "Failed", "")

	l.exists("a", false)
	outsider.is("status", "")

	l.Expect(t, http.StatusOK, "PATCH "+argoAPI+"argocd/appprojects/narrow", `{"spec":{"sourceNamespaces":["default"]}}`)
	l.await(configMaps+"a", `metadata.annotations.argocd\.argoproj\.io/tracking-id`, "default_outsider:/ConfigMap:default/a")
}

func TestAFailedSyncIsRetriedAndThenLeftAlone(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/a.yaml": configMap("Not_A_Name", "one")})

	shop := l.create("argocd", "shop", `"syncPolicy":{"automated":{"selfHeal":true},"retry":{"limit":2,"backoff":{"duration":"1ms"}}}`)
	shop.is("status.operationState.phase", "Failed", "status.operationState.message", "retried 2 times",
		"status.conditions.0.type", "SyncError", "operation", "")

	fixed := l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "one")})
	shop.refresh()
	shop.is("status.history.0.revision", fixed, "status.conditions", "")
}

func TestAWindowHoldsUpASyncUntilItIsTerminatedOrLetThrough(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "one")})

	const window = `{"spec":{"syncWindows":[{"kind":"deny","schedule":"* * * * *","duration":"1h","applications":["*"]}]}}`

	l.Expect(t, http.StatusOK, "PATCH "+argoAPI+"argocd/appprojects/default", window)

	shop := l.create("argocd", "shop", automated)
	shop.is("status.sync.status", "OutOfSync", "status.health.status", "Missing", "operation", "")
	shop.patch(`{"operation":{"sync":{}}}`)
	shop.is("status.operationState.message", "blocked by sync window")

	l.Expect(t, http.StatusOK, "DELETE /api/v1/applications/shop/operation", "")
	shop.is("status.operationState.phase", "Failed", "status.operationState.message", "Operation terminated", "operation", "")
	l.exists("a", false)

	l.Expect(t, http.StatusOK, "PATCH "+argoAPI+"argocd/appprojects/default", strings.Replace(window, `"kind"`, `"manualSync":true,"kind"`, 1))
	shop.ends(`{"sync":{}}`, "Succeeded", "")
	l.exists("a", true)
}

func TestASyncKeepsToItsCommitWhenAnotherAgentGoesOn(t *testing.T) {
	l := newLoop(t)

	const later = `argocd.argoproj.io/sync-wave: "1"`

	first := l.git.Commit(map[string]string{
		"shop/claim.yaml": `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		"shop/a.yaml": configMap("a", "one", later),
	})

	shop := l.create("argocd", "shop")
	shop.patch(`{"operation":{"sync":{}}}`)
	shop.is("status.operationState.syncResult.resources.0.name", "disk", "status.operationState.syncResult.revision", first)
	l.stop()
	l.exists("a", false)

	second := l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "two", later)})
	l.Expect(t, http.StatusOK, "PATCH /api/v1/namespaces/default/persistentvolumeclaims/disk/status", `{"status":{"phase":"Bound"}}`)
	l.start(time.Hour)

	shop.is("status.history.0.revision", first, "status.sync.revision", second, "status.sync.status", "OutOfSync")
	l.await(configMaps+"a", "data.value", "one")
}

func TestFieldsThatAreNotActedOnSaySo(t *testing.T) {
	l := newLoop(t)
	l.git.CommitOn("live", map[string]string{"out/a.yaml": configMap("a", "one")})

	l.create("argocd", "shop", `"sourceHydrator":{"drySource":{"repoURL":"`+l.git.URL+`","targetRevision":"HEAD","path":"in"},`+
		`"syncSource":{"targetBranch":"live","path":"out"}}`).
		is("status.conditions.0.message", "sourceHydrator is not acted on", "status.resources.0.name", "a")
}

func TestAProjectThatWantsSignaturesGetsNoUnsignedCommit(t *testing.T) {
	l := newLoop(t)
	l.git.Commit(map[string]string{"shop/a.yaml": configMap("a", "one")})
	l.Expect(t, http.StatusOK, "PATCH "+argoAPI+"argocd/appprojects/default", `{"spec":{"signatureKeys":[{"keyID":"4AEE18F83AFDEB23"}]}}`)

	shop := l.create("argocd", "shop", automated)
	shop.is("status.conditions.0.message", "signature")
	shop.ends(`{"sync":{"manifests":["{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"]}}`, "Error", "signed commits")
	l.exists("a", false)
}
