package builder_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/builder"
	"github.com/decklog/decklog/services/builder/job"
	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const plain = `"source":{"dockerfile":"FROM scratch"},"strategy":{"type":"Docker"}`

// site is an installation whose builders hand each build to the test.
type site struct {
	*servicetest.Gateway

	t       *testing.T
	cluster *servicetest.Cluster
	// token has the builder's role and no other.
	token string
	runs  chan *run
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()
	cluster.Controller()

	s := &site{Gateway: cluster.Gateway(), t: t, cluster: cluster, runs: make(chan *run, 100)}
	s.create("/api/v1/namespaces/kube-system/serviceaccounts", servicetest.Named("builder"))
	s.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `{"metadata":{"name":"builder"},"roleRef":{"kind":"ClusterRole",`+
		`"name":"`+rbac.BuilderRole+`"},"subjects":[{"kind":"ServiceAccount","namespace":"kube-system","name":"builder"}]}`)
	s.token = s.create(login.TokensPath, `{"user":"system:serviceaccount:kube-system:builder"}`).Get("token")

	return s
}

func (s *site) create(path, body string) servicetest.Reply {
	s.t.Helper()

	return s.Expect(s.t, http.StatusCreated, "POST "+path, body)
}

func builds(project string) string {
	return "/apis/build.openshift.io/v1/namespaces/" + project + "/builds"
}

// start creates a build in the project "default", and returns its path.
func (s *site) start(name, spec string) string {
	s.t.Helper()

	return s.startIn("default", name, spec)
}

func (s *site) startIn(project, name, spec string) string {
	s.t.Helper()
	s.create(builds(project), fmt.Sprintf(`{"metadata":{"name":%q},"spec":{%s}}`, name, spec))

	return builds(project) + "/" + name
}

// ends waits for a build to end, and checks its phase and any reason.
func (s *site) ends(path, want string) (build servicetest.Reply) {
	s.t.Helper()

	servicetest.Poll(s.t, path+" to end", func() bool {
		build = s.Do(s.t, "GET "+path, "")

		return build.Get("status.completionTimestamp") != ""
	})

	if got := strings.TrimSpace(build.Get("status.phase") + " " + build.Get("status.reason")); got != want {
		s.t.Fatalf("%s is %s (%s), want %s", path, got, build.Get("status.message"), want)
	}

	return build
}

func (s *site) next() *run {
	s.t.Helper()

	return servicetest.Receive(s.t, s.runs)
}

// run is a build that goes on until the test ends it, or the builder does.
type run struct {
	job.Input

	stopped <-chan struct{}
	end     chan func() (job.Result, error)
}

func (r *run) finish(result job.Result, err error) {
	r.end <- func() (job.Result, error) { return result, err }
}

type runner chan *run

func (runner) Sweep(context.Context) error { return nil }

func (runner) Refuses(build *buildv1.Build) *job.Error {
	if build.Spec.Strategy.CustomStrategy != nil {
		return &job.Error{Reason: "NotAllowed", Message: "Custom builds are not allowed."}
	}

	return nil
}

func (r runner) Run(ctx context.Context, input job.Input) (job.Result, error) {
	begun := &run{input, ctx.Done(), make(chan func() (job.Result, error), 1)}
	r <- begun

	select {
	case end := <-begun.end:
		return end()
	case <-ctx.Done():
		return job.Result{}, context.Cause(ctx)
	}
}

// worker is a builder whose way to a gateway can be changed.
type worker struct {
	stop func()

	mutex       sync.Mutex
	gateway     string
	connections []net.Conn
}

func (s *site) builder(adjust ...func(*builder.Config)) *worker {
	var running sync.WaitGroup

	ctx, cancel := context.WithCancel(s.t.Context())
	w := &worker{gateway: s.URL, stop: func() { cancel(); running.Wait() }}
	config := builder.Config{
		Gateway:    &rest.Config{Host: s.URL, Dial: w.dial, BearerToken: s.token, TLSClientConfig: rest.TLSClientConfig{CAData: s.CA}},
		Registries: registry.New(registry.Config{}), Runner: runner(s.runs),
		Concurrency: 1, Deadline: builder.DefaultDeadline, WorkDir: s.t.TempDir(),
	}

	for _, change := range adjust {
		change(&config)
	}

	running.Go(func() {
		if err := builder.Run(ctx, config); err != nil {
			s.t.Error(err)
		}
	})
	s.t.Cleanup(w.stop)

	return w
}

func (w *worker) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()

	if w.gateway == "" {
		return nil, errors.New("the network is down")
	}

	connection, err := new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(w.gateway, "https://"))
	if err == nil {
		w.connections = append(w.connections, connection)
	}

	return connection, err
}

// moveTo breaks the builder's connections, and has new ones reach a gateway, or none.
func (w *worker) moveTo(gateway string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()

	for _, connection := range w.connections {
		_ = connection.Close()
	}

	w.gateway, w.connections = gateway, nil
}
