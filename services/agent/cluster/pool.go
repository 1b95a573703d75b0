// Package cluster reads and writes the API servers that applications deploy to. Each has a cache that watches feed, so that
// comparing an application costs no request, and drift is noticed as it happens.
//
// The cache answers only for a kind whose watch is working. For any other the server is asked, and if it cannot say, the
// caller gets an error: not knowing is never reported as absence.
package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/dial"
	"github.com/decklog/decklog/services/agent/manifest"
)

// DefaultIdle is several times Argo CD's period of refresh.
const DefaultIdle = 10 * time.Minute

// Config is what all clusters share.
type Config struct {
	// InCluster is what https://kubernetes.default.svc means. Without it there is no such cluster.
	InCluster *rest.Config
	// AllowExec lists the programs that a registered cluster may have run for its credentials.
	AllowExec []string
	Tracker   manifest.Tracker
	// Changed is told that an object which an application manages or wants, or a descendant of one, has changed. An
	// application is not told of its own applies. It must neither block nor call a cluster.
	Changed func(instance string)
	// Settings returns the data of argocd-cm, for resource.exclusions and resource.inclusions. It may be nil.
	Settings func() map[string]string
	// Idle is how long a cluster is watched after the last Connect. It must be longer than the time between refreshes.
	Idle time.Duration
}

// Pool shares clusters between the applications that reach them in the same way.
type Pool struct {
	config Config
	guard  dial.Guard
	life   context.Context //nolint:containedctx // watches outlive the call that starts them

	mutex  sync.Mutex
	leases map[[sha256.Size]byte]*lease
}

type lease struct {
	cluster *Cluster
	end     context.CancelFunc
	used    time.Time
}

// NewPool returns a pool whose watches end with ctx.
func NewPool(ctx context.Context, config Config) *Pool {
	if config.Idle = cmp.Or(config.Idle, DefaultIdle); config.Changed == nil {
		config.Changed = func(string) {}
	}

	pool := &Pool{config: config, guard: dial.System(), life: ctx, leases: map[[sha256.Size]byte]*lease{}}

	go func() {
		for pause(ctx, config.Idle/4) {
			pool.release(time.Now().Add(-config.Idle))
		}
	}()

	return pool
}

// Connect returns a cluster once its cache is filled. While one cannot be reached it fails at once, and the cluster is tried
// again in the background.
func (p *Pool) Connect(ctx context.Context, registered message.Cluster) (*Cluster, error) {
	cluster, err := p.lease(&registered)
	if err != nil {
		return nil, err
	}

	select {
	case <-cluster.tried:
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	if err := cluster.failure(); err != nil {
		return nil, err
	}

	return cluster, nil
}

func (p *Pool) lease(registered *message.Cluster) (*Cluster, error) {
	var settings map[string]string
	if p.config.Settings != nil {
		settings = p.config.Settings()
	}

	// One URL may be registered by two projects, and neither may see through the other's credentials.
	identity, err := json.Marshal([]any{
		registered.Server, registered.Config, registered.Namespaces, registered.ClusterResources,
		registered.RefreshRequestedAt, settings[exclusionsKey], settings[inclusionsKey],
	})
	if err != nil {
		return nil, err
	}

	key := sha256.Sum256(identity)

	p.mutex.Lock()
	defer p.mutex.Unlock()

	if p.leases[key] == nil {
		cluster, err := p.newCluster(registered, settings)
		if err != nil {
			return nil, err
		}

		held := &lease{cluster: cluster}
		cluster.life, held.end = context.WithCancel(p.life)
		p.leases[key] = held

		go cluster.run()
	}

	p.leases[key].used = time.Now()

	return p.leases[key].cluster, nil
}

// release lets go of the clusters, and of the applications in the others, that nobody has asked about since a time.
func (p *Pool) release(since time.Time) {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	for key, held := range p.leases {
		if held.cluster.cache.forgetWishes(since); held.used.Before(since) {
			held.end()
			delete(p.leases, key)
		} else {
			held.cluster.unfollow(since)
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
