package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
)

func initCommand() *cobra.Command {
	var (
		o    options
		logs logging
	)
	command := &cobra.Command{
		Use:   "init",
		Short: "Migrate the database and create the keys",
		Long: "Migrate the database and create the keys, for services that run as separate processes.\n" +
			"It is safe to repeat: run it again after each upgrade.",
		RunE: func(command *cobra.Command, _ []string) error {
			if err := logs.start(); err != nil {
				return err
			}
			if err := runInit(command.Context(), &o); err != nil {
				return err
			}
			_, err := fmt.Fprintf(command.OutOrStdout(),
				"The database is ready, and the keys are in %s. Back up seal.key: it cannot be replaced.\n", o.dataDir)
			return err
		},
	}
	o.addDataDir(command.Flags())
	o.addDatabase(command.Flags(), "required")
	o.addListen(command.Flags())
	logs.add(command.Flags())
	return command
}

// runInit also writes what a gateway with the same --listen and TLS flags
// would, so that the gateway may be given the directory read-only.
func runInit(ctx context.Context, o *options) error {
	if err := o.requireDatabase(); err != nil {
		return err
	}
	address, err := parseListen(o.listen)
	if err != nil {
		return err
	}
	if err := o.dataDir.Create(); err != nil {
		return err
	}
	if _, err := initialise(ctx, o); err != nil {
		return err
	}
	certificate, err := o.certificate(address)
	if err != nil {
		return err
	}
	return o.dataDir.WriteKubeconfig(address.url(), certificate.Trust())
}

// initialise makes the keys durable before it ties the database to them, so a
// crash in between loses nothing.
func initialise(ctx context.Context, o *options) (*seal.Key, error) {
	var key *seal.Key
	err := awaitPostgres(ctx, func() error {
		hasKey, err := log.Initialised(ctx, o.databaseURL)
		if err != nil {
			return err
		}
		if key, err = o.dataDir.Initialise(hasKey); err != nil {
			return err
		}
		return log.Migrate(ctx, o.databaseURL, key)
	})
	return key, err
}
