package rollout

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/tests/servers"
)

const commandTimeout = 2 * time.Minute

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
	agent, err := servers.StartAgent(t.Context(), s.decklog.Endpoint, "--cluster-kubeconfig", s.cluster.Kubeconfig)
	must(t, err)
	t.Cleanup(func() {
		if log := agent.LogTail(); t.Failed() || strings.Contains(log, "panic") {
			t.Errorf("the log of an agent ends:\n%s", log)
		}
		agent.Kill()
		_ = agent.Stop() // which complains of the kill, and deletes the files
	})
	return agent
}

// scene has a project of its own, with a member. Its namespace in the cluster has another name.
type scene struct {
	*testing.T
	*stage

	project, namespace string
	member             *servers.Endpoint
}

func (s *stage) scene(t *testing.T, name string) *scene {
	t.Helper()
	made := &scene{T: t, stage: s, project: name, namespace: name + "-live"}
	made.send(s.decklog.Endpoint, "POST /api/v1/namespaces", "metadata: {name: "+name+"}")

	var err error
	made.member, err = s.decklog.Member(t.Context(), t.TempDir(), "admin", name)
	must(t, err)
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

// command runs in a home directory of its own, and inherits nothing that could lead it to another cluster.
func (s *scene) command(as *servers.Endpoint, program, line string) (string, error) {
	ctx, cancel := context.WithTimeout(s.Context(), commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, strings.Fields(line)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.TempDir(), "KUBECONFIG=" + as.Kubeconfig}
	output, err := command.CombinedOutput()
	return string(output), err
}

func (s *scene) tryOC(line string) (string, error) {
	s.Helper()
	program, err := servers.Tool("oc")
	must(s, err)
	return s.command(s.member, program, "--namespace="+s.project+" "+line)
}

// oc runs a command that must succeed, and print some texts in that order.
func (s *scene) oc(line string, texts ...string) {
	s.Helper()
	output, err := s.tryOC(line)
	if err != nil {
		s.Fatalf("oc %s: %v\n%s", line, err, output)
	}
	s.says(output, texts...)
}

func (s *scene) says(output string, texts ...string) {
	s.Helper()
	for rest, i := output, 0; i < len(texts); i++ {
		var found bool
		if _, rest, found = strings.Cut(rest, texts[i]); !found {
			s.Fatalf("want %q in that order, and %q is missing from:\n%s", texts, texts[i], output)
		}
	}
}
