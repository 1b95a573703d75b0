package argocd

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/tests/servers"
)

// TestTheExchangesThatTakeACluster has an agent deploy to a kube-apiserver that, like the recording's, has no controllers: a
// Job never ends there, and a Deployment never rolls out.
func TestTheExchangesThatTakeACluster(t *testing.T) {
	t.Parallel()
	r, recorded := newReplay(t)
	cluster, git := servers.KubernetesFor(t), sourcetest.NewGit(t)
	servers.AgentFor(t, r.server.Endpoint, "--cluster-kubeconfig", cluster.Kubeconfig)

	commit := git.Commit(map[string]string{
		"hooks/after.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: after}}",
		"hooks/pre.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {name: pre, annotations: {argocd.argoproj.io/hook: PreSync}},
			spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:1"}]}}}}`,
		"web/web.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}}}`,
	})
	standIn := strings.NewReplacer(recordedRepository, git.URL, recordedCommit, commit)

	_, err := cluster.Expect(bounded(t), http.StatusCreated,
		servers.Request{Method: http.MethodPost, Path: "/api/v1/namespaces", Body: []byte(`{"metadata":{"name":"demo"}}`)})
	must(t, err)
	r.awaitAgent(t)

	for _, e := range recorded {
		if slices.Contains([]string{
			"login", "get-waiting-on-hook", "sync-in-progress", "terminate", "get-after-terminate",
			"get-auto-synced", "rollback-auto-sync", "sync-other-revision-auto-sync",
		}, e.Name) {
			e.Response.Body = json.RawMessage(standIn.Replace(string(e.Response.Body)))
			t.Run(e.Name, func(t *testing.T) {
				r.leadUpTo(t, e)
				r.checkServed(t, e)
			})
		}
	}
}

// leadUpTo makes the application that a read shows, if it is new, and waits until its operation is as far on.
func (r *replay) leadUpTo(t *testing.T, e exchange) {
	t.Helper()
	shown := decode[object](t, e.Response.Body)
	if !isReconciled(shown) {
		return
	}
	if e.Name != "get-after-terminate" {
		send(t, r.server, http.StatusOK, http.MethodPost, applications,
			object{"metadata": object{"name": at[any](shown, "metadata", "name")}, "spec": shown["spec"]})
	}
	if shown["operation"] != nil {
		send(t, r.server, http.StatusOK, http.MethodPost, e.Request.Path+"/sync", object{})
	}
	r.await(t, e.Request.Path, func(now object) bool {
		return at[string](now, "status", "sync", "status") == at[string](shown, "status", "sync", "status") &&
			at[string](now, "status", "operationState", "message") == at[string](shown, "status", "operationState", "message")
	})
}

// workloadStatus is [ownStatus] with no hook among the resources, no message beside the application's health, and
// more in the info of an automated sync.
func workloadStatus(t *testing.T, r replayed) answer {
	t.Helper()
	status := at[object](r.recorded.Body, "status")
	status["resources"] = slices.DeleteFunc(at[[]any](status, "resources"), func(one any) bool { return at[bool](one, "hook") })
	delete(at[object](status, "health"), "message")
	for _, resource := range at[[]any](status, "resources") {
		if at[string](resource, "kind") == "Deployment" {
			at[object](resource, "health")["message"] = "Waiting for its controller to see the latest spec"
		}
	}

	want := ownStatus(t, r)
	if operation := at[object](want.Body, "status", "operationState", "operation"); at[bool](operation, "initiatedBy", "automated") {
		operation["info"] = append([]any{
			object{"name": "decklog.io/destination", "value": inCluster + " demo"},
			object{"name": "decklog.io/project", "value": "default, generation 1"},
		}, at[[]any](operation, "info")...)
	}
	return want
}
