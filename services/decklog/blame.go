package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

func blameCommand() *cobra.Command {
	var q inquiry
	command := &cobra.Command{
		Use:   "blame KIND/NAME",
		Short: "Show who last set each field of an object",
		Long: "Show each field of an object, with the authenticated user and the event that gave it its value.\n" +
			"A Secret's values are never shown.\n" + aboutMoments + findsServer,
		Example: "  decklog blame app/shop\n" +
			"  decklog blame deploy/web --field spec.template --at 2h",
		Args: arguments(1, 2, "KIND/NAME"),
		RunE: func(command *cobra.Command, args []string) error {
			server, out, err := q.begin(command, args)
			if err != nil {
				return err
			}
			// Columns can be lined up only once every field is known.
			var fields []history.Attribution
			err = inquire(command.Context(), server, changes.BlamePath+"?"+q.query.Encode(), out, layout[history.Attribution]{
				text:    func(_ *report, field history.Attribution) { fields = append(fields, field) },
				columns: slices.Concat([]string{"field", "value"}, history.StampColumns),
				rows:    attributionRows,
			})
			if err != nil {
				return err
			}
			printBlame(out, fields)
			return errors.Join(out.Flush(), out.unlessAny("No fields found."))
		},
	}
	q.addTo(command)
	q.addParameter(command, "at", "the object as it stood at this `moment`; now if unset")
	return command
}

func printBlame(out *report, fields []history.Attribution) {
	const columns = 3
	var (
		inks   = [columns]ink{yellowInk, faintInk, cyanInk}
		widths [columns]int
		rows   = make([][columns]string, len(fields))
	)
	for i, field := range fields {
		rows[i] = [columns]string{"-", "-", "(before your access)"}
		if by := field.SetBy; by != nil {
			rows[i] = [columns]string{by.Position.String(), by.Time.Format(time.RFC3339), printable(actorText(by.Actor))}
		} else if field.Erasure != 0 {
			rows[i][2] = "(" + field.Fate() + ")"
		}
		for column, text := range rows[i] {
			widths[column] = max(widths[column], utf8.RuneCountInString(text))
		}
	}
	for i, field := range fields {
		value := hiddenValue
		for column, text := range rows[i] {
			out.WriteString(out.paint(inks[column], fmt.Sprintf("%-*s  ", widths[column], text)))
		}
		if !field.Sealed {
			value = brief(field.Value)
		}
		out.line(printable(field.Path + ": " + value))
	}
}

func attributionRows(field history.Attribution) [][]string {
	stamp := make([]string, len(history.StampColumns))
	if field.SetBy != nil {
		stamp = field.SetBy.Cells()
	} else if field.Erasure != 0 {
		stamp[slices.Index(history.StampColumns, "type")] = field.Cell()
	}
	return [][]string{slices.Concat([]string{field.Path, history.ValueCell(field.Value)}, stamp)}
}
