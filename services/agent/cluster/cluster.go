package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds/argocd/message"
)

const (
	requestTimeout = time.Minute
	// surveyEvery finds the kinds of a cluster whose definitions cannot be watched.
	surveyEvery = 2 * time.Minute
	retryEvery  = 3 * time.Second
	// settling is how long discovery may lag behind a definition.
	settling = 5 * time.Second
	// surveyGap lets a burst of definitions share one survey.
	surveyGap = 250 * time.Millisecond
	// listings bounds the pages that are in memory at once.
	listings = 8
)

var errReleased = errors.New("the connection to the cluster has been closed")

// Cluster is one API server, as seen with one set of credentials.
type Cluster struct {
	scope

	config    *rest.Config
	transport http.RoundTripper
	client    *dynamic.DynamicClient
	discovery *discovery.DiscoveryClient
	cache     *cache

	life context.Context //nolint:containedctx // watches outlive the call that starts them
	// tried is closed once the cache is filled, or the first attempt has failed.
	tried   chan struct{}
	doubts  chan struct{}
	listing chan struct{}
	down    atomic.Pointer[error]
	// redefined is when a definition or an aggregated API last changed, in Unix nanoseconds.
	redefined atomic.Int64

	surveying sync.Mutex
	catalog   atomic.Pointer[catalog]

	feeding sync.Mutex
	feeds   map[feedKey]*feed
	// demanded are the noisy kinds that an application has.
	demanded map[schema.GroupKind]bool
	confined confinement
}

func (p *Pool) newCluster(registered *message.Cluster, settings map[string]string) (c *Cluster, err error) {
	c = &Cluster{
		cache: newCache(p.config.Tracker, p.config.Changed),
		tried: make(chan struct{}), doubts: make(chan struct{}, 1), listing: make(chan struct{}, listings),
		feeds: map[feedKey]*feed{}, demanded: map[schema.GroupKind]bool{},
		confined: confinement{refused: map[schema.GroupKind]bool{}, followed: map[string]time.Time{}},
	}
	c.catalog.Store(&catalog{})

	if c.scope, err = scopeOf(registered, settings); err != nil {
		return nil, err
	}

	if c.config, err = p.restConfig(registered); err != nil {
		return nil, err
	}

	if c.transport, err = rest.TransportFor(c.config); err != nil {
		return nil, fmt.Errorf("its credentials cannot be used: %w", err)
	}

	if c.client, err = newClient(c.config, c.transport); err != nil {
		return nil, err
	}

	brief := httpClient(c.transport)
	brief.Timeout = requestTimeout / 2
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(c.config, brief)

	return c, err
}

// run keeps the catalog current. Its surveys also decide whether the cluster is down.
func (c *Cluster) run() {
	defer utilnet.CloseIdleConnectionsFor(c.transport)

	c.check()
	close(c.tried)

	for pause(c.life, surveyGap) {
		wait, doubts := surveyEvery, c.doubts
		if c.failure() != nil {
			wait, doubts = retryEvery, nil
		} else if c.isSettling() {
			wait = time.Second
		}

		select {
		case <-c.life.Done():
			return
		case <-doubts:
		case <-time.After(wait):
		}

		c.check()
	}
}

func (c *Cluster) check() {
	err := c.survey(time.Now())
	if err == nil {
		c.awaitFeeds()
	}

	if was := c.down.Swap(&err); was != nil && (*was == nil) != (err == nil) {
		c.cache.tellAll()
	}
}

// doubt asks for a survey.
func (c *Cluster) doubt() {
	select {
	case c.doubts <- struct{}{}:
	default:
	}
}

func (c *Cluster) isSettling() bool { return time.Since(time.Unix(0, c.redefined.Load())) < settling }

func (c *Cluster) failure() error {
	if c.life.Err() != nil {
		return errReleased
	}

	return *c.down.Load()
}
