package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/projections/ledger"
)

const (
	ledgerPath = "/history/v1/ledger"
	// maxNote is far more than a key or a checkpoint takes, whoever else has signed it.
	maxNote = 1 << 20
)

func checkpointCommand() *cobra.Command {
	var (
		o       clientOptions
		onlyKey bool
	)
	command := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print the signed head of the log, to keep elsewhere",
		Long: "Print the signed head of the log's Merkle tree. It covers every write acknowledged so far.\n" +
			"Keep it where decklog's operators cannot change it, and `decklog verify --checkpoint` can show later\n" +
			"that none of those writes has been altered or removed.\n" + findsServer,
		Example: "  decklog checkpoint > monday.checkpoint\n  decklog checkpoint --print-key > ledger.pub",
		RunE: func(command *cobra.Command, _ []string) error {
			server, err := o.dial()
			if err != nil {
				return err
			}
			key, err := server.publicKey(command.Context())
			if err != nil {
				return err
			}
			if onlyKey {
				_, err = fmt.Fprintln(command.OutOrStdout(), key)
				return err
			}
			signed, err := server.readLedger(command.Context(), "/checkpoint", "text/plain")
			if err != nil {
				return err
			}
			checkpoint, err := key.Open(signed)
			if err != nil {
				return fmt.Errorf("the checkpoint of %s: %w", server.server, err)
			}
			_, err = fmt.Fprint(command.OutOrStdout(), checkpoint.Signed)
			return err
		},
	}
	o.addClient(command)
	command.Flags().BoolVar(&onlyKey, "print-key", false, "print the public key that checks checkpoints instead")
	return command
}

func (c *client) publicKey(ctx context.Context) (ledger.PublicKey, error) {
	text, err := c.readLedger(ctx, "/key", "text/plain")
	if err != nil {
		return ledger.PublicKey{}, err
	}
	key, err := ledger.ParsePublicKey(text)
	if err != nil {
		return key, fmt.Errorf("%s is not decklog: it does not serve a ledger's key.\n%s", c.server, c.advice)
	}
	return key, nil
}

// readLedger sets no time limit, because the server may have the whole log to go through first.
func (c *client) readLedger(ctx context.Context, path, mediaType string) ([]byte, error) {
	response, err := c.openAs(ctx, ledgerPath+path, mediaType)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	reply, err := io.ReadAll(io.LimitReader(response.Body, maxNote))
	if err != nil {
		return nil, fmt.Errorf("read the reply of %s: %w", c.server, err)
	}
	return reply, nil
}
