package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/decklog/local"
	"github.com/decklog/decklog/services/gateway/login"
)

const defaultListen = "127.0.0.1:8443"

// options holds the flags that several commands share. Each command registers
// the ones that it uses.
type options struct {
	dataDir     credentials.Dir
	databaseURL string
	natsURL     string
	listen      string
	tlsSANs     []string
	drainDelay  time.Duration
	oidc        login.OIDC
	oidcCAFile  string

	natsFiles      natsFiles
	ownCertificate credentials.OwnFiles
}

func (o *options) addDataDir(flags *pflag.FlagSet) {
	// With no home directory, this is in the working directory.
	home, _ := os.UserHomeDir()
	flags.StringVar((*string)(&o.dataDir), "data-dir", filepath.Join(home, ".decklog"),
		"`directory` of the keys, and of the private Postgres")
}

func (o *options) addDatabase(flags *pflag.FlagSet, otherwise string) {
	flags.StringVar(&o.databaseURL, "database-url", "", "`URL` of Postgres 15 or later; "+otherwise)
}

func (o *options) addDrainDelay(flags *pflag.FlagSet) {
	flags.DurationVar(&o.drainDelay, "drain-delay", 0, "`time` to go on serving after SIGTERM, while /readyz fails")
}

// addService registers what every service needs when it has a process to itself.
func (o *options) addService(flags *pflag.FlagSet) {
	o.addDataDir(flags)
	o.addDatabase(flags, "required")
	o.addNATS(flags, "required")
}

// privatePostgres addresses the Postgres of `decklog up`, whether or not that is running.
func (o *options) privatePostgres() (*local.Socket, error) {
	dir := o.dataDir.Path(postgresDir)
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("%w; pass the --data-dir of `decklog up`, or --database-url", err)
	}
	return local.OpenSocket(dir)
}

// withLog is for a tool that works on Postgres directly: the one in --database-url, or else that of a running `up`.
func (o *options) withLog(ctx context.Context, work func(*log.Log) error) error {
	url := o.databaseURL
	if url == "" {
		socket, err := o.privatePostgres()
		if err != nil {
			return err
		}
		defer socket.Close()
		url = socket.URL
	}
	key, err := o.dataDir.SealKey()
	if err != nil {
		return err
	}
	record, err := log.Open(ctx, url, key)
	if errors.Is(err, log.ErrUnavailable) && o.databaseURL == "" && ctx.Err() == nil {
		return fmt.Errorf("%w; `decklog up` must be running on %s", err, o.dataDir)
	}
	if err != nil {
		return err
	}
	defer record.Close()
	return work(record)
}

func (o *options) requireDatabase() error {
	if o.databaseURL == "" {
		return errors.New("--database-url or DECKLOG_DATABASE_URL is required; `decklog up` brings its own Postgres")
	}
	return nil
}

func (o *options) requireNATS() error {
	if o.natsURL == "" {
		return errors.New("--nats-url or DECKLOG_NATS_URL is required; `decklog up` brings its own NATS")
	}
	return nil
}
