package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

const (
	fullLists  = 5
	shardLists = 101
)

// getRate names no resourceVersion, which makes the reads linearizable on both servers.
func (t *target) getRate(ctx context.Context) (float64, error) {
	return rate(t.onApplications(ctx, t.gets(applicationsPath, t.objects)))
}

func (t *target) largeGetRate(ctx context.Context) (float64, error) {
	if _, err := t.storeLargeApplications(ctx); err != nil {
		return 0, err
	}
	return rate(t.gets(largeApplicationsPath, t.largeObjects()).drive(ctx, t.endpoint))
}

func (t *target) gets(collection string, count int) load {
	return load{
		count: count, want: http.StatusOK, clients: clients, repeatFor: t.duration,
		request: func(i int) servers.Request { return get(collection + "/" + applicationName(i)) },
	}
}

func (t *target) listAllMedian(ctx context.Context) (float64, error) {
	return t.applicationListMedian(ctx, get(applicationsPath), fullLists, listSize{items: t.objects})
}

func (t *target) listShardMedian(ctx context.Context) (float64, error) {
	members := (t.objects + shards - 1) / shards
	return t.applicationListMedian(ctx, get(applicationsPath+"?labelSelector=shard%3D0"), shardLists, listSize{items: members})
}

func (t *target) listTableMedian(ctx context.Context) (float64, error) {
	request := get(applicationsPath)
	request.Accept = "application/json;as=Table;v=v1;g=meta.k8s.io"
	return t.applicationListMedian(ctx, request, fullLists, listSize{rows: t.objects})
}

// listSize counts the items of a list and the rows of a Table.
type listSize struct {
	items, rows int
}

func (t *target) applicationListMedian(ctx context.Context, r servers.Request, repeats int, want listSize) (float64, error) {
	if _, err := t.storeApplications(ctx); err != nil {
		return 0, err
	}
	return t.listMedian(ctx, r, repeats, want)
}

func (t *target) listMedian(ctx context.Context, r servers.Request, repeats int, want listSize) (float64, error) {
	return t.replyMedian(ctx, r, repeats, want.check)
}

func (s listSize) check(reply []byte) error {
	var list struct {
		Items []struct{} `json:"items"`
		Rows  []struct{} `json:"rows"`
	}
	if err := json.Unmarshal(reply, &list); err != nil {
		return fmt.Errorf("decode the reply: %w", err)
	}
	if got := (listSize{items: len(list.Items), rows: len(list.Rows)}); got != s {
		return fmt.Errorf("got %+v, want %+v", got, s)
	}
	return nil
}

// replyMedian times one client to the last byte of each reply, and checks it off the clock.
func (t *target) replyMedian(
	ctx context.Context, r servers.Request, repeats int, check func([]byte) error,
) (float64, error) {
	client, err := dialFor(ctx, t.endpoint, r)
	if err != nil {
		return 0, err
	}
	defer client.close()

	request := encode(t.endpoint, r)
	var reply bytes.Buffer
	var latencies []time.Duration
	for range 1 + repeats {
		reply.Reset()
		sent := time.Now()
		if err := client.exchange(request, http.StatusOK, &reply); err != nil {
			return 0, err
		}
		latencies = append(latencies, time.Since(sent))
		if err := check(reply.Bytes()); err != nil {
			return 0, fmt.Errorf("%s: %w", r, err)
		}
	}
	// The first reply is left out: it pays for growing the buffer.
	return timing{latencies: latencies[1:]}.percentile(50), nil
}
