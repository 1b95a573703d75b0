package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	instance   = "shop"
	configMaps = "/api/v1/namespaces/default/configmaps"
)

var tracker = manifest.Tracker{ControlNamespace: "argocd"}

func TestMain(m *testing.M) { localtest.Main(m) }

// bench is decklog as a destination, and a pool whose requests can be counted and refused.
type bench struct {
	*testing.T

	server   *servicetest.Gateway
	pool     *Pool
	cluster  *Cluster
	told     sync.Map
	requests atomic.Int64
	refuse   atomic.Pointer[func(*http.Request) int]
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func newBench(t *testing.T) *bench {
	t.Helper()
	t.Parallel()

	b := &bench{T: t, server: servicetest.Serve(t)}
	b.pool = NewPool(t.Context(), Config{
		Tracker: tracker, Changed: func(instance string) { b.told.Store(instance, true) },
		InCluster: &rest.Config{Host: b.server.URL, BearerToken: b.server.Token, Transport: roundTripper(b.roundTrip)},
	})

	return b
}

func (b *bench) roundTrip(request *http.Request) (*http.Response, error) {
	if strings.Contains(request.URL.Path, "/namespaces/") {
		b.requests.Add(1)
	}

	if refuse := b.refuse.Load(); refuse != nil && (*refuse)(request) != 0 {
		return &http.Response{StatusCode: (*refuse)(request), Body: http.NoBody, Request: request}, nil
	}

	return b.server.Transport.RoundTrip(request)
}

func (b *bench) connect(registered message.Cluster) *bench {
	b.Helper()

	if registered.Server == "" {
		registered.Server = argocd.InClusterServer
	}

	var err error

	b.cluster, err = b.pool.Connect(b.Context(), registered)
	servicetest.Check(b, err)

	return b
}

// object takes "VERSION KIND NAME", and further fields.
func (b *bench) object(head, fields string) *manifest.Object {
	b.Helper()

	object, words := &manifest.Object{}, strings.Fields(head)
	servicetest.Check(b, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: default}, %s}",
		words[0], words[1], words[2], fields), object))
	servicetest.Check(b, tracker.Track(object, instance, "default"))

	return object
}

func (b *bench) live(wanted ...*manifest.Object) map[manifest.Key]*manifest.Object {
	b.Helper()

	live, err := b.cluster.Live(b.Context(), instance, wanted)
	servicetest.Check(b, err)

	return live
}

func (b *bench) find(wanted *manifest.Object) *manifest.Object {
	return b.live(wanted)[manifest.KeyOf(wanted)]
}

func (b *bench) apply(desired *manifest.Object, how ApplyOptions, want string) *manifest.Object {
	b.Helper()

	applied, said, err := b.cluster.Apply(b.Context(), desired, b.find(desired), how)
	if servicetest.Check(b, err); !strings.HasSuffix(said, want) {
		b.Errorf("an apply says %q, and not %q", said, want)
	}

	resources, err := compare.Resources(b.Context(), []*manifest.Object{desired},
		map[manifest.Key]*manifest.Object{manifest.KeyOf(desired): b.find(desired)}, compare.Rules{ServerSide: how.ServerSide})
	if servicetest.Check(b, err); !how.DryRun && !resources[0].InSync() {
		b.Errorf("after %q it is out of sync: %v", said, resources[0].Live)
	}

	return applied
}

// tells makes a change behind the agent's back, and waits to be told.
func (b *bench) tells(line, body string) {
	b.Helper()
	b.told.Clear()

	if reply := b.server.Do(b, line, body); reply.Code >= http.StatusMultipleChoices {
		b.Fatalf("%s: %s", line, reply.Body)
	}

	servicetest.Poll(b, "word of "+line, func() bool { _, told := b.told.Load(instance); return told })
}
