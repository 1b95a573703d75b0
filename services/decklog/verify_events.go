package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/projections/ledger"
)

// maxProblems keeps a log that was rewritten wholesale from burying the first thing that is wrong.
const maxProblems = 100

// verification is one run of `decklog verify`.
type verification struct {
	out, progress io.Writer
	tree          *ledger.Verifier
	problems      int
}

func (v *verification) report(problem string) {
	if v.problems++; v.problems <= maxProblems {
		fmt.Fprintln(v.out, printable(problem))
	}
}

// read returns whether it reached the end of the events.
func (v *verification) read(ctx context.Context, export io.Reader) (whole bool, err error) {
	reported := time.Now()
	for line, err := range ledger.Lines(export) {
		if ctx.Err() != nil {
			return false, ctx.Err()
		} else if err != nil {
			v.report(err.Error())
			return false, nil
		}
		if v.tree.Add(line); time.Since(reported) >= progressInterval {
			reported = time.Now()
			fmt.Fprintf(v.progress, "Verifying: position %d\n", line.Position)
		}
	}
	v.tree.Finish()
	return true, nil
}

func (v *verification) export(command *cobra.Command, name string) error {
	export, err := openExport(command, name)
	if err != nil {
		return err
	}
	defer export.Close()
	_, err = v.read(command.Context(), export)
	return err
}

func (v *verification) server(ctx context.Context, server *client) error {
	whole, audit := false, "/audit"
	response, err := server.openAs(ctx, eventsPath, jsonLines)
	if err == nil {
		defer response.Body.Close()
		whole, err = v.read(ctx, response.Body)
	} else if refused, ok := errors.AsType[refusal](err); ok && refused.code >= 500 {
		// The fault may be in the first events, and then the audit names it.
		v.report("the events cannot be read: " + refused.Error())
		err = nil
	}
	if err != nil {
		return err
	}
	if _, position := v.tree.Progress(); !whole {
		audit += "?after=" + position.String()
	}

	reply, err := server.readLedger(ctx, audit, "application/json")
	if err != nil {
		return err
	}
	var found struct {
		Problems []string `json:"problems"`
	}
	if err := json.Unmarshal(reply, &found); err != nil {
		return fmt.Errorf("read the server's audit: %w", err)
	}
	for _, problem := range found.Problems {
		v.report(problem)
	}
	return nil
}

func (v *verification) conclude(key ledger.PublicKey, kept *ledger.Checkpoint, audited bool) error {
	switch {
	case v.problems > maxProblems:
		return fmt.Errorf("verification failed: %d problems, of which the first %d are shown", v.problems, maxProblems)
	case v.problems > 1:
		return fmt.Errorf("verification failed: %d problems", v.problems)
	case v.problems == 1:
		return errors.New("verification failed: 1 problem")
	}

	count, position := v.tree.Progress()
	lines := []string{fmt.Sprintf("Verified %d events, up to position %d, as signed by %s.", count, position, key.Origin())}
	if erased := v.tree.Erased(); erased > 0 {
		lines = append(lines, fmt.Sprintf("Erased bodies: %d, each covered by an erasure that is on record.", erased))
	}
	for _, gone := range v.tree.Destructions() {
		lines = append(lines, printable(fmt.Sprintf("    event %d, by %s at %s, erased %d of %s",
			gone.Event.Position, actorText(gone.Event.Actor), gone.Event.Time.UTC().Format(time.RFC3339), gone.Bodies,
			path.Join(gone.Object.Resource, gone.Object.Namespace, gone.Object.Name))))
	}
	if expired := v.tree.Expired(); expired > 0 {
		lines = append(lines, fmt.Sprintf("Expired bodies: %d, each of a Lease or an Event that was long out of date.", expired))
	}
	for _, recovery := range v.tree.Successions() {
		lines = append(lines, printable(fmt.Sprintf(
			"Event %d, at %s, records a recovery from backup: what followed position %d is lost, and the ledger %s ended.",
			recovery.Position, recovery.Event.Time.UTC().Format(time.RFC3339), recovery.After, recovery.Former.Origin())))
	}
	if audited {
		lines = append(lines, "The read model agrees with a replay.")
	}
	if kept != nil {
		lines = append(lines, fmt.Sprintf("The first %d are those of your checkpoint.", kept.N))
	} else {
		lines = append(lines, "Only --checkpoint can show that the log was not rolled back, or rewritten and signed again.")
	}
	_, err := fmt.Fprintln(v.out, strings.Join(lines, "\n"))
	return err
}
