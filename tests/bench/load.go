package main

import (
	"context"
	"io"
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
	clients int
	// repeatFor, if set, cycles through the requests for that long. Otherwise each is sent once.
	repeatFor time.Duration
}

// timing is what a load measured.
type timing struct {
	began     time.Time
	elapsed   time.Duration
	latencies []time.Duration
}

func (t timing) rate() float64 {
	return float64(len(t.latencies)) / t.elapsed.Seconds()
}

// percentile returns a latency in milliseconds, by nearest rank.
func (t timing) percentile(percent int) float64 {
	sorted := slices.Sorted(slices.Values(t.latencies))
	rank := (len(sorted)*percent + 99) / 100
	return float64(sorted[rank-1]) / float64(time.Millisecond)
}

// drive times a load. Encoding and handshakes come before the clock starts.
func (l load) drive(ctx context.Context, endpoint *servers.Endpoint) (timing, error) {
	requests := make([]wireRequest, l.count)
	var last servers.Request
	for i := range requests {
		last = l.request(i)
		requests[i] = encode(endpoint, last)
	}
	group, ctx := errgroup.WithContext(ctx)
	connections := make([]caller, l.clients)
	for i := range connections {
		client, err := dialFor(ctx, endpoint, last)
		if err != nil {
			return timing{}, err
		}
		defer client.close()
		connections[i] = client
	}
	runtime.GC() // so that the garbage of the set-up is not collected on the clock

	var taken atomic.Int64
	latencies := make([][]time.Duration, l.clients)
	began := time.Now()
	for i, client := range connections {
		group.Go(func() error {
			for {
				next, sent := int(taken.Add(1))-1, time.Now()
				if l.over(next, sent.Sub(began)) {
					return nil
				}
				if err := client.exchange(requests[next%l.count], l.want, io.Discard); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(sent))
			}
		})
	}
	err := group.Wait()
	return timing{began: began, elapsed: time.Since(began), latencies: slices.Concat(latencies...)}, err
}

func (l load) over(sent int, elapsed time.Duration) bool {
	if l.repeatFor > 0 {
		return elapsed >= l.repeatFor
	}
	return sent >= l.count
}
