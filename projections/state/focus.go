package state

import (
	"slices"

	"github.com/decklog/decklog/kinds"
)

// maxFoci bounds the work of waking one cursor.
const maxFoci = 16

// focus is the part of a scope that has a name, or else a term. The zero value is all of it.
type focus struct {
	name string
	term kinds.Term
}

func (f focus) holds(record *kinds.Record) bool {
	return record != nil && (f.name == "" || f.name == record.Key.Name) &&
		(f.term == "" || slices.Contains(record.Terms, f.term))
}

// Narrow spares a new cursor the changes of objects that lack a name, or else all the terms of a clue, both before and
// after. It goes by the clue that the fewest objects fit. Thousands of watches with selectors then cost a write only
// those that it concerns.
func (c *Cursor) Narrow(name string, clues [][]kinds.Term) {
	clues = slices.DeleteFunc(slices.Clone(clues), func(clue []kinds.Term) bool { return len(clue) > maxFoci })
	if name != "" || len(clues) == 0 {
		c.foci = []focus{{name: name}}

		return
	}

	snapshot := c.store.Current()
	fitting := func(clue []kinds.Term) (count int) {
		for _, term := range clue {
			_, total := snapshot.Window(kinds.Query{Scope: c.scope, Term: term}, 0, 0)
			count += total
		}

		return count
	}

	c.foci = nil
	for _, term := range slices.MinFunc(clues, func(a, b []kinds.Term) int { return fitting(a) - fitting(b) }) {
		c.foci = append(c.foci, focus{term: term})
	}
}

func (c *Cursor) concerns(change Change) bool {
	return c.scope.Contains(change.Record.Key) &&
		slices.ContainsFunc(c.foci, func(f focus) bool { return f.holds(change.Record) || f.holds(change.Previous) })
}
