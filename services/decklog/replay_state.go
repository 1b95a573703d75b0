package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// openExport opens a file, or standard input for "-". An interrupt ends a read that is waiting on either.
func openExport(command *cobra.Command, name string) (io.ReadCloser, error) {
	source := io.NopCloser(command.InOrStdin())
	if name != "-" {
		file, err := os.Open(name) //nolint:gosec // The user chooses the file.
		if err != nil {
			return nil, fmt.Errorf("read the export: %w", err)
		}
		source = file
	}
	export, feed := io.Pipe()
	context.AfterFunc(command.Context(), func() { feed.CloseWithError(command.Context().Err()) })
	go func() {
		defer source.Close()
		_, err := io.Copy(feed, source)
		feed.CloseWithError(err)
	}()
	return export, nil
}

func (o *replayOptions) foldFile(command *cobra.Command) error {
	within := func(*events.Event) bool { return true }
	if position, err := strconv.ParseInt(o.to, 10, 64); err == nil && position >= 0 {
		within = func(event *events.Event) bool { return event.Position <= events.Position(position) }
	} else if when, ok := pipeline.TimeOf(o.to, time.Now()); ok {
		within = func(event *events.Event) bool { return !event.Time.After(when) }
	} else if o.to != "" {
		return fmt.Errorf("%q is no moment: expected a position, an RFC 3339 time, a date or an age", o.to)
	}

	export, err := openExport(command, o.file)
	if err != nil {
		return err
	}
	defer export.Close()
	return printState(command, export, within)
}

// printState prints the objects that the whole commands within a limit leave, one to a line, in the order of
// their keys.
func printState(command *cobra.Command, export io.Reader, within func(*events.Event) bool) error {
	live, err := foldExport(export, within)
	if err != nil {
		return err
	}
	out, sealed := bufio.NewWriter(command.OutOrStdout()), 0
	for _, key := range slices.SortedFunc(maps.Keys(live), func(a, b events.Key) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		switch line := live[key]; {
		case line.Sealed:
			sealed++
		case line.ErasedBy != 0:
			fmt.Fprintf(command.ErrOrStderr(), "%s is left out: %v.\n",
				printable(path.Join(key.Resource, key.Namespace, key.Name)), line.Intact())
		default:
			out.Write(line.Object)
			out.WriteByte('\n')
		}
	}
	if sealed > 0 {
		fmt.Fprintf(command.ErrOrStderr(), "Sealed objects, such as Secrets, are left out: %d.\n", sealed)
	}
	return out.Flush()
}

func foldExport(export io.Reader, within func(*events.Event) bool) (map[events.Key]*ledger.Line, error) {
	var (
		live    = map[events.Key]*ledger.Line{}
		pending []*ledger.Line
		first   = true
	)
	for line, err := range ledger.Lines(export) {
		switch {
		case err != nil:
			return nil, err
		case first && line.Leaf != nil && line.Leaf.Index > 0:
			return nil, fmt.Errorf("the export begins at event %d, and not at the start of the log", line.Position)
		case !within(&line.Event):
			return live, nil
		}
		first, line.Object = false, bytes.Clone(line.Object)
		if pending = append(pending, line); !line.Last {
			continue
		}
		for _, change := range pending {
			if change.Type == events.Deleted {
				delete(live, change.Key)
			} else {
				live[change.Key] = change
			}
		}
		pending = pending[:0]
	}
	return live, nil
}
