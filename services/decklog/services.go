package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/services/controller"
	"github.com/decklog/decklog/services/feed"
	"github.com/decklog/decklog/services/handler"
	"github.com/decklog/decklog/services/health"
	"github.com/decklog/decklog/services/projector"
)

func (b *backend) handler() service {
	return service{"handler", func(ctx context.Context) error {
		return handler.Run(ctx, handler.Config{Log: b.log, Store: b.store, Bus: b.bus})
	}}
}

func (b *backend) projector() service {
	return service{"projector", func(ctx context.Context) error {
		return projector.Run(ctx, projector.Config{Log: b.log, Bus: b.bus})
	}}
}

func (b *backend) controller() service {
	return service{"controller", func(ctx context.Context) error {
		return controller.Run(ctx, controller.Config{Store: b.store, Bus: b.bus, Artifacts: artifact.NewStore(b.log)})
	}}
}

func (b *backend) feed() service {
	return service{"feed", func(ctx context.Context) error {
		return feed.Run(ctx, feed.Config{Log: b.log, Bus: b.bus})
	}}
}

func gatewayCommand() *cobra.Command {
	var (
		o      options
		keeper agentKeeper
	)
	command := serviceCommand("gateway", "Serve the API", &o, func(ctx context.Context, b *backend) ([]stage, error) {
		follower, err := b.loadState(ctx)
		if err != nil {
			return nil, err
		}
		api, url, err := b.gateway(ctx, &o)
		front := stage{api}
		if keeper.server = cmp.Or(keeper.server, url); keeper.dir != "" {
			front = append(front, b.keepAgent(keeper, o.dataDir, func() {}))
		}
		return []stage{front, {follower}}, err
	})
	o.addListen(command.Flags())
	o.addDrainDelay(command.Flags())
	o.addOIDC(command.Flags())
	keeper.add(command.Flags())
	return command
}

func handlerCommand() *cobra.Command {
	return workerCommand("handler", "Turn commands into events", func(ctx context.Context, b *backend) ([]stage, error) {
		follower, err := b.loadState(ctx)
		return []stage{{b.handler()}, {follower}}, err
	})
}

func controllerCommand() *cobra.Command {
	return workerCommand("controller", "Answer changes with commands", func(ctx context.Context, b *backend) ([]stage, error) {
		// No request waits for this process's state, so it reads a run of writes in one go.
		b.followerPause = 20 * time.Millisecond
		follower, err := b.loadState(ctx)
		return []stage{{b.controller()}, {follower}}, err
	})
}

func projectorCommand() *cobra.Command {
	return workerCommand("projector", "Keep the read models up to date", func(_ context.Context, b *backend) ([]stage, error) {
		return []stage{{b.projector()}}, nil
	})
}

func feedCommand() *cobra.Command {
	return workerCommand("feed", "Publish the log to a JetStream stream", func(_ context.Context, b *backend) ([]stage, error) {
		return []stage{{b.feed()}}, nil
	})
}

// plan prepares what a process runs, in the order in which it drains.
type plan func(context.Context, *backend) ([]stage, error)

// workerCommand is for a service that is ready whenever it can reach Postgres and NATS.
func workerCommand(name, short string, prepare plan) *cobra.Command {
	return serviceCommand(name, short, &options{}, func(ctx context.Context, b *backend) ([]stage, error) {
		stages, err := prepare(ctx, b)
		if err == nil {
			b.probes.Start(ctx, b.database(), health.Bus(b.bus))
		}
		return stages, err
	})
}

// serviceCommand gives a service a process to itself.
func serviceCommand(name, short string, o *options, prepare plan) *cobra.Command {
	var observed diagnostics
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Long:  short + ". Any number may run side by side, once `decklog init` has prepared the database.",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			defer observed.stop()
			if err := observed.start(ctx, name); err != nil {
				return err
			}
			return unlessInterrupted(ctx, runService(ctx, name, o, &observed.probes, prepare))
		},
	}
	o.addService(command.Flags())
	observed.add(command.Flags())
	return command
}

func runService(ctx context.Context, name string, o *options, probes *health.Probes, prepare plan) error {
	if err := errors.Join(o.requireDatabase(), o.requireNATS()); err != nil {
		return err
	}
	key, err := o.dataDir.SealKey()
	if err != nil {
		return err
	}

	b, err := connect(ctx, o, key)
	if err != nil {
		return err
	}
	defer b.close()
	b.probes = probes
	return o.followingKeys(ctx, b.log, name, func(ctx context.Context) error {
		witness, err := b.guard(ctx, o.dataDir)
		if err != nil {
			return err
		}
		stages, err := prepare(ctx, b)
		if err != nil {
			return err
		}
		b.reportLog()
		slog.Info("started", "service", name, "version", version())
		return runStages(ctx, append(stages, stage{witness})...)
	})
}

// unlessInterrupted hides the error of a start-up that a signal cut short: a
// server that is asked to stop, and stops, has not failed.
func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}
