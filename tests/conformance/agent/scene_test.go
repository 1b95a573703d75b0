package agent

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/tests/servers"
)

const (
	applications = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"

	phase        = "status.operationState.phase"
	syncStatus   = "status.sync.status"
	healthStatus = "status.health.status"
	syncedTo     = "status.operationState.syncResult.revision"
	trackingID   = `metadata.annotations.argocd\.argoproj\.io/tracking-id`

	automated = "syncPolicy: {automated: {prune: true, selfHeal: true}}"
)

type fields = servers.Fields

var gone = servers.Gone

func (s *scene) check(object gjson.Result, want fields) {
	s.Helper()
	want.Check(s, object)
}

// send takes a body in YAML. A PATCH is a merge.
func (s *scene) send(server *servers.Endpoint, method, target, body string) gjson.Result {
	s.Helper()
	request := servers.Request{Method: method, Path: target}
	if body != "" {
		var err error
		request.Body, err = yaml.YAMLToJSON([]byte(strings.ReplaceAll(body, "\t", " ")))
		must(s, err)
	}
	if method == http.MethodPatch {
		request.ContentType = "application/merge-patch+json"
	}
	reply, err := server.Do(s.Context(), request)
	must(s, err)
	if reply.Code >= http.StatusMultipleChoices {
		s.Fatalf("%s: %d %s", request, reply.Code, reply.Body)
	}
	return gjson.ParseBytes(reply.Body)
}

// at returns the path of something, such as configmaps/a, in the scene's namespace of the cluster.
func (s *scene) at(object string) string {
	resource, _, _ := strings.Cut(object, "/")
	api := map[string]string{"deployments": "/apis/apps/v1", "replicasets": "/apis/apps/v1", "jobs": "/apis/batch/v1"}[resource]
	if api == "" {
		api = "/api/v1"
	}
	return api + "/namespaces/" + s.name + "/" + object
}

func (s *scene) inCluster(method, object, body string) gjson.Result {
	s.Helper()
	return s.send(s.cluster.Endpoint, method, s.at(object), body)
}

// holds checks an object of the cluster as it is now.
func (s *scene) holds(object string, want fields) gjson.Result {
	s.Helper()
	live := s.cluster.Look(s, s.at(object))
	s.check(live, want)
	return live
}

func (s *scene) comesToHold(object string, want fields) gjson.Result {
	s.Helper()
	return s.cluster.Await(s, s.at(object), want)
}

func (s *scene) application() string { return applications + "/" + s.name }

func (s *scene) becomes(want fields) gjson.Result {
	s.Helper()
	return s.decklog.Await(s, s.application(), want)
}

// commit adds files to the folder deploy, and takes tabs for indentation.
func (s *scene) commit(files map[string]string) string {
	s.Helper()
	placed := map[string]string{}
	for name, content := range files {
		placed[path.Join("deploy", name)] = strings.ReplaceAll(content, "\t", " ")
	}
	return s.git.Commit(placed)
}

func (s *scene) makeNamespace() {
	s.Helper()
	s.send(s.cluster.Endpoint, http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+s.name+"}")
}

// declare makes the namespace and the application, given more members of its source and of its spec.
func (s *scene) declare(source, spec string) {
	s.Helper()
	s.makeNamespace()
	s.declareIn("in-cluster", source, spec)
}

func (s *scene) declareIn(cluster, source, spec string) {
	s.Helper()
	s.send(s.member, http.MethodPost, applications, fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application,
		metadata: {name: %s}, spec: {project: default, destination: {name: %s, namespace: %[1]s},
		source: {repoURL: %[3]q, path: deploy, %s}, %s}}`, s.name, cluster, s.git.URL, source, spec))
}

func (s *scene) refresh() {
	s.Helper()
	s.send(s.member, http.MethodPatch, s.application(), "metadata: {annotations: {argocd.argoproj.io/refresh: normal}}")
}

// order asks for a sync or a rollback, through Argo CD's API.
func (s *scene) order(operation, body string) {
	s.Helper()
	s.send(s.member, http.MethodPost, "/api/v1/applications/"+s.name+"/"+operation, body)
}

// ends waits for the end of the operation that was ordered, and checks the application as it then is.
func (s *scene) ends(want fields) gjson.Result {
	s.Helper()
	ended := s.becomes(fields{"operation": ""})
	s.check(ended, want)
	return ended
}

func syncedAt(commit string) fields {
	return fields{phase: "Succeeded", syncedTo: commit, syncStatus: "Synced", "status.sync.revision": commit}
}

// events returns the application's log.
func (s *scene) events(query string) (entries []gjson.Result) {
	s.Helper()
	log, err := s.decklog.Expect(s.Context(), http.StatusOK, servers.Request{
		Method: http.MethodGet, Path: "/history/v1/log?kind=applications&namespace=argocd&status=true&name=" + s.name + query,
	})
	must(s, err)
	for line := range bytes.Lines(log) {
		entries = append(entries, gjson.ParseBytes(line))
	}
	return entries
}

// logged checks that the syncs which ended in one way are just these, and returns the manifests of each.
func (s *scene) logged(ending string, reasons ...string) (manifests []gjson.Result) {
	s.Helper()
	entries := s.events("&type=" + ending)
	if len(entries) != len(reasons) {
		s.Fatalf("the log has %d of %s, want %d: %v", len(entries), ending, len(reasons), entries)
	}
	for i, entry := range entries {
		s.check(entry, fields{
			"reason": reasons[i], "actor.name": "system:serviceaccount:argocd:decklog-agent", "sync.manifests.#": "1",
		})
		manifests = append(manifests, gjson.Parse(s.run("manifests", s.name, "--raw",
			"--at", entry.Get("position").String(), "--digest", entry.Get("sync.manifests.0").Str)))
	}
	return manifests
}

func byMember(commit string) string { return "sync for " + servers.MemberName + " to " + commit }
func byPolicy(commit string) string { return "automated sync to " + commit }

// run returns what a command of decklog's prints.
func (s *scene) run(args ...string) string {
	s.Helper()
	output, err := s.decklog.Run(s.Context(), "", args...)
	must(s, err)
	return output
}
