package agents_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/services/agent/uplink"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/gateway/agents"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

var check = servicetest.Check

// site is a handler and a gateway.
type site struct {
	*servicetest.Gateway

	cluster *servicetest.Cluster
	// dial, if set, makes the connections of the agents that are started from here on.
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func newSite(t *testing.T) *site {
	t.Helper()

	cluster := servicetest.New(t)
	cluster.Handler()

	return &site{Gateway: cluster.Gateway(), cluster: cluster}
}

func (s *site) create(t *testing.T, path, body string) servicetest.Reply {
	t.Helper()

	return s.Expect(t, http.StatusCreated, "POST "+path, body)
}

func inArgo(namespace, plural string) string {
	return "/apis/argoproj.io/v1alpha1/namespaces/" + namespace + "/" + plural
}

func keyOf(namespace, name string) events.Key {
	return events.Key{Resource: argocd.Applications, Namespace: namespace, Name: name}
}

// application creates one, and returns its uid.
func (s *site) application(t *testing.T, namespace, name string) string {
	t.Helper()

	return s.create(t, inArgo(namespace, "applications"), `{"metadata":{"name":"`+name+`"},"spec":{"project":"default",`+
		`"source":{"repoURL":"https://127.0.0.1:1/shop.git","path":"."},"destination":{"name":"in-cluster"}}}`).Get("metadata.uid")
}

// account returns a token of a new service account that has a role in its namespace.
func (s *site) account(t *testing.T, namespace, name, role string) string {
	t.Helper()

	s.create(t, "/api/v1/namespaces/"+namespace+"/serviceaccounts", `{"metadata":{"name":"`+name+`"}}`)
	s.create(t, "/apis/rbac.authorization.k8s.io/v1/namespaces/"+namespace+"/rolebindings", fmt.Sprintf(
		`{"metadata":{"name":%q},"roleRef":{"kind":"ClusterRole","name":%q},`+
			`"subjects":[{"kind":"ServiceAccount","namespace":%q,"name":%[1]q}]}`, name, role, namespace))

	return s.create(t, login.TokensPath, `{"user":"system:serviceaccount:`+namespace+":"+name+`"}`).Get("token")
}

// switchboard is that of another gateway.
func (s *site) switchboard() (board *agents.Switchboard) {
	made := make(chan *agents.Switchboard)

	s.cluster.Start(func(ctx context.Context, p *servicetest.Process) error {
		running := agents.New(p.Log, p.Store, p.Bus)
		made <- running
		running.Run(ctx)

		return nil
	})

	return <-made
}

// agent is an uplink that does nothing by itself.
type agent struct {
	tenures chan tenure
	// observed has what it last heard of the gateway.
	observed chan error
	stop     func()
}

type tenure struct {
	*uplink.Link

	ended <-chan struct{}
}

func (s *site) agent(t *testing.T, url, namespace, token string) *agent {
	t.Helper()

	var running sync.WaitGroup

	ctx, cancel := context.WithCancel(t.Context())
	a := &agent{tenures: make(chan tenure, 16), observed: make(chan error, 1), stop: func() { cancel(); running.Wait() }}
	config := &rest.Config{Host: url, Dial: s.dial, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: s.CA}}

	running.Go(func() {
		err := uplink.Run(ctx, config, namespace, func(ctx context.Context, link *uplink.Link) {
			a.tenures <- tenure{link, ctx.Done()}

			<-ctx.Done()
		}, func(err error) {
			select {
			case <-a.observed:
			default:
			}

			a.observed <- err
		})
		if err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(a.stop)

	return a
}

// acting starts the only agent of argocd.
func (s *site) acting(t *testing.T) tenure {
	t.Helper()

	return next(t, s.agent(t, s.URL, argocd.Namespace, s.Token).tenures)
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()

	select {
	case value = <-from:
	case <-time.After(servicetest.Patience):
		t.Fatalf("gave up waiting for a %T", value)
	}

	return value
}

func (h tenure) holds() (names []string) {
	for record := range h.View().Scan(kinds.Query{}) {
		names = append(names, record.Key.Namespace+"/"+record.Key.Name)
	}

	return slices.Sorted(slices.Values(names))
}

func (h tenure) awaitChange(t *testing.T, key events.Key) {
	t.Helper()

	for next(t, h.Changes()) != key {
		continue
	}
}
