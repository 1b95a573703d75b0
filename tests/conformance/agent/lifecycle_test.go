package agent

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/tests/servers"
)

func healsDrift(s *scene) {
	commit := s.commit(map[string]string{"web.yaml": deployment("web:1"), "a.yaml": configMap("a", "1", "")})
	s.declare("", automated)
	s.becomes(syncedAt(commit))

	s.inCluster(http.MethodPatch, "deployments/web", "{metadata: {labels: {added: by-hand}}, spec: {replicas: 7}}")
	s.comesToHold("deployments/web", fields{"spec.replicas": "2", "metadata.labels.added": "by-hand"})
	s.ends(syncedAt(commit))

	s.inCluster(http.MethodDelete, "configmaps/a", "")
	s.comesToHold("configmaps/a", fields{"data.value": "1"})
	s.ends(syncedAt(commit))
	s.logged("SyncSucceeded", byPolicy(commit), byPolicy(commit), byPolicy(commit))
}

func prunes(s *scene) {
	first := s.commit(map[string]string{"a.yaml": configMap("kept", "1", ""), "b.yaml": configMap("dropped", "1", "")})
	s.declare("", "")
	s.inCluster(http.MethodPost, "configmaps", configMap("stranger", "1", ""))
	s.order("sync", "{}")
	s.ends(syncedAt(first))

	second := s.commit(map[string]string{"b.yaml": ""})
	s.order("sync", "{}")
	s.ends(fields{phase: "Succeeded", syncStatus: "OutOfSync", resultOf("dropped", "status"): "PruneSkipped"})
	s.holds("configmaps/dropped", fields{"data.value": "1"})

	s.order("sync", "prune: true")
	s.ends(fields{phase: "Succeeded", syncedTo: second, resultOf("dropped", "status"): "Pruned"})
	s.comesToHold("configmaps/dropped", gone)
	s.becomes(syncedAt(second))

	// Neither a source that cannot be read nor one with nothing in it takes anything away.
	for _, files := range []map[string]string{{"a.yaml": "{broken"}, {"a.yaml": "", "README.md": "nothing here"}} {
		s.commit(files)
		s.order("sync", "prune: true")
		s.ends(fields{phase: "Error"})
		s.holds("configmaps/kept", fields{"data.value": "1", "metadata.deletionTimestamp": ""})
	}
	s.holds("configmaps/stranger", fields{"data.value": "1"})
	if failures := s.events("&type=SyncFailed"); len(failures) != 2 {
		s.Errorf("the log has these failures, want two: %v", failures)
	}
}

func rollsBack(s *scene) {
	first := s.commit(map[string]string{"web.yaml": deployment("web:1")})
	s.declare("", "revisionHistoryLimit: 1")
	s.order("sync", "{}")
	s.ends(syncedAt(first))

	second := s.commit(map[string]string{"web.yaml": deployment("web:2"), "new.yaml": configMap("new", "1", "")})
	s.order("sync", "{}")
	s.check(s.ends(syncedAt(second)), fields{"status.history.#.id": "[1]"})
	s.holds("deployments/web", fields{image: "web:2"})

	// The status has forgotten the first sync, and the log has not.
	s.order("rollback", "{id: 0, prune: true}")
	s.ends(fields{phase: "Succeeded", syncedTo: first, syncStatus: "OutOfSync", "status.history.0.id": "2"})
	s.holds("deployments/web", fields{image: "web:1"})
	s.comesToHold("configmaps/new", gone)

	s.check(s.events("&type=RollbackRequested")[0], fields{"actor.name": servers.MemberName})
	manifests := s.logged("SyncSucceeded", byMember(first), byMember(second), byMember(first))
	s.check(manifests[1], fields{`items.#(kind=="Deployment").` + image: "web:2"})
	if manifests[2].Raw != manifests[0].Raw {
		s.Errorf("the rollback applied %s, want %s", manifests[2], manifests[0])
	}
}

func deletesWhatItDeployed(s *scene) {
	commit := s.commit(map[string]string{
		"web.yaml": deployment("web:1"), "a.yaml": configMap("slow", "1", ""),
		"b.yaml": configMap("spared", "1", "argocd.argoproj.io/sync-options: Delete=false"),
	})
	s.declare("", automated)
	s.becomes(syncedAt(commit))
	s.inCluster(http.MethodPost, "configmaps", fmt.Sprintf(`metadata: {name: child, ownerReferences: [
		{apiVersion: apps/v1, kind: Deployment, name: web, uid: %s, blockOwnerDeletion: true}]}`,
		s.holds("deployments/web", nil).Get("metadata.uid")))
	s.inCluster(http.MethodPatch, "configmaps/slow", "metadata: {finalizers: [example.com/held]}")

	s.send(s.member, http.MethodDelete, "/api/v1/applications/"+s.name+"?cascade=true", "")
	s.comesToHold("deployments/web", gone)
	s.holds("configmaps/child", gone)
	s.comesToHold("configmaps/slow", fields{"metadata.deletionGracePeriodSeconds": "0"})
	s.check(s.becomes(nil), fields{"metadata.name": s.name})

	s.inCluster(http.MethodPatch, "configmaps/slow", "metadata: {finalizers: null}")
	s.becomes(gone)
	s.holds("configmaps/slow", gone)
	s.holds("configmaps/spared", fields{"data.value": "1", "metadata.deletionTimestamp": ""})
	s.logged("SyncSucceeded", byPolicy(commit))
}

