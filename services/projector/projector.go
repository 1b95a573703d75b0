// Package projector keeps the read model and the ledger in Postgres, and rebuilds them from the log. No request
// waits for it: the read model only saves a starting process from replaying the whole log, and a gateway that
// needs the ledger further on adds to it itself. It also finishes the erasures that a gateway could not, and
// expires the past bodies of Leases and Events.
package projector

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/projections/state"
)

// Config is what a projector works with.
type Config struct {
	Log *log.Log
	Bus *bus.Bus
}

// pace lets events gather between passes, so that an object that changes often is written once for many.
var pace = bus.Pace{Poll: 5 * time.Second, Pause: 500 * time.Millisecond}

// expiryInterval is how long a body may outlast its retention.
const expiryInterval = time.Minute

// Run keeps the read model and the ledger close to the head until ctx ends. Any number may run at once.
func Run(ctx context.Context, config Config) error {
	var running sync.WaitGroup

	// Each has a loop of its own, so that one which is stuck or far behind does not hold up the others.
	running.Go(func() {
		keep(ctx, config.Bus, "the read model", func() error { return updateState(ctx, config.Log) })
	})

	running.Go(func() {
		tree := ledger.New(config.Log.ForThePast())
		keep(ctx, config.Bus, "what is left to erase", func() error { return tree.FinishErasures(ctx) })
	})

	running.Go(func() { keepExpiring(ctx, ledger.New(config.Log.ForThePast())) })

	signer := &signer{record: config.Log, tree: ledger.New(config.Log)}
	keep(ctx, config.Bus, "the ledger", func() error { return signer.update(ctx) })
	running.Wait()

	return nil
}

func updateState(ctx context.Context, record *log.Log) error {
	for {
		generation, err := state.Active(ctx, record)
		if err == nil {
			err = catchUp(ctx, record, generation, func(events.Position) {})
		}

		if !errors.Is(err, state.ErrSuperseded) {
			return err
		}
	}
}

// keepExpiring goes by the clock, since bodies come of age whether or not the log grows.
func keepExpiring(ctx context.Context, tree *ledger.Ledger) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := tree.Expire(ctx); err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "cannot expire past Leases and Events; will keep trying", "error", err)
		}
	}, expiryInterval)
}

// signer keeps the ledger.
type signer struct {
	record *log.Log
	tree   *ledger.Ledger
	// beyondRepair keeps it from reading the whole log on every pass, once that has not helped.
	beyondRepair bool
}

func (s *signer) update(ctx context.Context) error {
	head, err := s.record.Head(ctx, log.Mark{})
	if err != nil {
		return err
	}

	_, err = s.tree.Advance(ctx, head.Position)
	if errors.Is(err, ledger.ErrIncomplete) && !s.beyondRepair {
		slog.WarnContext(ctx, "the ledger's tree lacks rows, so it is rebuilt from the events")

		if err = s.tree.Rebuild(ctx, func(_, _ events.Position) {}); err == nil {
			_, err = s.tree.Advance(ctx, head.Position)
		}
	}

	s.beyondRepair = errors.Is(err, ledger.ErrInconsistent)

	return err
}

// keep calls update whenever the log may have grown.
func keep(ctx context.Context, messages *bus.Bus, what string, update func() error) {
	failing := false

	messages.Pursue(ctx, pace, func() {
		err := update()
		if err != nil && !failing && ctx.Err() == nil {
			slog.ErrorContext(ctx, "cannot update "+what+"; will keep trying", "error", err)
		}

		failing = err != nil
	})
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
