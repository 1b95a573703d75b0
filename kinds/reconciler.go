package kinds

import (
	"slices"

	"github.com/decklog/decklog/events"
)

// Reconciler declares what decklog does by itself for a kind's objects, such as starting a build when its image
// changes. The controller only notices which objects may need a step. The step is a command like any other, decided
// against the state that it is appended to, so it happens once however many controllers ask.
type Reconciler struct {
	// Actor is the name that the log gives the steps.
	Actor string
	// Step writes what an object calls for next, going by current state alone, and nothing if that is nothing. It
	// is repeated until then. What cannot be done belongs in the object's status: a refusal reaches only the
	// operator's log. A step that waits for a time writes nothing, and calls [Transaction.WakeAt].
	Step func(tx Transaction, record *Record) error
	// Wakes lists, by resource, the kind's objects that may have a step to take now that another object has
	// changed. It is asked about that object both as it was and as it is. A change wakes its own object anyway.
	Wakes map[string]func(view View, changed *Record) []events.Key
}

// Reconciler returns that of a built-in resource, or nil.
func (r *Registry) Reconciler(resource string) *Reconciler {
	if versions := r.byResource[resource]; versions != nil {
		return versions[0].Reconciler
	}

	return nil
}

// Woken returns the objects that may have a step of reconciling to take now that one has changed from before to
// after. Either is nil if the object did not, or no longer does, exist.
func (r *Registry) Woken(view View, before, after *Record) (keys []events.Key) {
	if after != nil && r.Reconciler(after.Key.Resource) != nil {
		keys = append(keys, after.Key)
	}

	for _, changed := range []*Record{before, after} {
		if changed == nil {
			continue
		}

		for _, wakes := range r.wakers[changed.Key.Resource] {
			keys = append(keys, wakes(view, changed)...)
		}
	}

	return slices.Compact(keys)
}
