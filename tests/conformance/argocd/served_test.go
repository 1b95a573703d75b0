package argocd

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

// The recording's own git server, and the commit that it had.
const (
	recordedRepository, recordedMissing = "git://127.0.0.1:21418/demo.git", "git://127.0.0.1:21418/none.git"
	recordedCommit                      = "f8f55a1c3ce5a508fc97a6f90af6fae3091a31cb"
)

// servedExchanges are those that take an agent, with what leads up to them.
func servedExchanges() []string {
	return []string{
		"login", "create", "create-bad-path", "create-unreachable-repo", "get-refresh", "sync-bad-revision", "sync",
		"get-after-sync", "resource-tree", "manifests", "managed-resources", "rollback-unknown-id", "rollback",
		"repo-create", "repo-list", "cluster-list",
	}
}

func servedDepartures() map[string]departure {
	const invalidSpec = "application spec for x is invalid: InvalidSpecError: "

	return map[string]departure{
		"create-bad-path":         {wording, beginning(codes.InvalidArgument, invalidSpec+"Unable to generate manifests in missing: ")},
		"create-unreachable-repo": {wording, beginning(codes.InvalidArgument, invalidSpec+"repository not accessible: ")},
		"sync-bad-revision":       {wording, beginning(codes.FailedPrecondition, "error resolving repo revision: ")},

		"get-refresh": {agentsStatus, ownStatus}, "sync": {agentsStatus, ownStatus},
		"get-after-sync": {agentsStatus, ownStatus}, "rollback": {agentsStatus, ownStatus},

		"get-waiting-on-hook": {agentsStatus, workloadStatus}, "get-after-terminate": {agentsStatus, workloadStatus},
		"get-auto-synced": {agentsStatus, workloadStatus},

		"managed-resources": {liveStates, withoutAppliedSecrets},
		"cluster-list":      {notConnected, ownCluster},
	}
}

// TestTheExchangesThatTakeAnAgent has a real one deploy from a loopback repository with the recorded files.
func TestTheExchangesThatTakeAnAgent(t *testing.T) {
	t.Parallel()
	r, recorded := newReplay(t, "--no-agent=false")

	git, missing := sourcetest.NewGit(t), httptest.NewServer(http.NotFoundHandler())
	defer missing.Close()
	commit := git.Commit(map[string]string{
		"plain/one.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {k: v1}}",
		"plain/two.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: two}, data: {p: c2VjcmV0}}",
	})
	standIn := strings.NewReplacer(recordedRepository, git.URL, recordedMissing, missing.URL+"/none.git", recordedCommit, commit)

	send(t, r.server, http.StatusCreated, http.MethodPost, "/api/v1/namespaces", object{"metadata": object{"name": "demo"}})
	send(t, r.server, http.StatusCreated, http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/namespaces/demo/rolebindings", object{
		"metadata": object{"name": "open"}, "roleRef": object{"kind": "ClusterRole", "name": "system:agent-destination"},
		"subjects": []any{object{"kind": "ServiceAccount", "namespace": "kube-system", "name": "decklog-in-cluster"}},
	})
	r.awaitAgent(t)

	for _, e := range recorded {
		if slices.Contains(servedExchanges(), e.Name) {
			e.Request.Body = json.RawMessage(standIn.Replace(string(e.Request.Body)))
			e.Response.Body = json.RawMessage(standIn.Replace(string(e.Response.Body)))
			r.recorded[e.Name] = e
			t.Run(e.Name, func(t *testing.T) { r.checkServed(t, e) })
		}
	}
	for name, d := range departures() {
		if _, replayed := r.recorded[name]; d.why == noAgent && !replayed {
			t.Errorf("%s takes an agent, and was not replayed with one", name)
		}
	}
}

func (r *replay) awaitAgent(t *testing.T) {
	t.Helper()
	r.await(t, "/api/v1/clusters", func(list object) bool {
		return at[string](at[[]any](list, "items")[0], "connectionState", "status") == "Successful"
	})
}

func (r *replay) await(t *testing.T, path string, holds func(object) bool) {
	t.Helper()
	must(t, wait.PollUntilContextCancel(bounded(t), 20*time.Millisecond, true,
		//nolint:contextcheck // Each request has a bound of its own.
		func(context.Context) (bool, error) { return holds(get(t, r.server, path)), nil }))
}

