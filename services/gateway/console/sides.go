package console

import (
	"github.com/pmezard/go-difflib/difflib"

	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

const (
	contextLines = 4
	// summedUp is how many fields are listed above the lines, if those show them all anyway.
	summedUp = 10
)

// sides is two versions of an object, line beside line.
type sides struct {
	Fields        changeList
	Before, After side
	Hunks         []hunk
	// Cut means that only the beginnings of the two are compared.
	Cut bool
	// Whole leads to all the lines, if any that are alike are left out.
	Whole string
}

type side struct {
	changes.Side

	Href string
}

type hunk struct {
	// Skipped counts the lines before it that are alike and left out.
	Skipped int
	Rows    []pair
}

// pair has nil where one side has no line.
type pair struct {
	Before, After *history.Line
	Differs       bool
}

func (v *visit) sideBySide(comparison *changes.Comparison) sides {
	was, is := comparison.Before.Lines, comparison.After.Lines
	cut, listed := max(len(was), len(is)) > maxLines, summedUp

	if cut {
		listed = fullChanges
	}

	shown := sides{
		Fields: listChanges(comparison.Changes, comparison.Loss, listed, fullBytes), Cut: cut,
		Before: side{comparison.Before, v.link(eventPath(comparison.Before.Position))},
		After:  side{comparison.After, v.link(eventPath(comparison.After.Position))},
	}

	if comparison.Erasure != 0 {
		return shown
	}

	changed := map[string]bool{}
	for _, change := range comparison.Changes {
		changed[change.Path] = true
	}

	matcher := difflib.NewMatcher(texts(was, changed, "was"), texts(is, changed, "is"))

	was, _ = bounded(was, maxLines)
	is, _ = bounded(is, maxLines)

	groups := [][]difflib.OpCode{matcher.GetOpCodes()}
	if v.param("lines") != "all" {
		groups = matcher.GetGroupedOpCodes(contextLines)
	}

	passed := 0

	for _, group := range groups {
		if len(group) > 0 {
			shown.Hunks = append(shown.Hunks, hunk{group[0].I1 - passed, pairsOf(group, was, is)})
			passed = group[len(group)-1].I2
		}
	}

	if len(shown.Hunks) != 1 || shown.Hunks[0].Skipped > 0 || passed < len(was) {
		shown.Whole = v.relink("lines", "all")
	}

	return shown
}

// texts returns what lines are compared by. A secret that has changed reads the same on both sides, so it gets a mark.
func texts(lines []history.Line, changed map[string]bool, mark string) []string {
	compared := make([]string, min(len(lines), maxLines))

	for i := range compared {
		if compared[i] = lines[i].Lead + lines[i].Value; lines[i].Hidden && changed[lines[i].Path] {
			compared[i] += mark
		}
	}

	return compared
}

func pairsOf(edits []difflib.OpCode, was, is []history.Line) (rows []pair) {
	for _, edit := range edits {
		for i := range max(edit.I2-edit.I1, edit.J2-edit.J1) {
			row := pair{Differs: edit.Tag != 'e'}

			if edit.I1+i < edit.I2 {
				row.Before = &was[edit.I1+i]
			}

			if edit.J1+i < edit.J2 {
				row.After = &is[edit.J1+i]
			}

			rows = append(rows, row)
		}
	}

	return rows
}
