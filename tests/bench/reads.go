package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/tests/servers"
)

const (
	fullLists  = 5
	shardLists = 101
	// pageSize is kubectl's and client-go's.
	pageSize = "500"
)

func (t *target) getRate(ctx context.Context) (float64, error) {
	return rate(t.onApplications(ctx, t.applicationGets()))
}

func (t *target) applicationGets() load { return t.gets(applicationsPath, t.objects) }

// gets names no resourceVersion, which makes the reads linearizable on both servers.
func (t *target) gets(collection string, count int) load {
	return t.getsOf(count, func(i int) servers.Request { return get(collection + "/" + applicationName(i)) })
}

func (t *target) getsOf(count int, request func(int) servers.Request) load {
	return load{
		count: count, request: request, want: http.StatusOK, shows: applicationName, clients: clients, repeatFor: t.duration,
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

// listCompressedMedian asks as client-go does by default.
func (t *target) listCompressedMedian(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	request := get(applicationsPath)
	request.Compressed = true
	return t.readMedian(ctx, read{request: request, repeats: fullLists, check: func(reply []byte) error {
		unpacked, err := gzip.NewReader(bytes.NewReader(reply))
		if err == nil {
			reply, err = io.ReadAll(unpacked)
		}
		return cmp.Or(err, listSize{items: t.objects}.check(reply))
	}})
}

func (t *target) listHTTP2Median(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	return t.readMedian(ctx, read{
		request: get(applicationsPath), http2: true, repeats: fullLists, check: listSize{items: t.objects}.check,
	})
}

// pagedListMedian adds up the times of the pages, and so leaves out the client's decoding between them.
func (t *target) pagedListMedian(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	client, err := dial(ctx, t.endpoint)
	if err != nil {
		return 0, err
	}
	defer client.close()

	var page bytes.Buffer
	return t.medianOf(fullLists, func() (total time.Duration, _ error) {
		items := 0
		for query := (url.Values{"limit": {pageSize}}); ; {
			took, err := timeExchange(client, encode(t.endpoint, get(applicationsPath+"?"+query.Encode())), &page)
			if err != nil {
				return 0, err
			}
			total += took
			items += int(gjson.GetBytes(page.Bytes(), "items.#").Int())
			if query.Set("continue", gjson.GetBytes(page.Bytes(), "metadata.continue").Str); query.Get("continue") == "" {
				return total, expectCount(items, t.objects)
			}
		}
	})
}

func expectCount(got, want int) error {
	if got != want {
		return fmt.Errorf("got %d, want %d", got, want)
	}
	return nil
}

// listSize counts the items of a list and the rows of a Table.
type listSize struct {
	items, rows int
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

func (t *target) applicationListMedian(ctx context.Context, r servers.Request, repeats int, want listSize) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	return t.listMedian(ctx, r, repeats, want)
}

func (t *target) listMedian(ctx context.Context, r servers.Request, repeats int, want listSize) (float64, error) {
	return t.readMedian(ctx, read{request: r, repeats: repeats, check: want.check})
}

// read is one client's request, which is timed to the last byte of each reply. The check is off the clock.
type read struct {
	request           servers.Request
	repeats           int
	check             func(reply []byte) error
	http2, privileged bool
}

func (t *target) readMedian(ctx context.Context, r read) (float64, error) {
	client, err := dialFor(ctx, t.as(r.privileged), r.http2)
	if err != nil {
		return 0, err
	}
	defer client.close()

	request := encodeFor(t.as(r.privileged), r.request, r.http2)
	var reply bytes.Buffer
	return t.medianOf(r.repeats, func() (time.Duration, error) {
		took, err := timeExchange(client, request, &reply)
		if err != nil {
			return 0, err
		}
		return took, r.check(reply.Bytes())
	})
}

func timeExchange(client caller, request wireRequest, reply *bytes.Buffer) (time.Duration, error) {
	reply.Reset()
	sent := time.Now()
	err := client.exchange(request, http.StatusOK, reply)
	return time.Since(sent), err
}

// medianOf repeats a job that times itself, at least so often and for an eighth of the usual time. One more run comes
// first, which pays for growing the client's buffers.
func (t *target) medianOf(repeats int, job func() (time.Duration, error)) (float64, error) {
	_, err := job()
	if err != nil {
		return 0, err
	}
	var measured timing
	t.cost, err = costOf(t.processIDs, func() (int, error) {
		for began := time.Now(); len(measured.latencies) < repeats || time.Since(began) < t.duration/8; {
			took, err := job()
			if err != nil {
				return 0, err
			}
			measured.latencies = append(measured.latencies, took)
		}
		return len(measured.latencies), nil
	})
	return medianLatency(measured, err)
}
