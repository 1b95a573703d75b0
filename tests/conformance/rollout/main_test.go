package rollout

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/tests/servers"
)

var must = servicetest.Check

type fields = servers.Fields

// stage is what all the scenes share.
type stage struct {
	decklog *servers.Decklog
	cluster *servers.Workloads
	// agent acts until it is killed.
	agent *servers.Agent
}

func TestAttachedProjectsRollOut(t *testing.T) {
	if servers.SubjectIsPeer() {
		t.Skip("not checking rollouts: kube-apiserver has no attachments")
	}
	s := &stage{decklog: servers.DecklogFor(t), cluster: servers.WorkloadsFor(t)}
	s.agent = s.startAgent(t)

	t.Run("one agent", func(t *testing.T) {
		for name, play := range map[string]func(*scene){
			"rolling": rollsOutAndBack, "recreate": recreatesWithHooks, "custom": leavesItToADeployer,
			"timeout": returnsToTheLastGoodVersion, "cancel": cancels,
			"objects": carriesAndHeals, "routes": makesIngresses, "guards": refusesWhatIsNotAllowed,
			"foreign": leavesOthersAlone, "leaving": tidiesUp, "itself": isNoDestinationItself,
			"withdrawn": stopsPodsThatLoseTheirLeave, "selector": orphansNoPod, "kept": keepsDataIfAsked,
			"hosts": leavesAClustersHosts, "retrying": saysOnceWhyAPodFails, "shut-out": keepsItsCounts,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				play(s.scene(t, name))
			})
		}
	})

	s.startAgent(t)
	t.Run("killed", func(t *testing.T) { outlivesAnAgent(s.scene(t, "killed")) })
}

func (s *stage) startAgent(t *testing.T) *servers.Agent {
	t.Helper()
	return servers.AgentFor(t, s.decklog.Endpoint, "--cluster-kubeconfig", s.cluster.Kubeconfig)
}

// scene has a project of its own, with a member. Its namespace in the cluster has another name.
type scene struct {
	*testing.T
	*stage

	project, namespace string
	member             *servers.Endpoint
	terminal           *servers.OC
}

func (s *stage) scene(t *testing.T, name string) *scene {
	t.Helper()
	made := &scene{T: t, stage: s, project: name, namespace: name + "-live"}
	made.send(s.decklog.Endpoint, "POST /api/v1/namespaces", "metadata: {name: "+name+"}")

	var err error
	made.member, err = s.decklog.Member(t.Context(), t.TempDir(), "admin", name)
	must(t, err)
	made.terminal = servers.OCFor(t, made.member, name)
	return made
}

// attach takes further members of the spec.
func (s *scene) attach(spec string) {
	s.Helper()
	s.send(s.decklog.Endpoint, "POST /apis/decklog/v1/attachments",
		fmt.Sprintf("{metadata: {name: %s}, spec: {namespace: %s, %s}}", s.project, s.namespace, spec))
}

func (s *scene) attachment() string { return "/apis/decklog/v1/attachments/" + s.project }

// send takes a method and a path, and a body in YAML. A PATCH is a merge.
func (s *scene) send(server *servers.Endpoint, line, body string) gjson.Result {
	s.Helper()
	var request servers.Request
	if request.Method, request.Path, _ = strings.Cut(line, " "); request.Method == http.MethodPatch {
		request.ContentType = "application/merge-patch+json"
	}
	if body != "" {
		var err error
		request.Body, err = yaml.YAMLToJSON([]byte(strings.ReplaceAll(body, "\t", " ")))
		must(s, err)
	}
	reply, err := server.Do(s.Context(), request)
	must(s, err)
	if reply.Code >= http.StatusMultipleChoices {
		s.Fatalf("%s: %d %s", request, reply.Code, reply.Body)
	}
	return gjson.ParseBytes(reply.Body)
}

// pathOf takes something such as services/web.
func pathOf(namespace, object string) string {
	resource, _, _ := strings.Cut(object, "/")
	api := map[string]string{
		"deploymentconfigs": "apps.openshift.io", "routes": "route.openshift.io", "ingresses": "networking.k8s.io",
		"roles": "rbac.authorization.k8s.io",
	}[resource]
	if api == "" {
		return "/api/v1/namespaces/" + namespace + "/" + object
	}
	return "/apis/" + api + "/v1/namespaces/" + namespace + "/" + object
}

// here writes to the project as its member, and there to the cluster as its administrator.
func (s *scene) here(method, object, body string) gjson.Result {
	s.Helper()
	return s.send(s.member, method+" "+pathOf(s.project, object), body)
}

func (s *scene) there(method, object, body string) gjson.Result {
	s.Helper()
	return s.send(s.cluster.Endpoint, method+" "+pathOf(s.namespace, object), body)
}

func (s *scene) awaitHere(object string, want fields) gjson.Result {
	s.Helper()
	return s.member.Await(s, pathOf(s.project, object), want)
}

func (s *scene) awaitThere(object string, want fields) gjson.Result {
	s.Helper()
	return s.cluster.Await(s, pathOf(s.namespace, object), want)
}

func (s *scene) isThere(object string, want fields) {
	s.Helper()
	want.Check(s, s.cluster.Look(s, pathOf(s.namespace, object)))
}

func (s *scene) oc(line string, texts ...string) {
	s.Helper()
	s.terminal.Run(line, texts...)
}

func (s *scene) says(output string, texts ...string) {
	s.Helper()
	servers.Says(s, output, texts...)
}
