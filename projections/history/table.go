package history

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
)

// ErasedCell stands in a table for what an erasure has made unknown.
const ErasedCell = "erased"

var (
	keyColumns    = []string{"resource", "namespace", "name"}
	changeColumns = []string{"field", "op", "before", "after"}

	// StampColumns name [Stamp.Cells].
	StampColumns = []string{"position", "time", "type", "user", "impersonator", "reason"}
	// EntryColumns name the cells of [Entry.Rows].
	EntryColumns = slices.Concat(StampColumns, keyColumns, []string{"uid", "command", "cause"}, changeColumns)
	// DifferenceColumns name the cells of [Difference.Rows].
	DifferenceColumns = slices.Concat(keyColumns, []string{"object"}, changeColumns)
)

// Who names an actor, with whoever really held the token.
func Who(actor events.Actor) string {
	if actor.Impersonator == "" {
		return actor.Name
	}

	return actor.Impersonator + " as " + actor.Name
}

// Cells returns the stamp as part of a row.
func (s Stamp) Cells() []string {
	return []string{
		s.Position.String(), s.Time.Format(time.RFC3339Nano), string(s.Type), s.Actor.Name, s.Actor.Impersonator, s.Reason,
	}
}

// Rows returns a row for each field that the event changed.
func (e Entry) Rows() [][]string {
	cause := ""
	if e.Cause != 0 {
		cause = e.Cause.String()
	}

	return changeRows(append(e.Cells(), e.Resource, e.Namespace, e.Name, e.UID, e.Command.String(), cause),
		e.Changes, e.Loss)
}

// Rows returns a row for each field that differs.
func (d Difference) Rows() [][]string {
	return changeRows([]string{d.Resource, d.Namespace, d.Name, string(d.Op)}, d.Changes, d.Loss)
}

// changeRows gives each change a row that begins with the same cells. With no changes there is still one, which
// says if that is because a version is gone.
func changeRows(first []string, changes []Change, loss Loss) (rows [][]string) {
	if loss.Erasure != 0 {
		changes = []Change{{Op: Op(loss.Cell())}}
	} else if len(changes) == 0 {
		changes = []Change{{}}
	}

	for _, change := range changes {
		rows = append(rows, slices.Concat(first,
			[]string{change.Path, string(change.Op), ValueCell(change.Before), ValueCell(change.After)}))
	}

	return rows
}

// ValueCell gives a string as itself, and any other value as JSON.
func ValueCell(value []byte) string {
	if parsed := gjson.ParseBytes(value); parsed.Type == gjson.String {
		return parsed.Str
	}

	return string(value)
}

// WriteCSV writes rows in which no cell is a formula. It does not flush out.
func WriteCSV(out *bufio.Writer, rows ...[]string) error {
	var encoded bytes.Buffer

	table := csv.NewWriter(&encoded)

	for _, row := range rows {
		cells := make([]string, len(row))
		for i, text := range row {
			cells[i] = inertCell(text)
		}

		if err := table.Write(cells); err != nil {
			return err
		}
	}

	table.Flush()

	_, err := encoded.WriteTo(out)

	return err
}

// inertCell keeps a spreadsheet from running text as a formula.
func inertCell(text string) string {
	text = Printable(text)
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}

	return text
}

// Printable spells out whatever in users' text could command a terminal, turn a line round or fake another.
func Printable(text string) string {
	var safe strings.Builder

	for _, character := range text {
		if unicode.IsPrint(character) {
			safe.WriteRune(character)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(character), "'"))
		}
	}

	return safe.String()
}
