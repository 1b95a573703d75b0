package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/decklog/decklog/tests/servers"
)

const (
	watchers       = 100
	watchedPatches = 1000
)

// interest is what one watcher follows, and how many changes it is due.
type interest struct {
	collection, accept, selector string
	due                          int
	// stream, if set, is where another dialect has the collection's changes.
	stream string
}

func (i interest) path(query string) string {
	return i.collection + "?labelSelector=" + url.QueryEscape(i.selector) + query
}

// everyChange is the usual audience: each watcher follows the whole of what a request lists.
func everyChange(list servers.Request) []interest {
	return slices.Repeat([]interest{{collection: list.Path, accept: list.Accept, due: watchedPatches}}, watchers)
}

func (t *target) deliveryRate(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	return t.deliveryRateOf(ctx, t.patches(applicationsPath, t.objects, watchedPatches), everyChange(get(applicationsPath)))
}

// deliveryRateAmong has half as many watchers as objects, each of the shard that it puts in a selector.
func deliveryRateAmong(selector string) measurement {
	return func(t *target, ctx context.Context) (float64, error) {
		if err := t.stock(ctx, t.objects); err != nil {
			return 0, err
		}
		var due [shards]int
		for i := range watchedPatches {
			due[i%t.objects%shards]++
		}
		audience := make([]interest, t.objects/2)
		for i := range audience {
			audience[i] = interest{collection: applicationsPath, selector: fmt.Sprintf(selector, i%shards), due: due[i%shards]}
		}
		return t.deliveryRateOf(ctx, t.patches(applicationsPath, t.objects, watchedPatches), audience)
	}
}

// deliveryRateOf runs the clock from the first patch until the last watcher has its last event.
func (t *target) deliveryRateOf(ctx context.Context, patches load, interests []interest) (float64, error) {
	list, err := t.endpoint.Expect(ctx, http.StatusOK, get(interests[0].collection+"?limit=1"))
	if err != nil {
		return 0, err
	}
	head := gjson.GetBytes(list, "metadata.resourceVersion").Str

	watching, cancel := context.WithCancel(ctx) // ends the watchers' connections
	defer cancel()
	group, watching := errgroup.WithContext(watching)
	audience, deliveries := make([]*watcher, len(interests)), 0
	for i, wanted := range interests {
		if audience[i], err = watchFrom(watching, t.endpoint, wanted, head); err != nil {
			return 0, err
		}
		deliveries += wanted.due
		group.Go(func() error { return audience[i].receive(watching) })
	}
	var elapsed time.Duration
	t.cost, err = costOf(t.processIDs, func() (int, error) {
		var writes timing
		group.Go(func() (err error) {
			writes, err = patches.drive(watching, t.endpoint)
			return err
		})
		err := group.Wait()
		elapsed = time.Since(writes.began)
		return deliveries, err
	})
	if err != nil {
		return 0, err
	}
	return float64(deliveries) / elapsed.Seconds(), t.checkCaughtUp(ctx, audience)
}

// checkCaughtUp catches an event delivered twice or to the wrong watcher, which then finishes its count too early.
func (t *target) checkCaughtUp(ctx context.Context, audience []*watcher) error {
	newest := map[interest]uint64{}
	for i, w := range audience {
		if newest[w.interest] == 0 {
			list, err := t.endpoint.Expect(ctx, http.StatusOK, get(w.path("")))
			if err != nil {
				return err
			}
			for _, version := range gjson.GetBytes(list, "items.#.metadata.resourceVersion").Array() {
				newest[w.interest] = max(newest[w.interest], version.Uint())
			}
		}
		version, err := w.lastVersion()
		if err != nil {
			return err
		}
		if version != strconv.FormatUint(newest[w.interest], 10) {
			return fmt.Errorf("watcher %d ended at version %s, want %d", i, version, newest[w.interest])
		}
	}
	return nil
}

// informerStartMedian times what an informer asks for first: a watch that begins with every object, up to the
// bookmark that ends them.
func (t *target) informerStartMedian(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	return t.medianOf(fullLists, func() (time.Duration, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		w := watcher{endpoint: t.endpoint, interest: interest{collection: applicationsPath}}
		err := w.connect(ctx, "&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true")
		for i := 0; i < t.objects && err == nil; i++ {
			err = w.expect("ADDED")
		}
		if err == nil {
			err = w.expect("BOOKMARK")
		}
		return time.Since(w.asked), err
	})
}
