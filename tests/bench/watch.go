package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/decklog/decklog/tests/servers"
)

const (
	watchers = 100
	// maxEventBytes must hold one event, managedFields included.
	maxEventBytes = 64 << 10
)

func (t *target) deliveryRate(ctx context.Context) (float64, error) {
	if _, err := t.storeApplications(ctx); err != nil {
		return 0, err
	}
	return t.deliveryRateOf(ctx, applicationsPath, t.patches(t.objects/10))
}

// deliveryRateOf patches objects while every watcher follows their whole collection. The clock runs from
// the first patch until the last watcher has the last event.
func (t *target) deliveryRateOf(ctx context.Context, collection string, patches load) (float64, error) {
	list, err := t.endpoint.Expect(ctx, http.StatusOK, get(collection+"?limit=1"))
	if err != nil {
		return 0, err
	}
	var head versioned
	if err := json.Unmarshal(list, &head); err != nil {
		return 0, fmt.Errorf("decode a list: %w", err)
	}

	watching, cancel := context.WithCancel(ctx) // ends the watchers' connections
	defer cancel()
	group, watching := errgroup.WithContext(watching)
	audience := make([]watcher, watchers)
	for i := range audience {
		w := &audience[i]
		w.endpoint, w.collection = t.endpoint, collection
		if err := w.connect(watching, head.Metadata.ResourceVersion); err != nil {
			return 0, err
		}
		group.Go(func() error { return w.receive(watching, patches.count) })
	}
	var writes timing
	group.Go(func() (err error) {
		writes, err = patches.drive(watching, t.endpoint)
		return err
	})
	if err := group.Wait(); err != nil {
		return 0, err
	}
	elapsed := time.Since(writes.began)
	return float64(watchers*patches.count) / elapsed.Seconds(), t.checkCaughtUp(ctx, collection, audience)
}

// newestVersion returns the highest resourceVersion in a collection.
func (t *target) newestVersion(ctx context.Context, collection string) (uint64, error) {
	reply, err := t.endpoint.Expect(ctx, http.StatusOK, get(collection))
	if err != nil {
		return 0, err
	}
	var list struct {
		Items []versioned `json:"items"`
	}
	if err := json.Unmarshal(reply, &list); err != nil {
		return 0, fmt.Errorf("decode a list: %w", err)
	}
	var newest uint64
	for _, item := range list.Items {
		newest = max(newest, item.Metadata.ResourceVersion)
	}
	return newest, nil
}

// checkCaughtUp catches an event delivered twice, which makes a watcher finish its count too early.
func (t *target) checkCaughtUp(ctx context.Context, collection string, audience []watcher) error {
	newest, err := t.newestVersion(ctx, collection)
	if err != nil {
		return err
	}
	for i := range audience {
		version, err := audience[i].lastVersion()
		if err != nil {
			return err
		}
		if version != newest {
			return fmt.Errorf("watcher %d ended at version %d, want %d", i, version, newest)
		}
	}
	return nil
}

type versioned struct {
	Metadata struct {
		ResourceVersion uint64 `json:"resourceVersion,string"`
	} `json:"metadata"`
}

// watcher counts events by lines, without decoding them.
type watcher struct {
	endpoint   *servers.Endpoint
	collection string
	events     *bufio.Reader
	lastEvent  []byte
}

func (w *watcher) connect(ctx context.Context, version uint64) error {
	client, err := dial(ctx, w.endpoint)
	if err != nil {
		return err
	}
	request := get(fmt.Sprintf("%s?watch=true&resourceVersion=%d", w.collection, version))
	body, err := client.open(encode(w.endpoint, request), http.StatusOK)
	if err != nil {
		return err
	}
	w.events = bufio.NewReaderSize(body, maxEventBytes)
	return nil
}

func (w *watcher) receive(ctx context.Context, count int) error {
	modified := []byte(`{"type":"MODIFIED"`)
	for received := 0; received < count; {
		event, err := w.events.ReadSlice('\n')
		switch {
		case errors.Is(err, io.EOF) && received > 0:
			// kube-apiserver hangs up on a watcher that falls behind. An informer would resume.
			if err := w.resume(ctx); err != nil {
				return err
			}
		case err != nil:
			return fmt.Errorf("watch, after %d of %d events: %w", received, count, err)
		case !bytes.HasPrefix(event, modified):
			return fmt.Errorf("watch, after %d of %d events: got %.300s, want a modification", received, count, event)
		default:
			w.lastEvent = append(w.lastEvent[:0], event...)
			received++
		}
	}
	return nil
}

func (w *watcher) resume(ctx context.Context) error {
	version, err := w.lastVersion()
	if err != nil {
		return err
	}
	return w.connect(ctx, version)
}

func (w *watcher) lastVersion() (uint64, error) {
	var event struct {
		Object versioned `json:"object"`
	}
	if err := json.Unmarshal(w.lastEvent, &event); err != nil {
		return 0, fmt.Errorf("decode a watch event: %w", err)
	}
	return event.Object.Metadata.ResourceVersion, nil
}
