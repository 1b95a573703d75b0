package imports_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/builder"
	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/services/builder/registry/registrytest"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	images   = "/apis/image.openshift.io/v1/namespaces/default"
	settings = "/apis/config.openshift.io/v1/images/cluster"
)

type scene struct {
	*servicetest.Gateway

	t        *testing.T
	cluster  *servicetest.Cluster
	registry *registrytest.Registry
}

func newScene(t *testing.T) *scene {
	t.Helper()

	cluster := servicetest.New(t)
	cluster.Handler()

	return &scene{Gateway: cluster.Gateway(), t: t, cluster: cluster, registry: registrytest.New(t)}
}

// startBuilder returns once a gateway has seen some builder.
func (s *scene) startBuilder(at *servicetest.Gateway) {
	s.cluster.Start(func(ctx context.Context, _ *servicetest.Process) error {
		return builder.Run(ctx, builder.Config{
			Gateway:    &rest.Config{Host: at.URL, BearerToken: at.Token, TLSClientConfig: rest.TLSClientConfig{CAData: at.CA}},
			Registries: registry.New(registry.Config{Insecure: []string{s.registry.Host}}),
		})
	})
	s.Await(s.t, "a builder to be seen", func(snapshot *state.Snapshot) bool {
		on, _ := config.BackgroundImport(snapshot)

		return on
	})
}

func (s *scene) request(store bool) string {
	return fmt.Sprintf(`{"metadata":{"name":"app"},"spec":{"import":%v,"images":[{"from":{"kind":"DockerImage","name":"%s/team/app:1"}}]},
"status":{"images":[{"image":{"metadata":{"name":"forged"},"dockerImageReference":"forged"}}]}}`, store, s.registry.Host)
}

// follow creates the stream "app", whose tag "base" is from an image in the registry.
func (s *scene) follow(tag string, scheduled bool) {
	s.Expect(s.t, http.StatusCreated, "POST "+images+"/imagestreams", fmt.Sprintf(`{"metadata":{"name":"app"},"spec":{"tags":[
{"name":"base","from":{"kind":"DockerImage","name":"%s/%s"},"importPolicy":{"scheduled":%v}}]}}`, s.registry.Host, tag, scheduled))
}

func (s *scene) await(object, path, want string) {
	s.t.Helper()
	servicetest.Poll(s.t, path+" to be "+want, func() bool { return s.Do(s.t, "GET "+object, "").Get(path) == want })
}

func TestAClientsImportTakesABuilderAndOneCommand(t *testing.T) {
	t.Parallel()

	s := newScene(t)
	digest, post := s.registry.Push("team/app:1", "1"), "POST "+images+"/imagestreamimports"

	if refusal := s.Expect(t, http.StatusServiceUnavailable, post, s.request(true)); !strings.Contains(
		refusal.Body, "no builder is running") {
		t.Errorf("without a builder: %s", refusal.Body)
	}

	s.startBuilder(s.Gateway)
	before := s.Latest(t).Position

	for _, attempt := range [][2]string{
		{post, s.request(false)},
		{post + "?dryRun=All", s.request(true)},
		{"POST /oapi/v1/namespaces/default/imagestreamimports", s.request(false)},
		{post, s.request(true)},
		{post, s.request(true)},
	} {
		reply := s.Expect(t, http.StatusCreated, attempt[0], attempt[1])
		if reply.Get("status.images.0.image.metadata.name") != digest || strings.Contains(reply.Body, "forged") {
			t.Errorf("%s: %s", attempt[0], reply.Body)
		}
	}

	written := s.Events(t, before)
	if len(written) != 3 || written[2].Resource != image.Streams || written[2].Actor.Name != "admin" ||
		written[0].Command != written[2].Command {
		t.Errorf("the log has %d events, want an image, its description and the stream in one command", len(written))
	}
}

func TestATagIsImportedOnceAmongGatewaysAndBuilders(t *testing.T) {
	t.Parallel()

	s := newScene(t)
	digest := s.registry.Push("team/app:1", "1")

	s.startBuilder(s.cluster.Gateway())
	s.startBuilder(s.Gateway)
	s.follow("team/app:1", false)
	s.await(images+"/imagetags/app:base", "status.items.#.image", `["`+digest+`"]`)

	if reads := s.registry.Reads("team/app:1"); reads != 1 {
		t.Errorf("the manifest was read %d times", reads)
	}
}

func TestAScheduledTagFollowsItsSourceAndFiresTriggers(t *testing.T) {
	t.Parallel()

	const configs = "/apis/apps.openshift.io/v1/namespaces/default/deploymentconfigs"

	s := newScene(t)
	s.cluster.Controller()
	s.startBuilder(s.Gateway)
	s.Expect(t, http.StatusOK, "PATCH "+settings, `{"metadata":{"annotations":{"decklog/import-interval":"1s"}}}`)
	s.Expect(t, http.StatusCreated, "POST "+configs, `{"metadata":{"name":"web"},"spec":{"replicas":1,"selector":{"app":"web"},
"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"web","image":" "}]}},"triggers":[{"type":"ImageChange",
"imageChangeParams":{"automatic":true,"containerNames":["web"],"from":{"kind":"ImageStreamTag","name":"app:base"}}}]}}`)

	rollsOut := func(version, digest string) {
		s.await(configs+"/web", "[status.latestVersion,spec.template.spec.containers.0.image]",
			fmt.Sprintf(`[%s,"%s/team/app@%s"]`, version, s.registry.Host, digest))
	}

	first := s.registry.Push("team/app:1", "1")
	s.follow("team/app:1", true)
	rollsOut("1", first)

	stream, reads := s.Do(t, "GET "+images+"/imagestreams/app", ""), s.registry.Reads("team/app:1")
	servicetest.Poll(t, "two more imports", func() bool { return s.registry.Reads("team/app:1") >= reads+2 })

	if again := s.Do(t, "GET "+images+"/imagestreams/app", ""); again.Version() != stream.Version() {
		t.Errorf("an import that found nothing new wrote %s", again.Body)
	}

	rollsOut("2", s.registry.Push("team/app:1", "2"))
}

func TestAFailedTagIsTriedAgainWithANewPullSecret(t *testing.T) {
	t.Parallel()

	s := newScene(t)
	digest := s.registry.Push("private/app:1", "1")
	secret := fmt.Sprintf(`{"metadata":{"name":"pull"},"type":"kubernetes.io/dockerconfigjson","stringData":{".dockerconfigjson":%q}}`,
		registrytest.Login(s.registry.Host, registrytest.Password))

	s.Expect(t, http.StatusCreated, "POST /api/v1/namespaces/openshift/secrets", secret)
	s.startBuilder(s.Gateway)
	s.follow("private/app:1", false)
	s.await(images+"/imagetags/app:base", "status.conditions.0.reason", "Unauthorized")

	s.Expect(t, http.StatusCreated, "POST /api/v1/namespaces/default/secrets", secret)
	s.await(images+"/imagestreamtags/app:base", "[image.metadata.name,conditions]", `["`+digest+`"]`)
}
