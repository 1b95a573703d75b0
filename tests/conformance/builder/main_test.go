package builder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/moby/moby/client"
	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/services/agent/dial"
	"github.com/decklog/decklog/services/agent/source"
	"github.com/decklog/decklog/services/builder/job"
	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/tests/servers"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("NO_PROXY", "*")
	dieDuringABuild()
	servers.RunIsolated(m)
}

var must = servers.Must

// scene is a builder with two registries of its own, on the engine that all share.
type scene struct {
	*testing.T

	engine        *servers.Engine
	open, private *servers.Registry
	config        job.Config
	// base is busybox in the open registry, by tag.
	base string
}

const password = "registry-password"

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return newLoneScene(t)
}

// farAway stands for another machine, and leads to loopback.
const farAway = "192.0.2.1"

// fromAfar returns the URL of one of the test's servers as if it were on another machine.
func fromAfar(url string) string { return strings.Replace(url, "127.0.0.1", farAway, 1) }

// loopbackOnly resolves no name, so a short one such as an image's id leads to no public registry.
func loopbackOnly() *dial.Guard {
	return &dial.Guard{
		Lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			return nil, &net.DNSError{Name: host, IsNotFound: true}
		},
		Connect: func(ctx context.Context, network, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, strings.Replace(address, farAway, "127.0.0.1", 1))
		},
	}
}

// newLoneScene is for a test that counts what is on the engine.
func newLoneScene(t *testing.T) *scene {
	t.Helper()
	s := &scene{T: t, engine: servers.EngineFor(t), open: servers.RegistryFor(t)}
	s.private = servers.PrivateRegistryFor(t, "shop", password)
	s.base = s.open.Host + "/base/busybox:1"
	s.open.Push(t, "base/busybox:1", servers.Image{})

	fetcher, err := source.NewFetcher(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, fetcher.Close()) })
	s.config = job.Config{
		Engine: s.engine.Client, Fetcher: fetcher, WorkDir: t.TempDir(), DockerSocket: s.engine.Socket,
		Registries: registry.New(registry.Config{Insecure: []string{s.open.Host, s.private.Host}, Guard: loopbackOnly()}),
	}
	return s
}

func (s *scene) runner() *job.Runner {
	s.Helper()
	runner, err := job.New(s.config)
	must(s.T, err)
	return runner
}

// attempt is a Build of the project shop, and what came of it.
type attempt struct {
	job.Input

	log    transcript
	result job.Result
}

// build returns a Build with this spec, in which BASE and OPEN stand for the base image and the open registry.
func (s *scene) build(spec string, secrets ...*corev1.Secret) *attempt {
	s.Helper()
	build := &buildv1.Build{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1"}}
	spec = strings.NewReplacer("BASE", s.base, "OPEN", s.open.Host, "\t", "").Replace(spec)
	must(s.T, yaml.UnmarshalStrict([]byte(spec), &build.Spec))
	build.Status.OutputDockerImageReference = s.open.Host + "/shop/web:latest"

	switch strategy := &build.Spec.Strategy; {
	case strategy.SourceStrategy != nil:
		strategy.Type = buildv1.SourceBuildStrategyType
	case strategy.CustomStrategy != nil:
		strategy.Type = buildv1.CustomBuildStrategyType
	default:
		strategy.Type = buildv1.DockerBuildStrategyType
		strategy.DockerStrategy = cmp.Or(strategy.DockerStrategy, &buildv1.DockerBuildStrategy{})
	}

	a := &attempt{Input: job.Input{Build: build, Secrets: map[string]*corev1.Secret{}}}
	a.Log = &a.log
	for _, secret := range secrets {
		a.Secrets[secret.Name] = secret
	}
	return a
}

// inline returns a Build of a Dockerfile with these lines.
func (s *scene) inline(lines ...string) *attempt {
	a := s.build("{}")
	a.Build.Spec.Source.Dockerfile = new(strings.ReplaceAll(strings.Join(lines, "\n"), "BASE", s.base))
	return a
}

// of makes it the build of a BuildConfig, which gives it a cache.
func (a *attempt) of(project, configUID string) *attempt {
	a.Build.Namespace = project
	a.Build.OwnerReferences = []metav1.OwnerReference{{Kind: "BuildConfig", UID: types.UID(configUID), Controller: new(true)}}
	return a
}

func (s *scene) run(ctx context.Context, a *attempt) (err error) {
	a.result, err = s.runner().Run(ctx, a.Input)
	return err
}

// succeeds returns the image that was pushed to the open registry.
func (s *scene) succeeds(a *attempt) servers.Image {
	s.Helper()
	if err := s.run(s.Context(), a); err != nil {
		s.Fatalf("the build failed: %v\n%s", err, &a.log)
	}
	return s.open.Pull(s, a.result.Image.DockerImageReference)
}

func (s *scene) fails(a *attempt, reason buildv1.StatusReason, message string) {
	s.Helper()
	err := s.run(s.Context(), a)
	if failure, ok := errors.AsType[*job.Error](err); !ok || failure.Reason != reason || !strings.Contains(failure.Message, message) {
		s.Errorf("got %#v, want %s with %q\n%s", err, reason, message, &a.log)
	}
}

func (s *scene) hasFiles(image servers.Image, want map[string]string) {
	s.Helper()
	for name, content := range want {
		if got, found := image.Files[name]; content == absent && found || content != absent && (!found || got != content) {
			s.Errorf("%s is %q (there: %t), want %q", name, got, found, content)
		}
	}
}

const absent = "(absent)"

func (s *scene) logged(a *attempt, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(a.log.String(), part) {
			s.Errorf("the log lacks %q:\n%s", part, &a.log)
		}
	}
}

// remains lists what is on the engine and in the work folder.
func (s *scene) remains() (names []string) {
	s.Helper()
	containers, err := s.engine.Client.ContainerList(s.Context(), client.ContainerListOptions{All: true})
	must(s.T, err)
	for _, container := range containers.Items {
		names = append(names, "container "+container.ID)
	}
	images, err := s.engine.Client.ImageList(s.Context(), client.ImageListOptions{All: true})
	must(s.T, err)
	for _, image := range images.Items {
		names = append(names, "image "+image.ID)
	}
	files, err := filepath.Glob(filepath.Join(s.config.WorkDir, "*"))
	must(s.T, err)
	return append(names, files...)
}

func secret(name string, pairs ...string) *corev1.Secret {
	made := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{}}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		made.Data[pairs[0]] = []byte(pairs[1])
	}
	return made
}

func unique() string { return rand.Text() }

// transcript is a log that can call out when a line appears.
type transcript struct {
	mutex sync.Mutex
	text  strings.Builder
	cue   string
	then  func()
}

func (t *transcript) Write(text []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.text.Write(text)
	if t.then != nil && strings.Contains(t.text.String(), "\n"+t.cue+"\n") {
		t.then()
		t.then = nil
	}
	return len(text), nil
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.String()
}
