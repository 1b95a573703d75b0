package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/projector"
)

// progressInterval keeps the report readable in a log file as well as on a terminal.
const progressInterval = time.Second

func rebuildCommand() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "rebuild",
		Short: "Rebuild the read model and the ledger from the log, while the service keeps answering",
		RunE: func(command *cobra.Command, _ []string) error {
			return o.withLog(command.Context(), func(record *log.Log) error {
				return o.followingKeys(command.Context(), record, "rebuild", func(ctx context.Context) error {
					return rebuild(ctx, record, command.OutOrStdout())
				})
			})
		},
	}
	o.addDataDir(command.Flags())
	o.addDatabase(command.Flags(), "that of a running 'decklog up' if unset")
	return command
}

func rebuild(ctx context.Context, record *log.Log, out io.Writer) error {
	gaps, err := record.Gaps(ctx)
	if err != nil {
		return err
	}
	var (
		started  = time.Now()
		reported time.Time
		reached  events.Position
	)
	report := func(doing string, done, total events.Position) {
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			fmt.Fprintf(out, "%s: position %d of %d (%d%%)\n", doing, done, total, 100*gaps.Count(done)/max(gaps.Count(total), 1))
		}
	}
	err = projector.Rebuild(ctx, record, func(done, total events.Position) {
		reached = done
		report("Rebuilding", done, total)
	})
	if err != nil {
		return fmt.Errorf("rebuild: %w", err)
	}
	err = ledger.New(record).Rebuild(ctx, func(done, total events.Position) { report("Rebuilding the ledger", done, total) })
	if err != nil {
		return fmt.Errorf("the read model is rebuilt, but not the ledger: %w", err)
	}
	_, err = fmt.Fprintf(out, "Rebuilt to position %d in %s.\n", reached, time.Since(started).Round(time.Millisecond))
	return err
}
