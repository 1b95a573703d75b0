package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/projections/ledger"
)

type verifyOptions struct {
	clientOptions

	checkpoint, file, publicKey string
}

func verifyCommand() *cobra.Command {
	var o verifyOptions
	command := &cobra.Command{
		Use:   "verify",
		Short: "Check that the log has not been altered",
		Long: "Recompute the log's Merkle tree from the events, check it against the signed checkpoints, and have the\n" +
			"server compare its read model with a replay. It names what is wrong, and then exits with 1.\n" +
			"With --file and --public-key it checks what `decklog replay` printed, and needs no server.\n" + findsServer,
		Example: "  decklog verify --checkpoint monday.checkpoint\n" +
			"  decklog verify --checkpoint monday.checkpoint --file log.jsonl --public-key ledger.pub",
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	o.addClient(command)
	command.Flags().StringVar(&o.checkpoint, "checkpoint", "", "`file` of an earlier checkpoint, which the log must extend")
	command.Flags().StringVar(&o.file, "file", "", "check this `export`, or - for standard input, instead of a server")
	command.Flags().StringVar(&o.publicKey, "public-key", "", "the ledger's public `key`, or its file; the server's if unset")
	return command
}

func (o *verifyOptions) run(command *cobra.Command) (err error) {
	var (
		ctx    = command.Context()
		server *client
	)
	// An unset variable in a script must not turn the check into a weaker one that passes.
	for _, name := range []string{"checkpoint", "file", "public-key"} {
		if flag := command.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	if o.file == "" {
		if server, err = o.dial(); err != nil {
			return err
		}
	}
	key, err := o.key(ctx, server)
	if err != nil {
		return err
	}
	// A checkpoint of another ledger counts if the log records a recovery from that one.
	kept, foreign := o.kept(key)
	if other, ok := errors.AsType[*ledger.OtherLedgerError](foreign); ok {
		kept = &other.Checkpoint
	} else if foreign != nil {
		return foreign
	}

	check := &verification{out: command.OutOrStdout(), progress: command.ErrOrStderr()}
	check.tree = ledger.NewVerifier(key, kept, check.report)
	if server != nil {
		err = check.server(ctx, server)
	} else {
		err = check.export(command, o.file)
	}
	if err != nil {
		return err
	}
	signedKept := func(recovery ledger.Succession) bool { return recovery.SignedKept }
	if foreign != nil && !slices.ContainsFunc(check.tree.Successions(), signedKept) {
		return foreign
	}
	return check.conclude(key, kept, server != nil)
}

func (o *verifyOptions) key(ctx context.Context, server *client) (ledger.PublicKey, error) {
	if o.publicKey == "" && server != nil {
		return server.publicKey(ctx)
	} else if o.publicKey == "" {
		return ledger.PublicKey{}, errors.New("--file needs --public-key, which `decklog checkpoint --print-key` prints")
	}
	if key, err := ledger.ParsePublicKey([]byte(o.publicKey)); err == nil {
		return key, nil
	}
	text, err := readNote(o.publicKey)
	if err != nil {
		return ledger.PublicKey{}, fmt.Errorf("--public-key is neither a key nor a file: %w", err)
	}
	key, err := ledger.ParsePublicKey(text)
	if err != nil {
		return key, fmt.Errorf("%s: %w; `decklog checkpoint --print-key` prints it", o.publicKey, err)
	}
	return key, nil
}

func (o *verifyOptions) kept(key ledger.PublicKey) (*ledger.Checkpoint, error) {
	if o.checkpoint == "" {
		return nil, nil //nolint:nilnil // None is needed.
	}
	text, err := readNote(o.checkpoint)
	if err != nil {
		return nil, fmt.Errorf("read the checkpoint: %w", err)
	}
	checkpoint, err := key.Open(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.checkpoint, err)
	}
	return &checkpoint, nil
}

func readNote(name string) ([]byte, error) {
	file, err := os.Open(name) //nolint:gosec // The user chooses the file.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxNote))
}
