package kinds

import (
	"iter"

	"github.com/decklog/decklog/events"
)

// View is every live object at one moment.
type View interface {
	// Get returns an object, or nil.
	Get(key events.Key) *Record
	// Scan yields what a query selects, ordered by resource, namespace and name.
	Scan(query Query) iter.Seq[*Record]
}

// Query selects the objects of a scope.
type Query struct {
	events.Scope

	// Term, if set, selects only the objects that have it, without looking at the others.
	Term Term
	// After, if set, skips the keys up to and including this one.
	After events.Key
}
