package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	pageSize       = 250
	watchLength    = 5 * time.Minute
	longestBackoff = time.Minute
)

// region is what one watch covers: a kind in one namespace or, if that is empty, in the whole cluster.
type region struct {
	kind      schema.GroupKind
	namespace string
}

type feedKey struct {
	region

	resource schema.GroupVersionResource
}

// feed keeps a region of the cache current.
type feed struct {
	region

	resource schema.GroupVersionResource

	cluster *Cluster
	client  dynamic.ResourceInterface
	stop    context.CancelFunc
	// tried is closed once the first list has ended, well or badly.
	tried    chan struct{}
	endTrial func()
	// refused means that it may not list, and hope cuts short its wait to ask again.
	refused atomic.Bool
	hope    chan struct{}
}

// adjustFeeds starts and stops watches to suit the catalog.
func (c *Cluster) adjustFeeds() {
	c.feeding.Lock()
	defer c.feeding.Unlock()

	c.fitFeeds()
}

// fitFeeds is [Cluster.adjustFeeds] for a caller that holds the lock.
//
//nolint:contextcheck,nolintlint // Watches last as long as the cluster, whoever asks. Only contextcheck sees this used.
func (c *Cluster) fitFeeds() {
	needed := map[feedKey]bool{}

	for name, known := range c.catalog.Load().kinds {
		if known.watchable && !c.Excludes(name) && (c.demanded[name] || !covers(noisy, name)) {
			for _, namespace := range slices.Concat(c.places(known.namespaced), c.confined.places(name)) {
				needed[feedKey{region{name, namespace}, known.resource}] = true
			}
		}
	}

	for key, running := range c.feeds {
		if !needed[key] {
			running.stop()
			delete(c.feeds, key)
			c.cache.abandon(running, c.catalog.Load().kinds[key.kind] == nil)
		}
	}

	for key := range needed {
		if c.feeds[key] == nil {
			ctx, stop := context.WithCancel(c.life)
			started := &feed{
				region: key.region, resource: key.resource, cluster: c,
				client: c.client.Resource(key.resource).Namespace(key.namespace), stop: stop, tried: make(chan struct{}),
				hope: make(chan struct{}, 1),
			}
			started.endTrial = sync.OnceFunc(func() { close(started.tried) })
			c.feeds[key] = started
			c.cache.assign(started)

			go started.run(ctx)
		}
	}
}

// demand has a kind watched even if it is noisy.
func (c *Cluster) demand(name schema.GroupKind) {
	c.feeding.Lock()
	already := c.demanded[name]
	c.demanded[name] = true
	c.feeding.Unlock()

	if !already {
		c.adjustFeeds()
	}
}

func (c *Cluster) awaitFeeds() {
	c.feeding.Lock()
	feeds := slices.Collect(maps.Values(c.feeds))
	c.feeding.Unlock()

	for _, feed := range feeds {
		<-feed.tried
	}
}

func (f *feed) run(ctx context.Context) {
	for backoff := surveyGap; ; backoff = min(2*backoff, longestBackoff) {
		begun := time.Now()

		version, err := f.list(ctx)
		if f.endTrial(); err == nil {
			err = f.denial(ctx, "watch")
		}

		for err == nil {
			version, err = f.watch(ctx, version)
		}

		f.cluster.cache.distrust(f)

		if ctx.Err() == nil && !apierrors.IsForbidden(err) && !apierrors.IsResourceExpired(err) {
			f.cluster.doubt()
		}

		if time.Since(begun) > longestBackoff {
			backoff = surveyGap
		}

		if !pause(ctx, surveyGap) {
			return
		}

		select {
		case <-ctx.Done():
			return
		case <-f.hope:
		case <-time.After(wait.Jitter(backoff, 0.5) - surveyGap):
		}
	}
}

// denial asks before a list or a watch. Being refused again and again would fill the cluster's audit log.
func (f *feed) denial(ctx context.Context, verb string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	reviews := authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews")

	review, err := f.cluster.client.Resource(reviews).Create(ctx, &manifest.Object{Object: map[string]any{
		"apiVersion": reviews.GroupVersion().String(), "kind": "SelfSubjectAccessReview",
		"spec": map[string]any{"resourceAttributes": map[string]any{
			"verb": verb, "group": f.resource.Group, "resource": f.resource.Resource, "namespace": f.namespace,
		}},
	}}, metav1.CreateOptions{})
	if err != nil {
		return nil // the request itself will tell
	}

	if allowed, found, _ := unstructured.NestedBool(review.Object, "status", "allowed"); found && !allowed {
		return apierrors.NewForbidden(f.resource.GroupResource(), "", errors.New("the agent may not "+verb+" them"))
	}

	return nil
}

func (f *feed) list(ctx context.Context) (version string, err error) {
	err = f.denial(ctx, "list")
	if ctx.Err() != nil {
		return "", ctx.Err()
	} else if f.noteRight(err != nil); err != nil {
		return "", err
	}

	f.cluster.listing <- struct{}{}
	defer func() { <-f.cluster.listing }()

	var (
		entries []*entry
		begun   = time.Now()
	)

	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := f.client.List(bounded, options)

		if cancel(); err != nil {
			return "", err
		}

		for i := range page.Items {
			entries = append(entries, f.cluster.cache.entryOf(&page.Items[i]))
		}

		if options.Continue = page.GetContinue(); options.Continue == "" {
			f.cluster.cache.replace(f, entries, page.GetResourceVersion(), begun)

			return page.GetResourceVersion(), nil
		}
	}
}

// watch follows changes until the server ends the stream, and returns the version to go on from.
func (f *feed) watch(ctx context.Context, version string) (string, error) {
	begun, length := time.Now(), wait.Jitter(watchLength, 1)

	ctx, cancel := context.WithTimeout(ctx, length+requestTimeout)
	defer cancel()

	stream, err := f.client.Watch(ctx, metav1.ListOptions{
		ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(length.Seconds())),
	})
	if err != nil {
		return "", err
	}
	defer stream.Stop()

	for event := range stream.ResultChan() {
		object, is := event.Object.(*manifest.Object)
		if !is || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}

		if version = object.GetResourceVersion(); event.Type != watch.Bookmark {
			f.cluster.cache.observe(f, f.cluster.cache.entryOf(object), event.Type == watch.Deleted)
			f.cluster.noteChange(f.kind)
		}
	}

	// client-go reports a connection that fails as a stream that is empty.
	if time.Since(begun) < time.Second {
		return "", apierrors.NewServiceUnavailable("the watch ended at once")
	}

	return version, ctx.Err()
}
