package main

import (
	"context"
	"errors"
	"io"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/decklog/decklog/services/decklog/local"
)

const (
	postgresDir = "postgres"
	natsDir     = "nats"
)

type upOptions struct {
	options

	observed       diagnostics
	postgresMirror string
	feed, noAgent  bool
	agent          agentOptions
}

func upCommand() *cobra.Command {
	var o upOptions
	command := &cobra.Command{
		Use:   "up",
		Short: "Run everything in one process, with its own Postgres and NATS",
		RunE: func(command *cobra.Command, _ []string) error {
			defer o.observed.stop()
			if err := o.observed.start(command.Context(), "up"); err != nil {
				return err
			}
			return unlessInterrupted(command.Context(), runUp(command.Context(), &o, command.OutOrStdout()))
		},
	}
	flags := command.Flags()
	o.addDataDir(flags)
	o.addListen(flags)
	o.addDatabase(flags, "a private one if unset")
	o.addNATS(flags, "an embedded one if unset")
	o.addDrainDelay(flags)
	o.observed.add(flags)
	o.addOIDC(flags)
	flags.StringVar(&o.postgresMirror, "postgres-mirror", "", "base `URL` to download Postgres from, if none is installed")
	flags.BoolVar(&o.feed, "feed", false, "publish the log to a JetStream stream; needs --nats-url")
	flags.BoolVar(&o.noAgent, "no-agent", false, "run no agent, so that applications are recorded and not synced")
	o.agent.addWork(flags)
	return command
}

// runUp provides the infrastructure. The deferred calls take it down in
// reverse, after the services have drained: NATS, Postgres, and then the lock.
func runUp(ctx context.Context, o *upOptions, out io.Writer) (err error) {
	if _, err := parseListen(o.listen); err != nil {
		return err
	}
	if _, err := o.loginConfig(); err != nil {
		return err
	}
	if _, err := o.natsOptions(); err != nil {
		return err
	}
	if err := errors.Join(o.checkCertificateFlags(), o.checkAgentFlags()); err != nil {
		return err
	}
	if o.feed && o.natsURL == "" {
		return errors.New("--feed needs --nats-url: the embedded NATS opens no port, so nobody could read the feed")
	}
	if err := o.dataDir.Create(); err != nil {
		return err
	}
	lock, err := local.Lock(string(o.dataDir))
	if err != nil {
		return err
	}
	defer lock.Close()

	if o.databaseURL == "" {
		var postgres *local.Postgres
		postgres, err = local.StartPostgres(ctx, local.PostgresConfig{Dir: o.dataDir.Path(postgresDir), Mirror: o.postgresMirror})
		if err != nil {
			return err
		}
		//nolint:contextcheck // It stops Postgres after ctx has ended.
		defer func() { err = errors.Join(err, postgres.Stop()) }()
		o.databaseURL = postgres.URL()
	}

	var natsOptions []nats.Option
	if o.natsURL == "" {
		broker, err := local.StartNATS(o.dataDir.Path(natsDir))
		if err != nil {
			return err
		}
		defer broker.Stop()
		natsOptions = append(natsOptions, broker.InProcess())
	}
	return runTogether(ctx, o, natsOptions, out)
}

// runTogether runs every service over one copy of the state.
func runTogether(ctx context.Context, o *upOptions, natsOptions []nats.Option, out io.Writer) error {
	key, err := initialise(ctx, &o.options, keptInPlace)
	if err != nil {
		return err
	}
	b, err := connect(ctx, &o.options, key, natsOptions...)
	if err != nil {
		return err
	}
	defer b.close()
	return o.followingKeys(ctx, b.log, "up", func(ctx context.Context) error { return b.runAll(ctx, o, out) })
}

func (b *backend) runAll(ctx context.Context, o *upOptions, out io.Writer) error {
	witness, err := b.guard(ctx, o.dataDir)
	if err != nil {
		return err
	}
	follower, err := b.loadState(ctx)
	if err != nil {
		return err
	}
	b.probes = &o.observed.probes
	b.reportLog()
	api, url, err := b.gateway(ctx, &o.options)
	if err != nil {
		return err
	}

	projections := stage{b.projector(), follower, witness}
	if o.feed {
		projections = append(projections, b.feed())
	}

	var (
		agent      stage
		agentTried <-chan struct{}
	)
	if !o.noAgent {
		if agent, agentTried, err = b.ownAgent(o, url); err != nil {
			return err
		}
	}

	// Those who send commands stop first, while a handler is still there to answer them.
	return runStages(ctx,
		agent,
		stage{api, b.controller(), welcome(&o.options, url, agentTried, out)},
		stage{b.handler()},
		projections,
	)
}
