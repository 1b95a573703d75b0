package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events/backup"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/local"
	"github.com/decklog/decklog/services/recovery"
)

type recoverOptions struct {
	options

	from, export, postgresMirror string
	inPlace, keepCredentials     bool
}

func recoverCommand() *cobra.Command {
	var o recoverOptions
	command := &cobra.Command{
		Use:   "recover",
		Short: "Bring back a backup, or ready a database that was restored by other means",
		Long: "Load a file of `decklog backup` into an empty database, or take a database that its own tools have restored,\n" +
			"and make it safe to serve: positions jump, the ledger starts a new origin, every token and password is\n" +
			"revoked, and what is known to have been erased since is erased again. It prints what is left for you to do.\n" +
			"Stop the services first. It overwrites no log, and if it is interrupted you can run it again.",
		Example: "  decklog recover --from monday.backup\n  decklog recover --in-place --database-url URL",
		RunE: func(command *cobra.Command, _ []string) error {
			return o.run(command.Context(), command.OutOrStdout())
		},
	}
	flags := command.Flags()
	o.addDataDir(flags)
	o.addDatabase(flags, "that of 'decklog up' if unset")
	flags.StringVar(&o.listen, "listen", defaultListen, "`address` of the API, used only if there is no admin.kubeconfig")
	flags.StringVar(&o.postgresMirror, "postgres-mirror", "", "base `URL` to download Postgres from, if none is installed")
	flags.StringVar(&o.from, "from", "", "the `file` that 'decklog backup' wrote")
	flags.BoolVar(&o.inPlace, "in-place", false, "the database has been restored already")
	flags.StringVar(&o.export, "export", "", "`file` that 'decklog replay' printed after the backup, which says what was lost")
	flags.BoolVar(&o.keepCredentials, "keep-credentials", false,
		"leave tokens and passwords as the backup has them, even those that were revoked since")
	onlyWhenTyped(command, "from", "in-place", "export", "keep-credentials")
	return command
}

// run checks all that it can before it changes anything.
func (o *recoverOptions) run(ctx context.Context, out io.Writer) error {
	if o.inPlace == (o.from != "") {
		return errors.New("recover takes either --from FILE, or --in-place for a database that has been restored already")
	}
	if _, err := parseListen(o.listen); err != nil {
		return err
	}
	if _, err := os.Stat(o.export); o.export != "" && err != nil {
		return err
	}
	key, err := o.gatherKeys()
	if err != nil {
		return err
	}
	if o.databaseURL != "" {
		return o.recover(ctx, key, out)
	}

	if _, err := os.Stat(o.dataDir.Path(postgresDir)); o.inPlace && err != nil {
		return fmt.Errorf("%w; pass the --data-dir of `decklog up`, or --database-url", err)
	}
	err = o.insteadOfUp(ctx, o.postgresMirror, func() error { return o.recover(ctx, key, out) })
	switch {
	case errors.Is(err, local.ErrLocked):
		return fmt.Errorf("%w; stop `decklog up` first", err)
	case errors.Is(err, backup.ErrOccupied):
		return fmt.Errorf("%w; move %s aside, or choose another --data-dir", err, o.dataDir.Path(postgresDir))
	default:
		return err
	}
}

// gatherKeys returns the sealing key, once the data directory has it.
func (o *recoverOptions) gatherKeys() (*seal.Key, error) {
	if o.inPlace {
		return o.dataDir.SealKey()
	}
	header, key, err := checkBackup(o.from, o.dataDir)
	if err != nil {
		return nil, err
	}
	if header.Schema > log.SchemaVersion() {
		return nil, fmt.Errorf("%s was made by a later decklog, %q; recover with that one, or a later", o.from, header.Version)
	}
	if err := o.dataDir.Create(); err != nil {
		return nil, err
	}
	return key, o.dataDir.Adopt(header.Files)
}

func (o *recoverOptions) recover(ctx context.Context, key *seal.Key, out io.Writer) error {
	witness, err := readWitness(o.dataDir)
	if err != nil {
		return err
	}
	record, loadedBefore, err := o.open(ctx, key)
	if err != nil {
		return err
	}
	defer record.Close()

	if _, err := record.Head(ctx, log.Mark{}); loadedBefore && err == nil {
		_, err := fmt.Fprintf(out, "The database has been recovered from %s already. Nothing was changed.\n", o.from)
		return err
	}
	account := &recoveryAccount{options: o, witnessed: witness.Position, rotating: len(key.Fingerprints()) > 1}
	if err := account.readExport(ctx, record, witness); err != nil {
		return err
	}

	account.Result, err = recovery.Run(ctx,
		recovery.Config{Log: record, Erased: witness.Erased, KeepCredentials: o.keepCredentials})
	if err == nil {
		err = o.prepareDirectory(account.Result, witness)
	}
	// The account comes before the release, so that no recovery ends without its having been printed.
	if err == nil {
		err = account.print(out)
	}
	if err == nil {
		err = record.EndQuarantine(ctx)
	}
	if err != nil {
		return fmt.Errorf("the recovery is not finished, and can be run again: %w", err)
	}
	return nil
}

// open loads the file, if there is one, and brings the database to this version's schema.
func (o *recoverOptions) open(ctx context.Context, key *seal.Key) (record *log.Log, loadedBefore bool, err error) {
	if o.inPlace {
		var restored bool
		if restored, err = log.Initialised(ctx, o.databaseURL); err == nil && !restored {
			err = errors.New("the database holds no log: restore it first, or pass --from FILE")
		}
	} else {
		err = readBackup(o.from, func(file *backup.File) error { return file.Load(ctx, o.databaseURL, key) })
	}
	if loadedBefore = errors.Is(err, backup.ErrLoaded); err != nil && !loadedBefore {
		return nil, false, err
	}
	if err := log.Migrate(ctx, o.databaseURL, key); err != nil {
		return nil, false, err
	}
	record, err = log.Open(ctx, o.databaseURL, key)
	return record, loadedBefore, err
}

// prepareDirectory leaves the administrator credentials that the next gateway to start puts into effect.
func (o *recoverOptions) prepareDirectory(result *recovery.Result, witness *recovery.Witness) error {
	if _, err := o.dataDir.Initialise(true); err != nil {
		return err
	}
	if !result.CredentialsKept {
		address, _ := parseListen(o.listen) // It has been checked.
		if _, err := o.dataDir.ResetAdministrator(address.url()); err != nil {
			return err
		}
	}
	content, err := witness.See(result.State)
	if err != nil {
		return err
	}
	return o.dataDir.WriteWitness(content)
}
