// Package projector keeps the read models in Postgres, and rebuilds them from the log. No request waits for it:
// a read model only saves a starting process from replaying the whole log.
package projector

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/state"
)

// Config is what a projector works with.
type Config struct {
	Log *log.Log
	Bus *bus.Bus
}

const (
	// pause lets events gather between passes, so that an object that changes often is written once for many.
	pause        = 500 * time.Millisecond
	pollInterval = 5 * time.Second
)

// Run keeps the read models close to the head until ctx ends. Any number may run at once.
func Run(ctx context.Context, config Config) error {
	heads := config.Bus.Heads(ctx)

	for failing := false; ; {
		generation, err := state.Active(ctx, config.Log)
		if err == nil {
			err = catchUp(ctx, config.Log, generation, func(events.Position) {})
		}

		if errors.Is(err, state.ErrSuperseded) {
			continue
		}

		if err != nil && !failing && ctx.Err() == nil {
			slog.ErrorContext(ctx, "cannot update the read model; will keep trying", "error", err)
		}

		failing = err != nil

		select {
		case <-heads:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

// Rebuild fills a new generation of the read model from the log, and then switches to it. The service goes on
// answering meanwhile, and an interrupted rebuild changes nothing.
func Rebuild(ctx context.Context, record *log.Log, progress func(done, total events.Position)) error {
	head, err := record.Head(ctx, log.Mark{})
	if err != nil {
		return err
	}

	generation, err := state.NewGeneration(ctx, record)
	if err != nil {
		return err
	}

	err = catchUp(ctx, record, generation, func(done events.Position) { progress(done, max(done, head.Position)) })
	if err != nil {
		return err
	}

	return state.Activate(ctx, record, generation)
}

func catchUp(ctx context.Context, record *log.Log, generation state.Generation, progress func(events.Position)) error {
	for {
		reached, more, err := state.Project(ctx, record, generation)
		if err != nil {
			return err
		}

		if progress(reached); !more {
			return nil
		}
	}
}
