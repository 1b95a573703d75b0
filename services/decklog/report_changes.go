package main

import (
	"strings"
	"unicode/utf8"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/history"
)

const (
	// briefRunes is how much of a value is shown where there is one line for it.
	briefRunes   = 80
	contextLines = 2
	hiddenValue  = "(value hidden)"
)

// object names an object in a form that the commands take back.
func (r *report) object(key events.Key, withNamespace bool) string {
	name := r.paint(boldInk, key.Resource+"/"+key.Name)
	if withNamespace && key.Namespace != "" {
		name += " -n " + printable(key.Namespace)
	}
	return name
}

func actorText(actor events.Actor) string { return history.Who(actor) }

func whole(value []byte) string { return string(value) }

func brief(value []byte) string {
	if utf8.RuneCount(value) <= briefRunes {
		return string(value)
	}
	return string([]rune(string(value))[:briefRunes]) + "…"
}

// lost says that changes are unknown, if a version is gone.
func (r *report) lost(loss history.Loss) {
	if loss.Erasure != 0 {
		r.line("    ", r.paint(faintInk, "changes unknown: "+loss.Fate()))
	}
}

// change prints one field, with its values in the given form.
func (r *report) change(change history.Change, form func([]byte) string) {
	const indent = "    "
	path := printable(change.Path)
	before, after := form(change.Before), form(change.After)
	if before == "" && after == "" {
		before, after = hiddenValue, hiddenValue
	}
	switch was, is := gjson.ParseBytes(change.Before).Str, gjson.ParseBytes(change.After).Str; {
	case change.Op == history.Added:
		r.line(indent, r.paint(greenInk, "+ "+change.Path+": "+after))
	case change.Op == history.Removed:
		r.line(indent, r.paint(redInk, "- "+change.Path+": "+before))
	case before == hiddenValue:
		r.line(indent, "~ ", path, ": ", hiddenValue)
	case strings.Contains(was, "\n") && strings.Contains(is, "\n"):
		r.line(indent, "~ ", path, ":")
		r.changedLines(indent+indent, was, is)
	default:
		if change.Op == history.Reordered {
			path += " (order)"
		}
		// Cutting two values short could leave them looking alike.
		r.line(indent, "~ ", path, ": ", r.paint(redInk, string(change.Before)), " → ", r.paint(greenInk, string(change.After)))
	}
}

// changedLines compares the two versions of a file that is kept in a field.
func (r *report) changedLines(indent, before, after string) {
	was, is := strings.Split(before, "\n"), strings.Split(after, "\n")
	for i, group := range difflib.NewMatcher(was, is).GetGroupedOpCodes(contextLines) {
		if i > 0 {
			r.line(indent, r.paint(faintInk, "…"))
		}
		for _, edit := range group {
			if edit.Tag == 'e' {
				r.lines(indent, faintInk, "  ", was[edit.I1:edit.I2])
				continue
			}
			r.lines(indent, redInk, "- ", was[edit.I1:edit.I2])
			r.lines(indent, greenInk, "+ ", is[edit.J1:edit.J2])
		}
	}
}

func (r *report) lines(indent string, colour ink, mark string, lines []string) {
	for _, text := range lines {
		r.line(indent, r.paint(colour, mark+text))
	}
}
