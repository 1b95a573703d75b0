package delivery

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/tests/servers"
)

var must = servicetest.Check

type fields = servers.Fields

func TestMain(m *testing.M) { servers.RunIsolated(m) }

// stage is an installation that is set up as the manual says.
type stage struct {
	decklog  *servers.Decklog
	engine   *servers.Engine
	registry *servers.Registry
	cluster  *servers.Workloads
	// member has no rights but in the projects that it asks for.
	member *servers.Endpoint
	// cacheDir passes from one builder to the next.
	cacheDir string
}

func TestAPushReachesTheCluster(t *testing.T) {
	if servers.SubjectIsPeer() {
		t.Skip("not checking delivery: kube-apiserver has no builds")
	}
	s := &stage{engine: servers.EngineFor(t), registry: servers.RegistryFor(t), decklog: servers.DecklogFor(t)}
	first := s.setUpBuilds(t)

	// A builder is given up for lost after a minute, in which all the rest takes place.
	awaitFailure := s.scene(t, "doomed").loseABuilder(first)
	s.startBuilder(t)

	s.cluster = servers.WorkloadsFor(t)
	servers.AgentFor(t, s.decklog.Endpoint, "--cluster-kubeconfig", s.cluster.Kubeconfig)

	t.Run("story", func(t *testing.T) { deliversAndGoesBack(s.scene(t, "shop")) })
	t.Run("upload", func(t *testing.T) { buildsAnUpload(s.scene(t, "upload")) })
	t.Run("corpus", func(t *testing.T) { runsAQuickstart(s.scene(t, "rails")) })

	awaitFailure()
}

// setUpBuilds names the registry and the routes' domain, starts a builder, and imports an image to build on.
func (s *stage) setUpBuilds(t *testing.T) *servers.Agent {
	t.Helper()
	var err error
	s.member, err = s.decklog.Member(t.Context(), t.TempDir(), "")
	must(t, err)

	admin := servers.OCFor(t, s.decklog.Endpoint, "openshift")
	admin.Run(`patch image.config cluster --subresource=status --type=merge ` +
		fmt.Sprintf(`-p {"status":{"internalRegistryHostname":%q}}`, s.registry.Host))

	admin.Run(`patch ingress.config.openshift.io cluster --type=merge -p {"spec":{"domain":"apps.example.com"}}`)

	s.cacheDir = t.TempDir()
	builder := s.startBuilder(t)

	s.offer(t, "ruby:2.0", servers.SourceBuilder())
	return builder
}

// offer imports an image into a tag of the project openshift, and returns its pull spec.
func (s *stage) offer(t *testing.T, tag string, image servers.Image) string {
	t.Helper()
	pullSpec := s.registry.Push(t, "openshift/"+tag, image)
	admin := servers.OCFor(t, s.decklog.Endpoint, "openshift")
	admin.Run("tag --source=docker " + s.registry.Host + "/openshift/" + tag + " " + tag)

	stream, _, _ := strings.Cut(tag, ":")
	s.decklog.Await(t, "/apis/image.openshift.io/v1/namespaces/openshift/imagestreams/"+stream,
		fields{"status.tags.0.items.0.dockerImageReference": pullSpec})
	return pullSpec
}

func (s *stage) startBuilder(t *testing.T) *servers.Agent {
	t.Helper()
	return servers.BuilderFor(t, s.decklog.Endpoint, "--insecure-registry", s.registry.Host, "--cache-dir", s.cacheDir)
}

// scene has a project and a repository of its own.
type scene struct {
	*testing.T
	*stage

	project string
	oc      *servers.OC
	git     *sourcetest.Git
}

func (s *stage) scene(t *testing.T, project string) *scene {
	t.Helper()
	made := &scene{T: t, stage: s, project: project, oc: servers.OCFor(t, s.member, project), git: sourcetest.NewGit(t)}
	made.oc.Run("new-project --skip-config-write " + project)
	return made
}

// pathOf takes something such as builds/web-1. The namespace has one name in decklog and in the cluster.
func (s *scene) pathOf(object string) string {
	resource, _, _ := strings.Cut(object, "/")
	api := "/api"
	if group := map[string]string{
		"buildconfigs": "build.openshift.io", "builds": "build.openshift.io", "deploymentconfigs": "apps.openshift.io",
		"routes": "route.openshift.io", "ingresses": "networking.k8s.io",
	}[resource]; group != "" {
		api = "/apis/" + group
	}
	return api + "/v1/namespaces/" + s.project + "/" + object
}

func (s *scene) await(object string, want fields) gjson.Result {
	s.Helper()
	return s.member.Await(s, s.pathOf(object), want)
}

func (s *scene) attach() {
	s.Helper()
	output, err := s.decklog.Run(s.Context(), "", "attach", s.project)
	must(s, err)
	servers.Says(s, output, s.project+" is attached")
}

// push commits some files, and calls a config's webhook as GitHub does, with no token.
func (s *scene) push(config string, files map[string]string) (commit string) {
	s.Helper()
	commit, config = s.git.Commit(files), s.pathOf("buildconfigs/"+config)
	secret := s.member.Look(s, config).Get(`spec.triggers.#(type=="GitHub").github.secret`).Str

	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.member.URL+config+"/webhooks/"+secret+"/github",
		strings.NewReader(fmt.Sprintf(`{"ref":"refs/heads/main","after":%q,"head_commit":{"id":%[1]q}}`, commit)))
	must(s, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "X-Github-Event": {"push"}}

	response, err := (&http.Transport{TLSClientConfig: s.member.TLS, DisableKeepAlives: true}).RoundTrip(request)
	must(s, err)
	must(s, response.Body.Close())
	if response.StatusCode != http.StatusOK || response.Header.Get("Warning") != "" {
		s.Fatalf("the webhook answers %s %s", response.Status, response.Header.Get("Warning"))
	}
	return commit
}

// built returns the pull spec that a build has pushed, once its config's stream has that as the latest.
func (s *scene) built(stream string, number int) string {
	s.Helper()
	build := s.await(fmt.Sprintf("builds/%s-%d", stream, number), fields{"status.phase": "Complete"})
	image := fmt.Sprintf("%s/%s/%s@%s", s.registry.Host, s.project, stream, build.Get("status.output.to.imageDigest").Str)
	s.oc.Run("get istag "+stream+":latest", image)
	return image
}

// rollsOut waits for a version of a config, after which all its pods in the cluster must be that version's.
func (s *scene) rollsOut(config string, version, pods int, image string) {
	s.Helper()
	name := fmt.Sprint(config, "-", version)
	s.await("deploymentconfigs/"+config, fields{"status.latestVersion": strconv.Itoa(version)})
	s.oc.Run("rollout status dc/"+config, fmt.Sprintf("%q successfully rolled out", name))

	list, err := s.cluster.Expect(s.Context(), http.StatusOK,
		servers.Request{Method: http.MethodGet, Path: s.pathOf("pods?labelSelector=deploymentconfig=" + config)})
	must(s, err)
	for _, pod := range gjson.GetBytes(list, "items").Array() {
		if !pod.Get("metadata.deletionTimestamp").Exists() {
			fields{"metadata.labels.deployment": name, "spec.containers.0.image": image, "status.phase": "Running"}.Check(s, pod)
			pods--
		}
	}
	if pods != 0 {
		s.Fatalf("the cluster is %d pods short of %s: %s", pods, name, list)
	}
}
