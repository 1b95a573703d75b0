package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/manifest"
)

// sighting is what the cache has for a key.
type sighting struct {
	entry   *entry
	current bool
}

// Live returns what is tracked as the instance's, and whatever is at the keys of the wanted objects, in their versions. It
// shows every Apply and Delete that has returned: a deleted object is gone, or has a deletionTimestamp.
//
// remembered are the keys that the application is known to have had. Through them its objects are found even if their kind
// cannot be listed.
func (c *Cluster) Live(
	ctx context.Context, instance string, wanted []*manifest.Object, remembered ...manifest.Key,
) (map[manifest.Key]*manifest.Object, error) {
	if err := c.failure(); err != nil {
		return nil, err
	}

	versions := map[manifest.Key]string{}

	for _, object := range wanted {
		if key := manifest.KeyOf(object); key.Name != "" {
			versions[key] = object.GroupVersionKind().Version
		}
	}

	keys := slices.SortedFunc(maps.Keys(versions), manifest.Key.Compare)
	for _, key := range keys {
		if err := c.reaches(key); err != nil {
			return nil, err
		}
	}

	remembered = slices.DeleteFunc(slices.Clone(remembered), func(key manifest.Key) bool { return c.reaches(key) != nil })
	if err := c.follow(ctx, wanted, remembered); err != nil {
		return nil, err
	}

	sightings, live := c.cache.sight(instance, keys, remembered), map[manifest.Key]*manifest.Object{}

	// In order, so that the same failure is always the one reported.
	for _, key := range slices.SortedFunc(maps.Keys(sightings), manifest.Key.Compare) {
		version, isWanted := versions[key]

		object, err := c.resolve(ctx, key, version, sightings[key])
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", key, err)
		}

		if object != nil && (isWanted || c.cache.tracker.Owner(object) == instance) {
			live[key] = object
		}
	}

	return live, nil
}

// sight records an application's wish and looks, in one step, so that it is told of any change that it does not see.
func (c *cache) sight(instance string, wanted, remembered []manifest.Key) map[manifest.Key]sighting {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	c.setWish(instance, wish{keys: wanted, made: time.Now()})

	sightings := map[manifest.Key]sighting{}
	for _, key := range slices.AppendSeq(slices.Clip(wanted), maps.Keys(c.byOwner[instance])) {
		sightings[key] = sighting{c.entries[key], c.isCurrent(key)}
	}

	for _, key := range remembered {
		if !c.isCurrent(key) {
			sightings[key] = sighting{}
		}
	}

	return sightings
}

func (c *Cluster) resolve(ctx context.Context, key manifest.Key, version string, seen sighting) (*manifest.Object, error) {
	known, held := c.catalog.Load().kinds[key.GroupKind], seen.entry

	switch {
	case !seen.current || known == nil:
		if known != nil {
			c.demand(key.GroupKind)
		}

		return c.Get(ctx, key, version)
	case held == nil:
		return nil, nil //nolint:nilnil // it is missing
	case held.body == nil || version != "" && held.Version != known.in(version).Version:
		return c.Get(ctx, key, version)
	}

	content, err := document.ReadTree(held.body)
	if err != nil {
		return nil, censor(key, err)
	}

	object := &manifest.Object{Object: content}
	if !held.doomed.IsZero() && object.GetDeletionTimestamp() == nil {
		object.SetDeletionTimestamp(&metav1.Time{Time: held.doomed})
	}

	return object, nil
}

// Get asks the server for an object, and returns nil if it is missing. If the version is empty or is not served, the object
// comes in the preferred one.
func (c *Cluster) Get(ctx context.Context, key manifest.Key, version string) (*manifest.Object, error) {
	if err := c.reaches(key); err != nil {
		return nil, err
	}

	known, err := c.kindToRead(key.GroupKind)
	if known == nil || known.namespaced != (key.Namespace != "") {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	asked := time.Now()
	if c.isHomeless(key) {
		c.cache.miss(key, asked)

		return nil, nil //nolint:nilnil // it is missing
	}

	object, err := c.client.Resource(known.in(version)).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if !apierrors.IsForbidden(err) {
		c.noteAllowed(key)
	}

	if apierrors.IsNotFound(err) {
		c.cache.miss(key, asked)

		return nil, nil //nolint:nilnil // it is missing
	} else if err != nil {
		return nil, censor(key, err)
	}

	c.cache.learn(object, false)

	return object, nil
}
