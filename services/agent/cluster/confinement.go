package cluster

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/services/agent/manifest"
)

// confinement serves credentials that hold in some namespaces alone, which no registration lists. A kind that may not be
// listed in the whole cluster is watched in each namespace that an application uses. [Cluster.feeding] guards it.
type confinement struct {
	refused map[schema.GroupKind]bool
	// followed has the last time that each namespace was used.
	followed map[string]time.Time
}

func (c *confinement) places(kind schema.GroupKind) []string {
	if !c.refused[kind] {
		return nil
	}

	return slices.Collect(maps.Keys(c.followed))
}

// follow has the namespaces of some objects watched, and waits for their first lists.
func (c *Cluster) follow(ctx context.Context, wanted []*manifest.Object, remembered []manifest.Key) error {
	keys := slices.Clone(remembered)
	for _, object := range wanted {
		keys = append(keys, manifest.KeyOf(object))
	}

	for _, feed := range c.feedsAround(keys) {
		select {
		case <-feed.tried:
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	return nil
}

func (c *Cluster) feedsAround(keys []manifest.Key) (feeds []*feed) {
	c.feeding.Lock()
	defer c.feeding.Unlock()

	if len(c.confined.refused) == 0 {
		return nil
	}

	namespaces, known := map[string]bool{}, len(c.confined.followed)

	for _, key := range keys {
		// Whether a namespace may be deleted depends on what it holds.
		if key.GroupKind == manifest.Namespace {
			key.Namespace = key.Name
		}

		if key.Namespace != "" {
			namespaces[key.Namespace], c.confined.followed[key.Namespace] = true, time.Now()
		}
	}

	if len(c.confined.followed) > known {
		c.fitFeeds()
	}

	for namespace := range namespaces {
		feeds = append(feeds, c.confinedFeeds(namespace)...)
	}

	return feeds
}

func (c *Cluster) confinedFeeds(namespace string) (feeds []*feed) {
	for kind := range c.confined.refused {
		if running := c.feedOf(region{kind, namespace}); running != nil {
			feeds = append(feeds, running)
		}
	}

	return feeds
}

func (c *Cluster) feedOf(covered region) *feed {
	if known := c.catalog.Load().kinds[covered.kind]; known != nil {
		return c.feeds[feedKey{covered, known.resource}]
	}

	return nil
}

// unfollow lets go of the namespaces that no application has used since a time.
func (c *Cluster) unfollow(since time.Time) {
	c.feeding.Lock()
	defer c.feeding.Unlock()

	maps.DeleteFunc(c.confined.followed, func(_ string, used time.Time) bool { return used.Before(since) })
	c.fitFeeds()
}

// noteRight acts on a change in whether a feed may list.
func (f *feed) noteRight(refused bool) {
	c := f.cluster
	if f.refused.Swap(refused) == refused {
		return
	}

	c.feeding.Lock()

	switch known := c.catalog.Load().kinds[f.kind]; {
	case known == nil || !known.namespaced:
	case f.namespace == "":
		if delete(c.confined.refused, f.kind); refused {
			c.confined.refused[f.kind] = true
		}

		c.fitFeeds()
	case !refused:
		// One binding usually opens many kinds.
		for _, sibling := range c.confinedFeeds(f.namespace) {
			sibling.askAgain()
		}
	}

	c.feeding.Unlock()

	// A watch that ends with its right, as when its namespace is deleted, may not have delivered the last changes.
	c.cache.tellWishers(func(key manifest.Key) bool {
		return key.GroupKind == f.kind && (f.namespace == "" || f.namespace == key.Namespace)
	})
}

func (f *feed) askAgain() {
	if f.refused.Load() {
		select {
		case f.hope <- struct{}{}:
		default:
		}
	}
}

// noteAllowed takes a request that was let through as a sign that its region has been opened.
func (c *Cluster) noteAllowed(key manifest.Key) {
	c.feeding.Lock()
	defer c.feeding.Unlock()

	if running := c.feedOf(region{key.GroupKind, key.Namespace}); running != nil {
		running.askAgain()
	}
}

// isHomeless reports whether an object's namespace does not exist, for credentials that would be refused rather than
// told so.
func (c *Cluster) isHomeless(key manifest.Key) bool {
	c.feeding.Lock()
	confined := c.confined.refused[key.GroupKind]
	c.feeding.Unlock()

	home := manifest.Key{GroupKind: manifest.Namespace, Name: key.Namespace}

	c.cache.mutex.RLock()
	defer c.cache.mutex.RUnlock()

	return confined && c.cache.isCurrent(home) && c.cache.entries[home] == nil
}
