package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/credentials"
)

func initCommand() *cobra.Command {
	var (
		o      options
		logs   logging
		secret string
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
			where, err := runInit(command.Context(), &o, secret)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(),
				"The database is ready, and the keys are in %s. Back up seal.key: nothing opens without it.\n", where)
			return err
		},
	}
	o.addDataDir(command.Flags())
	o.addDatabase(command.Flags(), "required")
	o.addListen(command.Flags())
	command.Flags().StringVar(&secret, "keys-secret", "", "`name` of a Kubernetes Secret for the keys, in place of --data-dir")
	logs.add(command.Flags())
	return command
}

// runInit returns where the keys are.
func runInit(ctx context.Context, o *options, secretName string) (string, error) {
	if err := o.requireDatabase(); err != nil {
		return "", err
	}
	address, err := parseListen(o.listen)
	if err != nil {
		return "", err
	}
	if err := o.dataDir.Create(); err != nil {
		return "", err
	}
	if secretName == "" {
		return string(o.dataDir), prepareSite(ctx, o, address, keptInPlace)
	}

	scratch, err := os.MkdirTemp(string(o.dataDir), ".secret.")
	if err != nil {
		return "", fmt.Errorf("write to the data directory: %w", err)
	}
	defer os.RemoveAll(scratch)
	o.dataDir = credentials.Dir(scratch)
	secret, err := openKeysSecret(ctx, secretName, o.dataDir)
	if err != nil {
		return "", err
	}
	err = prepareSite(ctx, o, address, secret.save)
	if errors.Is(err, credentials.ErrKeyLost) {
		err = fmt.Errorf("%w: restore %s from a backup", credentials.ErrKeyLost, secret)
	}
	return secret.String(), err
}

// keeping makes the files of the data directory outlast the process.
type keeping func(context.Context) error

func keptInPlace(context.Context) error { return nil }

// prepareSite also writes what a gateway with the same --listen and TLS flags
// would, so that the gateway may be given the directory read-only.
func prepareSite(ctx context.Context, o *options, address apiAddress, keep keeping) error {
	if _, err := initialise(ctx, o, keep); err != nil {
		return err
	}
	certificate, err := o.certificate(address)
	if err != nil {
		return err
	}
	if err := o.dataDir.WriteKubeconfig(address.url(), certificate.Trust()); err != nil {
		return err
	}
	return keep(ctx)
}

// initialise makes the keys durable before it ties the database to them, so a
// crash in between loses nothing.
func initialise(ctx context.Context, o *options, keep keeping) (*seal.Key, error) {
	var key *seal.Key
	err := awaitPostgres(ctx, func() error {
		hasKey, err := log.Initialised(ctx, o.databaseURL)
		if err != nil {
			return err
		}
		if key, err = o.dataDir.Initialise(hasKey); err != nil {
			return err
		}
		if err := keep(ctx); err != nil {
			return err
		}
		return log.Migrate(ctx, o.databaseURL, key)
	})
	return key, err
}
