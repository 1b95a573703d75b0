package handler

import (
	"context"
	"log/slog"
	"time"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/telemetry"
	"github.com/decklog/decklog/kinds/initial"
)

const retryInterval = time.Second

// bootstrap gives the log this version's initial objects, by the same path as any other write. It goes by the state
// and not by the outcome, since a handler of an earlier version may take the command and find nothing to do.
func bootstrap(ctx context.Context, config Config) {
	for !initial.IsOffered(config.Store.Registry(), config.Store.Current()) {
		ctx := new(telemetry.Errand).Follow(ctx)
		if err := offer(ctx, config); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "cannot create the initial objects; will try again", "error", err)
		}

		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}

func offer(ctx context.Context, config Config) error {
	first, err := config.Log.Page(ctx, log.Span{Through: config.Store.Current().Position})
	if err != nil {
		return err
	}

	command, err := initial.Command(config.Store.Registry(), first)
	if err != nil {
		return err
	}

	outcome, err := config.Bus.Submit(ctx, command.Issued(time.Now()))
	if err != nil {
		return err
	}

	for _, warning := range outcome.Warnings {
		slog.WarnContext(ctx, warning)
	}

	return outcome.Err()
}
