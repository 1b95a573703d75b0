package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/health"
)

const (
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 3 * time.Second
)

// backend is what the services of one process share.
type backend struct {
	log *log.Log
	bus *bus.Bus
	key *seal.Key
	// store is nil until loadState. A projector on its own does without.
	store *state.Store
	// followerPause is how long events gather before the store reads them, unless it is asked for them.
	followerPause time.Duration
	// probes is started by whichever service speaks for the process.
	probes *health.Probes
}

// connect waits for Postgres. It need not wait for NATS, which the bus keeps dialing.
func connect(ctx context.Context, o *options, key *seal.Key, natsOptions ...nats.Option) (*backend, error) {
	secured, err := o.natsOptions()
	if err != nil {
		return nil, err
	}
	messages, err := bus.Connect(o.natsURL, key, append(secured, natsOptions...)...)
	if err != nil {
		return nil, err
	}

	connected := &backend{bus: messages, key: key}
	err = awaitPostgres(ctx, func() (err error) {
		connected.log, err = log.Open(ctx, o.databaseURL, key)
		return err
	})
	if err != nil {
		messages.Close()
		return nil, err
	}
	if err := messages.Ready(ctx); err != nil {
		slog.Warn("waiting for NATS", "error", err)
	}
	return connected, nil
}

// loadState reads the current state, and returns the service that keeps it current.
func (b *backend) loadState(ctx context.Context) (service, error) {
	keepHeadroom(serverHeadroom)
	err := awaitPostgres(ctx, func() (err error) {
		b.store, err = state.Load(ctx, b.log)
		return err
	})
	return service{"follower", func(ctx context.Context) error {
		b.store.Follow(ctx, b.bus.Heads(ctx), b.followerPause)
		return nil
	}}, err
}

// database is the check of Postgres that suits the process.
func (b *backend) database() health.Check {
	if b.store == nil {
		return health.Database(b.log)
	}
	return health.State(b.store)
}

func (b *backend) close() {
	b.bus.Close()
	b.log.Close()
}

// awaitPostgres repeats attempt for as long as Postgres cannot be reached, so
// that processes may be started in any order.
func awaitPostgres(ctx context.Context, attempt func() error) error {
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		err := attempt()
		if !errors.Is(err, log.ErrUnavailable) {
			return err
		}
		if ctx.Err() == nil {
			slog.Warn("waiting for Postgres", "error", err, "retry", delay)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
	}
}