func (r *replay) checkServed(t *testing.T, e exchange) {
	t.Helper()
	const demo = applications + "/demo"
	want := parse(t, e.Response.Status, e.Response.Headers["Content-Type"], e.Response.text())

	switch e.Name {
	case "get-refresh", "sync": // the edits in between are replayed without an agent
		metadata := object{"name": "demo", "labels": at[any](want.Body, "metadata", "labels")}
		send(t, r.server, http.StatusOK, http.MethodPut, demo, object{"metadata": metadata, "spec": at[any](want.Body, "spec")})
	case "get-after-sync":
		r.await(t, demo, func(now object) bool {
			return now["operation"] == nil && at[string](now, "status", "sync", "status") == "Synced"
		})
	case "repo-list":
		get(t, r.server, "/api/v1/repositories?forceRefresh=true")
	}

	got := r.send(t, e)
	if e.Name == "login" {
		r.token = at[string](got.Body, "token")
	}
	for _, body := range []any{got.Body, want.Body} {
		unfold(t, body)
		r.mask(body)
	}
	if departure, departs := servedDepartures()[e.Name]; departs {
		want = departure.edit(t, replayed{replay: r, exchange: e, recorded: want, got: got})
	}
	same(t, e.Request.Method+" "+e.Request.Path, got, want)
}

// unfold parses the objects that a reply holds as text, so that they are compared by value. Which manager owns which of
// their fields is the cluster's affair.
func unfold(t *testing.T, body any) {
	t.Helper()
	parsed := func(value any) any {
		text, _ := value.(string)
		if !strings.HasPrefix(text, `{"`) {
			return value
		}
		content := decode[object](t, []byte(text))
		delete(at[object](content, "metadata"), "managedFields")
		return content
	}
	eachObject(body, func(members object) {
		for name, value := range members {
			members[name] = parsed(value)
		}
		for i, manifest := range at[[]any](members, "manifests") {
			at[[]any](members, "manifests")[i] = parsed(manifest)
		}
	})
}

// beginning expects a refusal that begins as the recorded one does, and goes on in the agent's own words.
func beginning(code codes.Code, start string) edit {
	return func(t *testing.T, r replayed) answer {
		t.Helper()
		text := at[string](r.got.Body, "message")
		if !strings.HasPrefix(text, start) || !strings.HasPrefix(at[string](r.recorded.Body, "message"), start) {
			t.Errorf("got %q, and both it and the recording should begin with %q", text, start)
		}
		return refused(r.recorded.Status, code, text)(t, r)
	}
}

// ownStatus expects the health of each resource to be stored, no trace of a hydrator, and the digest of what a sync applied.
func ownStatus(t *testing.T, r replayed) answer {
	t.Helper()
	want := merged(t, r.recorded.Body, `{"metadata":{"annotations":null},"status":{"resourceHealthSource":null}}`)

	for _, resource := range at[[]any](want, "status", "resources") {
		if at[string](want, "status", "health", "status") == "Missing" {
			at[object](resource)["health"] = object{"status": "Missing"}
		}
	}
	if operation := at[object](want, "status", "operationState", "operation"); operation != nil {
		for _, info := range at[[]any](r.got.Body, "status", "operationState", "operation", "info") {
			if digest := at[string](info, "value"); strings.HasPrefix(digest, "sha256:") {
				operation["info"] = []any{object{"name": "decklog.io/manifests", "value": digest}}
			}
		}
	}
	return answer{http.StatusOK, jsonType, want}
}

func withoutAppliedSecrets(_ *testing.T, r replayed) answer {
	eachObject(r.recorded.Body, func(members object) {
		if members["kind"] == "Secret" {
			delete(at[object](members, "metadata", "annotations"), "kubectl.kubernetes.io/last-applied-configuration")
		}
	})
	return r.recorded
}

// ownCluster expects the version and the APIs of decklog, which is the cluster here.
func ownCluster(t *testing.T, r replayed) answer {
	t.Helper()
	version, got := get(t, r.server, "/version")["gitVersion"], at[[]any](r.got.Body, "items")[0]
	apis := at[[]any](got, "info", "apiVersions")

	for _, both := range []any{"v1", "v1/Secret", "argoproj.io/v1alpha1/Application"} {
		if !slices.Contains(apis, both) {
			t.Errorf("%s is not among the APIs %v", both, apis)
		}
	}
	item := merged(t, at[[]any](r.recorded.Body, "items")[0], string(encode(t, object{"serverVersion": version, "info": object{
		"serverVersion": version, "apiVersions": apis, "applicationsCount": 1,
		"cacheInfo": object{"apisCount": at[any](got, "info", "cacheInfo", "apisCount"), "resourcesCount": nil, "lastCacheSyncTime": nil},
	}})))
	return answer{http.StatusOK, jsonType, object{"metadata": object{}, "items": []any{item}}}
}
