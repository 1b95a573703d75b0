package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

func diffCommand() *cobra.Command {
	var q inquiry
	command := &cobra.Command{
		Use:   "diff [KIND[/NAME]] --from MOMENT [--to MOMENT]",
		Short: "Show how objects differ between two moments",
		Long: "Show how an object, a kind or a whole namespace differs between two moments, field by field.\n" +
			"A Secret's values are never shown.\n" + aboutMoments + findsServer,
		Example: "  decklog diff app/shop --from 2h\n" +
			"  decklog diff -n shop --from 2027-01-01 --to 2027-01-02",
		Args: arguments(0, 2, "at most a KIND and a NAME"),
		RunE: func(command *cobra.Command, args []string) error {
			if !q.query.Has("from") {
				return errors.New("diff needs --from: a position, an RFC 3339 time, a date or an age such as 2h")
			}
			server, out, err := q.begin(command, args)
			if err != nil {
				return err
			}
			err = inquire(command.Context(), server, changes.DiffPath+"?"+q.query.Encode(), out, layout[history.Difference]{
				text:    printDifference,
				columns: history.DifferenceColumns,
				rows:    history.Difference.Rows,
			})
			if err != nil {
				return err
			}
			return out.unlessAny("No differences found." + q.where())
		},
	}
	q.addTo(command)
	q.addAllNamespaces(command)
	q.addParameter(command, "from", "the earlier `moment`")
	q.addParameter(command, "to", "the later `moment`; now if unset")
	return command
}

func printDifference(out *report, object history.Difference) {
	out.line(out.object(object.Key, out.namespaces), "  ", out.paint(yellowInk, string(object.Op)))
	out.lost(object.Loss)
	for _, change := range object.Changes {
		out.change(change, whole)
	}
}
