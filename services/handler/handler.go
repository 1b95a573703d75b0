// Package handler turns commands into events.
//
// Commands are decided on all cores, against whatever state is at hand. One goroutine then commits whatever is
// ready as a batch: under the append lock it checks each decision against the state so far, and decides again
// those that have gone stale. So any number of handlers can run, with no partitions and no leader.
package handler

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/health"
)

// Config is what a handler works with.
type Config struct {
	Log   *log.Log
	Store *state.Store
	Bus   *bus.Bus
}

const pruneInterval = 30 * time.Second

// Run handles commands until ctx ends, and then finishes those that it has taken.
func Run(ctx context.Context, config Config) error {
	var (
		deliveries   = newTurns()
		jobs         = newBacklog(config.Store)
		taking, stop = context.WithCancel(context.WithoutCancel(ctx))

		deciders, background sync.WaitGroup
	)

	for range runtime.GOMAXPROCS(0) {
		deciders.Go(func() { decide(ctx, deliveries, jobs, taking.Done()) })
	}

	background.Go(func() { (&committer{config}).run(context.WithoutCancel(ctx), jobs) })
	background.Go(func() { bootstrap(ctx, config) })
	background.Go(func() { pruneOutcomes(ctx, config.Log) })

	config.Bus.Attend(ctx, func() error { return health.State(config.Store).Run(ctx) })
	// If NATS goes away while draining, a command can come after the stop. Its sender will ask again.
	config.Bus.Consume(ctx, func(delivery *bus.Delivery) { deliveries.add(taking, delivery) })

	stop()
	deciders.Wait()
	close(jobs.arrivals)
	background.Wait()

	return nil
}

func decide(ctx context.Context, deliveries *turns, jobs *backlog, stopped <-chan struct{}) {
	for {
		select {
		case <-deliveries.ready:
			jobs.add(ctx, deliveries.next())
		case <-stopped:
			if len(deliveries.ready) == 0 {
				return
			}
		}
	}
}

func pruneOutcomes(ctx context.Context, record *log.Log) {
	ticker := time.NewTicker(pruneInterval)
	defer ticker.Stop()

	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := record.PruneOutcomes(ctx); err != nil && ctx.Err() == nil {
				slog.WarnContext(ctx, "cannot prune old outcomes", "error", err)
			}
		}
	}
}
