package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/services/gateway/history/changes"
)

// maxConfirmation is more than any name takes.
const maxConfirmation = 4 << 10

type eraseOptions struct {
	order

	yes bool
}

func eraseCommand() *cobra.Command {
	var o eraseOptions
	command := &cobra.Command{
		Use:   "erase KIND/NAME",
		Short: "Destroy the past versions of an object, for good",
		Long: "Destroy the body of every past version under one name, deleted objects included. It cannot be undone.\n" +
			"The live version stays, so change or delete a leaked credential first. Who wrote each version, when and\n" +
			"why stays too, the erasure is itself an event, and `decklog verify` still passes. Backups and exports are\n" +
			"out of its reach. It takes the verb erase, cluster-wide.\n" + findsServer,
		Example: "  decklog erase secret/db -n shop --dry-run\n" +
			"  decklog erase configmap/settings -n shop --reason 'a password was pasted in'",
		Args: arguments(1, 2, "KIND/NAME"),
		RunE: o.run,
	}
	o.addTo(command)
	o.addNamespace(command)
	command.Flags().BoolVar(&o.yes, "yes", false, "do not ask for the object's name as a confirmation")
	onlyWhenTyped(command, "yes")
	return command
}

func (o *eraseOptions) run(command *cobra.Command, args []string) error {
	server, out, err := o.begin(command, args)
	if err != nil {
		return err
	}
	if !o.query.Has("name") {
		return errors.New("erase is for one object: give KIND/NAME")
	}
	out.namespaces = true

	reply, erased, err := o.ask(command.Context(), server, "dryRun", "true")
	if err != nil {
		return err
	}
	if err := out.warn(erased.Warnings); err != nil {
		return err
	}

	switch {
	case o.dryRun:
	case erased.Versions == 0:
		// With nothing to confirm, nothing may be erased that has turned up since. So this answer is the real one.
		erased.DryRun = false
		reply, err = json.Marshal(erased)
	default:
		if err = o.confirm(command, out, erased); err == nil {
			reply, erased, err = o.carryOut(command, server, erased)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(printResult(out, reply, erased, layout[changes.Erased]{text: printErased}), out.Flush())
}

func (o *eraseOptions) carryOut(
	command *cobra.Command, server *client, plan changes.Erased,
) ([]byte, changes.Erased, error) {
	defer showProgress(command, func(ctx context.Context) string {
		if _, left, err := o.ask(ctx, server, "dryRun", "true"); err == nil {
			return fmt.Sprintf("Erasing: %d of %d versions", max(0, plan.Versions-left.Versions), plan.Versions)
		}
		return ""
	})()
	reply, erased, err := o.ask(command.Context(), server, "confirm", plan.Name)
	if err != nil && command.Context().Err() != nil {
		err = errors.New("interrupted; an erasure that is on record goes on all the same, and --dry-run shows what is left")
	}
	return reply, erased, err
}

// ask sends the request with one more parameter. It waits as long as it takes, which grows with the versions.
func (o *eraseOptions) ask(
	ctx context.Context, server *client, parameter, value string,
) (reply []byte, erased changes.Erased, err error) {
	query := maps.Clone(o.query)
	query.Set(parameter, value)
	if reply, err = server.await(ctx, http.MethodPost, changes.ErasePath+"?"+query.Encode(), nil); err != nil {
		return nil, erased, err
	}
	if err := json.Unmarshal(reply, &erased); err != nil || erased.Resource == "" {
		return nil, erased, server.notDecklog(changes.ErasePath)
	}
	return reply, erased, nil
}

func (o *eraseOptions) confirm(command *cobra.Command, out *report, erased changes.Erased) error {
	if o.yes {
		return nil
	}
	fmt.Fprintf(command.ErrOrStderr(), "This destroys %s of %s, for good. %s\nType the object's name to go on: ",
		pastVersions(erased), out.object(erased.Key, true), whatStays(erased))

	typed, err := untilInterrupted(command.Context(), func() ([]byte, error) {
		return bufio.NewReader(io.LimitReader(command.InOrStdin(), maxConfirmation)).ReadBytes('\n')
	})
	if err != nil {
		fmt.Fprintln(command.ErrOrStderr())
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("nothing was erased: %w", err)
	case len(typed) == 0:
		return errors.New("nothing was erased: there is no answer on standard input; a script passes --yes")
	case strings.TrimRight(string(typed), "\r\n") != erased.Name:
		return errors.New("nothing was erased: that is not the object's name")
	default:
		return nil
	}
}

func printErased(out *report, erased changes.Erased) {
	object := out.object(erased.Key, true)
	switch {
	case erased.Versions == 0:
		out.line("Nothing to erase: ", object, " has no past version left.")
	case erased.DryRun:
		out.line("Would erase ", pastVersions(erased), " of ", object, " (dry run).")
	default:
		out.line("Erased ", pastVersions(erased), " of ", object, ", as event ", erased.Position.String(), " records.")
	}
	if erased.Kept != 0 {
		out.line(whatStays(erased))
	}
	if erased.Position != 0 {
		out.line("Backups, exports and Postgres's own files may still hold copies: treat what leaked as known.")
	}
}

func pastVersions(erased changes.Erased) string {
	if erased.Versions == 1 {
		return "1 past version"
	}
	return fmt.Sprint(erased.Versions, " past versions")
}

func whatStays(erased changes.Erased) string {
	if erased.Kept == 0 {
		return "It has no live version, so it can never be restored."
	}
	return fmt.Sprintf("The live version, %d, stays: if it holds what leaked, change it and then erase.", erased.Kept)
}
