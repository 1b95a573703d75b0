package cluster

import (
	"cmp"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/manifest"
)

// cache has an entry for every object in scope. Both watches and the answers to requests write to it, in any order, so
// resource versions decide which is the later.
type cache struct {
	tracker manifest.Tracker
	changed func(instance string)

	mutex       sync.RWMutex
	entries     map[manifest.Key]*entry
	byKind      index[schema.GroupKind, manifest.Key]
	byNamespace index[string, manifest.Key]
	byOwner     index[string, manifest.Key]
	byHost      index[string, manifest.Key]
	byParent    index[types.UID, manifest.Key]
	coverage    map[region]*coverage
	wishes      map[string]wish
	wishers     index[manifest.Key, string]
}

// entry is one version of an object. It does not change once it is in the cache.
type entry struct {
	Node

	// owner is the instance that it is tracked as.
	owner string
	// claimed means that it is tracked by an application of this installation, or of any other.
	claimed bool
	// hosts are those of an Ingress.
	hosts []string
	// body is the whole object, if some application has or wants it.
	body []byte
	// doomed is when a delete of it returned, which the body may not show yet.
	doomed time.Time
	// answered is when a request returned it. It is zero if a watch or a list brought it.
	answered time.Time
}

// coverage says how far a feed has come. Every change up to version is in the cache.
type coverage struct {
	feed    *feed
	version string
	current bool
}

type index[K, V comparable] map[K]map[V]struct{}

func (i index[K, V]) set(key K, value V, present bool) {
	if !present {
		if delete(i[key], value); len(i[key]) == 0 {
			delete(i, key)
		}

		return
	}

	if i[key] == nil {
		i[key] = map[V]struct{}{}
	}

	i[key][value] = struct{}{}
}

func newCache(tracker manifest.Tracker, changed func(string)) *cache {
	return &cache{
		tracker: tracker, changed: changed, entries: map[manifest.Key]*entry{},
		byKind: index[schema.GroupKind, manifest.Key]{}, byNamespace: index[string, manifest.Key]{},
		byOwner: index[string, manifest.Key]{}, byHost: index[string, manifest.Key]{},
		byParent: index[types.UID, manifest.Key]{},
		coverage: map[region]*coverage{}, wishes: map[string]wish{}, wishers: index[manifest.Key, string]{},
	}
}

// isLater is false if either version is not a number, as an aggregated API's need not be.
func isLater(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)

	return err == nil && order > 0
}

func (c *cache) entryOf(object *manifest.Object) *entry {
	made := &entry{Node: nodeOf(object), owner: c.tracker.Owner(object), claimed: c.tracker.Claimant(object) != ""}
	made.hosts = HostsOf(object)

	c.mutex.RLock()
	wanted := len(c.wishers[made.Key]) > 0
	c.mutex.RUnlock()

	if wanted || made.owner != "" {
		// What came as JSON can be written as JSON. An entry without a body is fetched again.
		made.body, _ = document.Encode(object.Object)
	}

	return made
}

// put sets or, with nil, removes an entry, and tells the applications that it concerns, apart from the one that caused it.
func (c *cache) put(key manifest.Key, next *entry, cause string) {
	old := c.entries[key]
	if old != nil {
		if next != nil && next.UID == old.UID && next.doomed.IsZero() {
			next.doomed = old.doomed
		}

		c.file(old, false)
	}

	if delete(c.entries, key); next != nil {
		c.entries[key] = next
		c.file(next, true)
	}

	if old == nil || next == nil || old.ResourceVersion != next.ResourceVersion {
		c.tell(cause, old, next)
	}
}

func (c *cache) file(e *entry, present bool) {
	c.byKind.set(e.Key.GroupKind, e.Key, present)
	c.byNamespace.set(e.Key.Namespace, e.Key, present)

	if e.owner != "" {
		c.byOwner.set(e.owner, e.Key, present)
	}

	for _, host := range e.hosts {
		c.byHost.set(host, e.Key, present)
	}

	for _, parent := range e.Parents {
		c.byParent.set(parent.UID, e.Key, present)
	}
}

