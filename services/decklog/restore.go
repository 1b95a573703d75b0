package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

// undoing holds the flags that restore and revert share.
type undoing struct {
	order

	force bool
}

func restoreCommand() *cobra.Command {
	var (
		u                 undoing
		prune, skipErased bool
	)
	command := &cobra.Command{
		Use:   "restore KIND[/NAME] --at MOMENT",
		Short: "Put objects back as they stood at a moment",
		Long: "Put back an object, even a deleted one; every object of a kind in a namespace; or, given namespace/NAME,\n" +
			"a namespace with all that it held. It writes all of that or nothing, as new events, under today's rules\n" +
			"and permissions. Status stays as it is, and no token or password comes back.\n" + aboutMoments + findsServer,
		Example: "  decklog restore app/shop --at 2h --dry-run\n" +
			"  decklog restore namespace/shop --at 1042 --prune --reason 'bad release'",
		Args: arguments(1, 2, "KIND/NAME, or a KIND"),
		RunE: func(command *cobra.Command, args []string) error {
			if !u.query.Has("at") {
				return errors.New("restore needs --at: a position, an RFC 3339 time, a date or an age such as 2h")
			}
			server, out, err := u.begin(command, args)
			if err != nil {
				return err
			}
			u.setIf("prune", prune)
			u.setIf("skipErased", skipErased)
			return u.run(command, server, out, changes.RestorePath)
		},
	}
	u.addTo(command)
	u.addNamespace(command)
	u.addParameter(command, "at", "the `moment` to go back to")
	command.Flags().BoolVar(&prune, "prune", false, "delete the objects that did not exist then")
	command.Flags().BoolVar(&skipErased, "skip-erased", false, "leave as they are the objects whose versions have been erased")
	onlyWhenTyped(command, "prune", "skip-erased")
	return command
}

func revertCommand() *cobra.Command {
	var u undoing
	command := &cobra.Command{
		Use:   "revert POSITION",
		Short: "Undo one command, and keep later changes",
		Long: "Undo the command that wrote the event at a position, as `decklog log` shows it, and keep later changes.\n" +
			"If they overlap, it writes nothing and names the fields.\n" + findsServer,
		Example:           "  decklog revert 1042 --dry-run",
		Args:              arguments(1, 1, "a POSITION"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if _, err := strconv.ParseUint(args[0], 10, 63); err != nil {
				return errors.New("revert takes the position of an event, as `decklog log` shows it")
			}
			server, out, err := u.begin(command, nil)
			if err != nil {
				return err
			}
			u.query.Del("namespace")
			u.query.Set("position", args[0])
			out.namespaces = true
			return u.run(command, server, out, changes.RevertPath)
		},
	}
	u.addTo(command)
	return command
}

func (u *undoing) addTo(command *cobra.Command) {
	u.order.addTo(command)
	command.Flags().BoolVar(&u.force, "force", false, "write into a namespace that has since been deleted and created again")
	onlyWhenTyped(command, "force")
}

func (u *undoing) run(command *cobra.Command, server *client, out *report, path string) error {
	u.setIf("dryRun", u.dryRun)
	u.setIf("force", u.force)

	// It is all one command, so there is no part that is done before the rest.
	began := time.Now()
	stop := showProgress(command, func(context.Context) string {
		return fmt.Sprintf("Working on the %s: %s so far", command.Name(), time.Since(began).Round(time.Second))
	})
	reply, err := server.await(command.Context(), http.MethodPost, path+"?"+u.query.Encode(), nil)
	if stop(); err != nil {
		return err
	}
	var undone changes.Undone
	if err := json.Unmarshal(reply, &undone); err != nil || undone.Objects == nil {
		return server.notDecklog(path)
	}
	if err := out.warn(undone.Warnings); err != nil {
		return err
	}
	return errors.Join(printResult(out, reply, undone, layout[changes.Undone]{text: printUndone}), out.Flush())
}

func printUndone(out *report, undone changes.Undone) {
	for _, object := range undone.Objects {
		printDifference(out, object)
	}
	count := fmt.Sprint(len(undone.Objects), " objects")
	if len(undone.Objects) == 1 {
		count = "1 object"
	}
	switch {
	case undone.Position != 0 && slices.ContainsFunc(undone.Objects, isRemoval):
		out.line(fmt.Sprintf("Wrote %s. `decklog revert %d` undoes that, once what it deleted is gone.", count, undone.Position))
	case undone.Position != 0:
		out.line(fmt.Sprintf("Wrote %s. `decklog revert %d` undoes that.", count, undone.Position))
	case len(undone.Objects) == 0:
		out.line("Nothing to change. Status is always left as it is.")
	default:
		out.line("Would write ", count, " (dry run).")
	}
}

func isRemoval(object history.Difference) bool { return object.Op == history.Removed }
