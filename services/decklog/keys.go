package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/decklog/rotation"
)

// keysPatience outlasts the time for which a process that was killed still counts as running.
const keysPatience = 2 * log.HolderTimeout

func keysCommand() *cobra.Command {
	return commandGroup("keys", "Replace the sealing key, while the services run",
		keysStep("status", "Show the sealing keys, and which of them each process has", keyTool.status),
		waiting(keysStep("rotate", "Replace the sealing key: add, switch, reseal and retire", keyTool.rotate)),
		keysStep("add", "Put a new key in seal.key, beside the present one", keyTool.add),
		waiting(keysStep("switch", "Seal with the new key, once every process has it", keyTool.switchOver)),
		keysStep("reseal", "Seal again whatever is under a former key", keyTool.reseal),
		waiting(keysStep("retire", "Take the former keys out of seal.key, once nothing needs them", keyTool.retire)),
	)
}

// keyTool takes a step of a rotation, and says what came of it.
type keyTool struct {
	rotation.Rotation

	out io.Writer
}

func keysStep(name, short string, step func(keyTool, context.Context) error) *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   name,
		Short: short,
		RunE: func(command *cobra.Command, _ []string) error {
			patience, _ := command.Flags().GetDuration("wait") // A step that does not wait has no such flag.
			return o.withLog(command.Context(), func(record *log.Log) error {
				steps := rotation.Rotation{Dir: o.dataDir, Log: record, Patience: patience}
				return step(keyTool{steps, command.OutOrStdout()}, command.Context())
			})
		},
	}
	o.addDataDir(command.Flags())
	o.addDatabase(command.Flags(), "that of a running 'decklog up' if unset")
	return command
}

func waiting(command *cobra.Command) *cobra.Command {
	command.Flags().Duration("wait", keysPatience, "how long to wait for the running processes to follow")
	return command
}

// rotate goes on with a rotation that has begun, rather than begin another.
func (k keyTool) rotate(ctx context.Context) error {
	for _, step := range []func(context.Context) error{k.add, k.switchOver, k.reseal, k.retire} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (k keyTool) add(context.Context) error {
	keys, added, err := k.Dir.AddSealKey()
	if err != nil {
		return err
	}
	report := "A rotation to key %s has already begun in %s.\n"
	if added {
		report = "Added key %s to seal.key in %s. Back that file up again.\n"
	}
	_, err = fmt.Fprintf(k.out, report, keys.Fingerprint(), k.Dir)
	return err
}

func (k keyTool) switchOver(ctx context.Context) error {
	fingerprint, err := k.Switch(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(k.out, "Key %s seals whatever is written.\n", fingerprint)
	return err
}

func (k keyTool) reseal(ctx context.Context) error {
	reported := time.Now()
	totals, err := k.Reseal(ctx, func(done log.Resealed) {
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			fmt.Fprintf(k.out, "Resealing %s: %d so far\n", done.Column, done.Seen)
		}
	})
	if err != nil {
		return fmt.Errorf("%w; run the command again to go on", err)
	}
	for _, done := range totals {
		fmt.Fprintf(k.out, "Resealed %d of %d in %s.\n", done.Changed, done.Seen, done.Column)
		if done.Damaged > 0 {
			fmt.Fprintf(k.out, "  %d of them open under no key, and were left as they are.\n", done.Damaged)
		}
	}
	return nil
}

func (k keyTool) retire(ctx context.Context) error {
	retired, err := k.Retire(ctx)
	if err != nil {
		return err
	}
	if len(retired) == 0 {
		fmt.Fprintln(k.out, "seal.key has no former key to retire.")
	}
	for _, path := range retired {
		fmt.Fprintf(k.out, "Retired a key to %s. Only older backups need it: move it away, and delete it with them.\n", path)
	}
	return nil
}

func (k keyTool) status(ctx context.Context) error {
	sealing, err := k.Log.Sealing(ctx)
	if err != nil {
		return err
	}
	holders, err := k.Log.Holders(ctx)
	if err != nil {
		return err
	}
	file, err := k.Dir.SealKey()
	if err != nil {
		return err
	}

	table := tabwriter.NewWriter(k.out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "KEY\tSTATE")
	for _, fingerprint := range file.Fingerprints() {
		state := "needed no more; next: decklog keys retire"
		switch {
		case fingerprint == sealing.Current:
			state = "seals"
		case fingerprint == file.Fingerprint():
			state = "new; next: decklog keys switch"
		case slices.Contains(sealing.Former, fingerprint):
			state = "still needed; next: decklog keys reseal"
		}
		fmt.Fprintf(table, "%s\t%s\n", fingerprint, state)
	}
	fmt.Fprintln(table, "\nPROCESS\tSEALS WITH\tHAS")
	for _, holder := range holders {
		fmt.Fprintf(table, "%s\t%s\t%s\n", holder.Name, holder.Sealing, strings.Join(holder.Held, " "))
	}
	return table.Flush()
}

// followingKeys runs work while the process follows rotations. It ends work if the process is left without a key.
func (o *options) followingKeys(ctx context.Context, record *log.Log, name string, work func(context.Context) error) error {
	follower, err := rotation.Follow(ctx, o.dataDir, record, name)
	if err != nil {
		return err
	}
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	// The keys are needed until work has drained.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	followed := make(chan error, 1)
	go func() {
		followed <- follower.Run(following)
		stopWork()
	}()
	err = work(working)
	stopFollowing()
	return errors.Join(<-followed, err)
}