func (c *cache) coverageOf(key manifest.Key) *coverage {
	return cmp.Or(c.coverage[region{key.GroupKind, key.Namespace}], c.coverage[region{kind: key.GroupKind}])
}

// isCurrent reports whether the cache can answer for a key.
func (c *cache) isCurrent(key manifest.Key) bool {
	covered := c.coverageOf(key)

	return covered != nil && covered.current
}

// assign gives a region to a feed. One that has been stopped may still deliver, and is ignored.
func (c *cache) assign(to *feed) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	c.coverage[to.region] = &coverage{feed: to}
}

// update calls change, under the lock, if the feed still has its region.
func (c *cache) update(from *feed, change func(*coverage)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	if covered := c.coverage[from.region]; covered != nil && covered.feed == from {
		change(covered)
	}
}

func (c *cache) distrust(from *feed) {
	c.update(from, func(covered *coverage) { covered.current = false })
}

// abandon takes a feed's region from it, and drops the objects too if their kind is gone.
func (c *cache) abandon(from *feed, gone bool) {
	c.update(from, func(*coverage) {
		if delete(c.coverage, from.region); gone {
			for key := range c.byKind[from.kind] {
				c.put(key, nil, "")
			}
		}
	})
}

// replace takes in a list. Only a request that returned after the list began can know better.
func (c *cache) replace(from *feed, listed []*entry, version string, begun time.Time) {
	c.update(from, func(covered *coverage) {
		next := map[manifest.Key]*entry{}

		for key := range c.byKind[from.kind] {
			if from.namespace == "" || from.namespace == key.Namespace {
				next[key] = nil
			}
		}

		for _, e := range listed {
			next[e.Key] = e
		}

		for key, e := range next {
			if old := c.entries[key]; old == nil || old.answered.Before(begun) || !isLater(old.ResourceVersion, version) {
				c.put(key, e, "")
			}
		}

		covered.version, covered.current = version, true
	})
}

// observe takes in an event of a watch.
func (c *cache) observe(from *feed, seen *entry, deleted bool) {
	c.update(from, func(covered *coverage) {
		covered.version = seen.ResourceVersion

		switch old := c.entries[seen.Key]; {
		case old == nil && deleted:
		case old != nil && deleted && (old.UID == seen.UID || !isLater(old.ResourceVersion, seen.ResourceVersion)):
			c.put(seen.Key, nil, "")
		case old == nil || old.ResourceVersion != seen.ResourceVersion && !isLater(old.ResourceVersion, seen.ResourceVersion):
			c.put(seen.Key, seen, "")
		}
	})
}

// learn takes in an object that a request returned, unless a watch has gone past it: it may since have been deleted.
func (c *cache) learn(object *manifest.Object, written bool) {
	learnt, cause := c.entryOf(object), ""
	if learnt.answered = time.Now(); written {
		cause = learnt.owner
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()

	old, covered := c.entries[learnt.Key], c.coverageOf(learnt.Key)
	passed := covered != nil && covered.current && covered.version != "" &&
		(covered.version == learnt.ResourceVersion || isLater(covered.version, learnt.ResourceVersion))

	if old != nil && old.ResourceVersion == learnt.ResourceVersion ||
		!passed && (old == nil || !isLater(old.ResourceVersion, learnt.ResourceVersion)) {
		c.put(learnt.Key, learnt, cause)
	}
}

// miss takes in a request's word that an object does not exist, if no watch will say so.
func (c *cache) miss(key manifest.Key, asked time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	if old := c.entries[key]; old != nil && !c.isCurrent(key) && old.answered.Before(asked) {
		c.put(key, nil, "")
	}
}

// doom notes that a delete has returned.
func (c *cache) doom(key manifest.Key, uid types.UID) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	if old := c.entries[key]; old != nil && old.UID == uid && old.doomed.IsZero() {
		next := *old
		next.doomed = time.Now()
		c.entries[key] = &next
	}
}