// adopts finds the objects as Argo CD leaves them, with its annotation and kubectl's record of what was applied.
func adopts(s *scene) {
	deploy := func(name, trackedAs, data string) string {
		tracking := fmt.Sprintf(`"argocd.argoproj.io/tracking-id": "%s:/ConfigMap:adoption/%s"`, trackedAs, name)
		format := `{"apiVersion": "v1", "kind": "ConfigMap", "data": %s,
			"metadata": {"name": %q, "namespace": "adoption", "annotations": {%s}}}`
		applied := fmt.Sprintf(format, data, name, tracking)
		return s.inCluster(http.MethodPost, "configmaps?fieldManager=argocd-controller", fmt.Sprintf(format, data, name,
			fmt.Sprintf(`%s, "kubectl.kubernetes.io/last-applied-configuration": %q`, tracking, applied))).Get("metadata.uid").Str
	}
	s.makeNamespace()
	deploy("same", s.name, `{"value": "1"}`)
	changed := deploy("changed", s.name, `{"value": "1", "obsolete": "1"}`)
	deploy("dropped", s.name, `{"value": "1"}`)
	deploy("others", "another", `{"value": "1"}`)

	commit := s.commit(map[string]string{"a.yaml": configMap("same", "1", ""), "b.yaml": configMap("changed", "2", "")})
	s.declareIn("in-cluster", "", "")
	s.becomes(fields{
		"status.resources.#": "3", `status.resources.#(name=="same").status`: "Synced",
		`status.resources.#(name=="changed").status`: "OutOfSync", `status.resources.#(name=="dropped").requiresPruning`: "true",
	})

	s.order("sync", "prune: true")
	s.becomes(syncedAt(commit))
	s.holds("configmaps/changed", fields{"metadata.uid": changed, "data.value": "2", "data.obsolete": ""})
	s.holds("configmaps/dropped", gone)
	s.holds("configmaps/others", fields{"data.value": "1"})
}

// register makes a cluster of the scene's name, as `argocd cluster add` would, for the scene's namespace only.
func (s *scene) register(server, token string, authority []byte) {
	s.Helper()
	s.send(s.decklog.Endpoint, http.MethodPost, "/api/v1/namespaces/argocd/secrets", fmt.Sprintf(`{
		metadata: {name: %s, labels: {argocd.argoproj.io/secret-type: cluster}}, stringData: {
		name: %[1]s, namespaces: %[1]s, server: %q, config: '{"bearerToken": %q, "tlsClientConfig": {"caData": %q}}'}}`,
		s.name, server, token, base64.StdEncoding.EncodeToString(authority)))
}

// usesARegisteredCluster gives the agent the rights of an ordinary user there, so a refusal shows whose token it used.
func usesARegisteredCluster(s *scene) {
	s.makeNamespace()
	editor, err := s.cluster.Member(s.Context(), s.TempDir(), "edit", s.name)
	must(s, err)
	authority, err := os.ReadFile(editor.CAFile)
	must(s, err)
	s.register(editor.URL, editor.Token, authority)

	commit := s.commit(map[string]string{"a.yaml": configMap("a", "1", "")})
	s.declareIn(s.name, "", "")
	s.order("sync", "{}")
	s.ends(syncedAt(commit))
	s.holds("configmaps/a", fields{"data.value": "1"})

	s.commit(map[string]string{"quota.yaml": `{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}}`})
	s.order("sync", "{}")
	refusal := s.ends(fields{phase: "Failed"}).Get(resultOf("quota", "message")).Str
	if !strings.Contains(refusal, `User "`+servers.MemberName+`" cannot`) {
		s.Errorf("the quota was refused with %q", refusal)
	}
}

// idlesInSilence has an agent that looks at the repository every second.
func idlesInSilence(s *scene) {
	commit := s.commit(map[string]string{"web.yaml": deployment("web:1")})
	s.declare("", automated)
	s.becomes(syncedAt(commit))
	s.rollOut("web")
	settled := s.becomes(fields{healthStatus: "Healthy"})
	deployed := s.holds("deployments/web", nil)

	const refreshes = 4
	enough := s.git.Listings() + refreshes
	servicetest.Poll(s, "several refreshes", func() bool { return s.git.Listings() >= enough })
	s.check(s.becomes(nil), fields{"metadata.resourceVersion": settled.Get("metadata.resourceVersion").Str})
	s.holds("deployments/web", fields{"metadata.resourceVersion": deployed.Get("metadata.resourceVersion").Str})
	if fetches := s.git.Fetches(); fetches != 1 {
		s.Errorf("one commit was fetched %d times", fetches)
	}

	s.becomes(syncedAt(s.commit(map[string]string{"web.yaml": deployment("web:2")})))
	s.holds("deployments/web", fields{image: "web:2"})
}
