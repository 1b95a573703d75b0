package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/decklog/decklog/tests/servers"
)

const clients = 64

// load is a closed loop: each client sends its next request when it has the reply to the last.
type load struct {
	count   int
	request func(index int) servers.Request
	want    int // the status of every reply
	// shows, if set, is a text that the reply must have.
	shows   func(index int) string
	clients int
	// repeatFor, if set, cycles through the requests for that long. Otherwise each is sent at most once.
	repeatFor time.Duration
	// stopAfter, if set, ends the load early on a slow server, but not before it has sent atLeast.
	stopAfter time.Duration
	atLeast   int

	http2, privileged bool
	// processIDs are those whose processor time is the load's cost.
	processIDs []int
}

func creates(count int, request func(int) servers.Request) load {
	return load{count: count, request: request, want: http.StatusCreated, clients: clients}
}

func (l load) showing(text func(int) string) load {
	l.shows = text
	return l
}

func overHTTP2(build func(*target) load) func(*target) load {
	return func(t *target) load {
		l := build(t)
		l.http2 = true
		return l
	}
}

// timing is what a load measured.
type timing struct {
	began     time.Time
	elapsed   time.Duration
	latencies []time.Duration
	cost      cost
}

func rate(measured timing, err error) (float64, error) {
	if err != nil {
		return 0, err
	}
	return float64(len(measured.latencies)) / measured.elapsed.Seconds(), nil
}

func medianLatency(measured timing, err error) (float64, error) {
	if err != nil {
		return 0, err
	}
	return measured.percentile(50), nil
}

// percentile returns a latency in milliseconds, by nearest rank.
func (t timing) percentile(percent int) float64 {
	sorted := slices.Sorted(slices.Values(t.latencies))
	rank := (len(sorted)*percent + 99) / 100
	return float64(sorted[rank-1]) / float64(time.Millisecond)
}

// step is a request and the text that its reply must have.
type step struct {
	request wireRequest
	shows   []byte
}

// drive times a load. Encoding and handshakes come before the clock starts.
func (l load) drive(ctx context.Context, endpoint *servers.Endpoint) (measured timing, err error) {
	steps := make([]step, l.count)
	for i := range steps {
		request := l.request(i)
		l.http2 = l.http2 || request.ContentType == grpcType
		steps[i].request = encodeFor(endpoint, request, l.http2)
		if l.shows != nil {
			steps[i].shows = []byte(l.shows(i))
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	connections := make([]caller, l.clients)
	for i := range connections {
		if connections[i], err = dialFor(ctx, endpoint, l.http2); err != nil {
			return timing{}, err
		}
		defer connections[i].close()
	}
	runtime.GC() // so that the garbage of the set-up is not collected on the clock

	measured.cost, err = costOf(l.processIDs, func() (int, error) {
		var taken atomic.Int64
		latencies := make([][]time.Duration, l.clients)
		measured.began = time.Now()
		for i, client := range connections {
			group.Go(func() (err error) {
				latencies[i], err = l.play(client, steps, &taken, measured.began)
				return err
			})
		}
		err := group.Wait()
		measured.elapsed, measured.latencies = time.Since(measured.began), slices.Concat(latencies...)
		return len(measured.latencies), err
	})
	return measured, err
}

// play is one client's part.
func (l load) play(client caller, steps []step, taken *atomic.Int64, began time.Time) (latencies []time.Duration, _ error) {
	var reply bytes.Buffer
	for {
		index, sent := int(taken.Add(1))-1, time.Now()
		if l.over(index, sent.Sub(began)) {
			return latencies, nil
		}
		next := steps[index%l.count]
		reply.Reset()
		if err := client.exchange(next.request, l.want, &reply); err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(sent))
		if !bytes.Contains(reply.Bytes(), next.shows) {
			return nil, fmt.Errorf("the reply to request %d lacks %q: %.300q", index, next.shows, reply.Bytes())
		}
	}
}

func (l load) over(sent int, elapsed time.Duration) bool {
	if l.repeatFor > 0 {
		return elapsed >= l.repeatFor
	}
	return sent >= l.count || l.stopAfter > 0 && elapsed >= l.stopAfter && sent >= l.atLeast
}
