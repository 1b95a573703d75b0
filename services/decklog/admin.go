package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/local"
	"github.com/decklog/decklog/services/gateway/login"
)

// enrolmentTimeout starts once the state is loaded, which takes as long as the state is large.
const enrolmentTimeout = time.Minute

func adminCommand() *cobra.Command {
	return commandGroup("admin", "Recover the administrator's access", adminResetCommand())
}

func adminResetCommand() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "reset",
		Short: "Give the administrator a new token and password",
		Long: "Write a new admin.token, admin.password and admin.kubeconfig, and put them into effect with no restart.\n" +
			"This revokes the administrator's other tokens, restores its rights, and is recorded in the log.\n" +
			"It needs no credential: run it on the server's machine, as a user who can write to the data directory.",
		RunE: func(command *cobra.Command, _ []string) error {
			return runReset(command.Context(), &o, command.OutOrStdout())
		},
	}
	o.addDataDir(command.Flags())
	o.addDatabase(command.Flags(), "that of 'decklog up' if unset")
	command.Flags().StringVar(&o.listen, "listen", defaultListen, "`address` of the API, used only if admin.kubeconfig is lost")
	return command
}

func runReset(ctx context.Context, o *options, out io.Writer) error {
	key, err := o.dataDir.SealKey()
	if err != nil {
		return err
	}
	address, err := parseListen(o.listen)
	if err != nil {
		return err
	}
	replace := func() (login.Administrator, error) { return o.dataDir.ResetAdministrator(address.url()) }
	report := func(effect string) error {
		_, err := fmt.Fprintf(out, "Wrote a new admin.token, admin.password and admin.kubeconfig in %s.\n%s\n", o.dataDir, effect)
		return err
	}

	if o.databaseURL == "" {
		socket, err := o.privatePostgres()
		if err != nil {
			return err
		}
		defer socket.Close()
		o.databaseURL = socket.URL

		switch err := whileStopped(o, replace); {
		case err == nil:
			return report("`decklog up` is not running, so they take effect when it next starts.")
		case !errors.Is(err, local.ErrLocked):
			return err
		}
	}

	if err := enrolBeside(ctx, o, key, replace); err != nil {
		return err
	}
	return report("They work now. The administrator's other tokens and old password do not.")
}

// whileStopped fails with [local.ErrLocked] if `up` is running, and otherwise keeps one from starting with one
// new file and one old.
func whileStopped(o *options, replace func() (login.Administrator, error)) error {
	lock, err := local.Lock(string(o.dataDir))
	if err != nil {
		return err
	}
	defer lock.Close()
	_, err = replace()
	return err
}

// enrolBeside brings its own handler and NATS, so it needs nothing of the running services but their Postgres.
// It calls replace only once it has read the state, so a wrong URL or key leaves the files as they were.
func enrolBeside(ctx context.Context, o *options, key *seal.Key, replace func() (login.Administrator, error)) error {
	// connect would wait for ever, which suits a service but not a person.
	if _, err := log.Initialised(ctx, o.databaseURL); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	// In a container, the data directory may be the only place that can be written.
	scratch, err := os.MkdirTemp(string(o.dataDir), ".reset.")
	if err != nil {
		return fmt.Errorf("write to the data directory: %w", err)
	}
	defer os.RemoveAll(scratch)
	broker, err := local.StartNATS(scratch)
	if err != nil {
		return err
	}
	defer broker.Stop()
	b, err := connect(ctx, o, key, broker.InProcess())
	if err != nil {
		return err
	}
	defer b.close()
	follower, err := b.loadState(ctx)
	if err != nil {
		return err
	}

	administrator, err := replace()
	if err != nil {
		return err
	}
	failures := make(chan error, 2)
	defer stage{follower}.start(context.WithoutCancel(ctx), failures)()
	defer stage{b.handler()}.start(context.WithoutCancel(ctx), failures)()

	ctx, cancel := context.WithTimeout(ctx, enrolmentTimeout)
	defer cancel()
	if err := login.AwaitEnrolment(ctx, b.store, b.bus, administrator); err != nil {
		for len(failures) > 0 {
			err = errors.Join(err, <-failures)
		}
		return fmt.Errorf("the new files are written, but may not be in effect: %w; run this again, or restart a gateway", err)
	}
	return nil
}
