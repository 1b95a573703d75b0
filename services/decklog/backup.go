package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events/backup"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/decklog/local"
)

type backupOptions struct {
	options

	withKeys, check bool
}

func backupCommand() *cobra.Command {
	var o backupOptions
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the whole database to one file, while the service keeps answering",
		Long: "Write the database as it stands at one moment to a new file, and read that back to check it.\n" +
			"The file is sealed under seal.key and is of no use without it, so keep a copy of the key somewhere else.\n" +
			"Run it on the server's machine. `decklog recover --from FILE` brings it back.",
		Example: "  decklog backup monday.backup\n  decklog backup --check monday.backup",
		Args:    arguments(1, 1, "the name of a file"),
		RunE: func(command *cobra.Command, args []string) error {
			if o.check {
				return o.runCheck(args[0], command.OutOrStdout())
			}
			return o.run(command.Context(), args[0], command.OutOrStdout())
		},
	}
	o.addDataDir(command.Flags())
	o.addDatabase(command.Flags(), "that of 'decklog up' if unset")
	command.Flags().BoolVar(&o.withKeys, "with-keys", false,
		"put seal.key and the authority in the file, so that whoever has it can read every secret")
	command.Flags().BoolVar(&o.check, "check", false, "check a backup instead of writing one")
	command.MarkFlagsMutuallyExclusive("with-keys", "check")
	onlyWhenTyped(command, "with-keys", "check")
	return command
}

func (o *backupOptions) run(ctx context.Context, name string, out io.Writer) error {
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s exists, and a backup replaces nothing; choose another name", name)
	}
	key, err := o.dataDir.SealKey()
	if err != nil {
		return err
	}
	header := &backup.Header{Version: version()}
	if o.withKeys {
		if header.Files, err = o.dataDir.Keys(); err != nil {
			return err
		}
	}

	write := func() error {
		record, err := log.Open(ctx, o.databaseURL, key)
		if err != nil {
			return err
		}
		defer record.Close()
		return writeChecked(name, key, func(file io.Writer) error { return backup.Write(ctx, record, file, header) })
	}
	if o.databaseURL != "" {
		err = write()
	} else {
		err = o.besideUp(ctx, write)
	}
	if err != nil {
		return err
	}
	return describeBackup(out, "Wrote and checked "+name, header)
}

// besideUp runs work on the private Postgres, whether or not `up` is running.
func (o *options) besideUp(ctx context.Context, work func() error) error {
	socket, err := o.privatePostgres()
	if err != nil {
		return err
	}
	defer socket.Close()
	if err := o.insteadOfUp(ctx, "", work); !errors.Is(err, local.ErrLocked) {
		return err
	}
	o.databaseURL = socket.URL
	return work()
}

// insteadOfUp runs the private Postgres for as long as work takes. It fails with [local.ErrLocked] if `up` is running.
func (o *options) insteadOfUp(ctx context.Context, mirror string, work func() error) error {
	lock, err := local.Lock(string(o.dataDir))
	if err != nil {
		return err
	}
	defer lock.Close()
	postgres, err := local.StartPostgres(ctx, local.PostgresConfig{Dir: o.dataDir.Path(postgresDir), Mirror: mirror})
	if err != nil {
		return err
	}
	o.databaseURL = postgres.URL()
	return errors.Join(work(), postgres.Stop()) //nolint:contextcheck // It stops Postgres even if ctx has ended.
}

// writeChecked gives a backup its name only once it is on disk and has been read back. Only its owner can read it.
func writeChecked(name string, key *seal.Key, write func(io.Writer) error) error {
	draft, err := os.CreateTemp(filepath.Dir(name), "."+filepath.Base(name)+".")
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	defer os.Remove(draft.Name())

	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	if err := readBackup(draft.Name(), func(file *backup.File) error { return file.Check(key) }); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), name); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func readBackup(name string, read func(*backup.File) error) error {
	handle, err := os.Open(name) //nolint:gosec // The operator chooses the file.
	if err != nil {
		return err
	}
	defer handle.Close()
	file, err := backup.Open(handle)
	if err == nil {
		err = read(file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// checkBackup reads a whole backup, and returns its header and the key that opens it.
func checkBackup(name string, dir credentials.Dir) (header *backup.Header, key *seal.Key, err error) {
	err = readBackup(name, func(file *backup.File) (err error) {
		header = &file.Header
		if key, err = dir.SealKeyOr(file.Files); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the backup needs %s: put that in %s", file.Needs(), dir)
		} else if err != nil {
			return err
		}
		return file.Check(key)
	})
	return header, key, err
}

func (o *backupOptions) runCheck(name string, out io.Writer) error {
	header, _, err := checkBackup(name, o.dataDir)
	if err != nil {
		return err
	}
	return describeBackup(out, name+" is sound", header)
}

func describeBackup(out io.Writer, opening string, header *backup.Header) error {
	keys := "It opens only with " + header.Needs() + ". Keep a copy of that somewhere else."
	if len(header.Files) > 0 {
		keys = "It holds seal.key and the authority's key, so whoever has it can read every secret and pose as the server."
	}
	_, err := fmt.Fprintf(out, "%s: the log up to position %d, as of %s.\n%s\n",
		opening, header.Position, header.Time.UTC().Format(time.RFC3339), printable(keys))
	return err
}
