package history

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/events"
)

// Attribution is a field, and the event that gave it its value.
type Attribution struct {
	// Loss, in place of SetBy, is that of the versions that would tell.
	Loss

	Path string `json:"path"`
	// Value is absent if it is a secret, which Sealed says.
	Value  jsontext.Value `json:"value,omitzero"`
	Sealed bool           `json:"sealed,omitzero"`
	// SetBy is absent if that event is not for the reader to see.
	SetBy *Stamp `json:"setBy,omitempty"`
}

// Blame attributes the fields of an object by going back through its events.
type Blame struct {
	// Fields are in the order of the object. Those that have been attributed so far have SetBy.
	Fields []Attribution

	filter Filter
	// event is the earliest that has been seen, and version what it left.
	event   *events.Event
	version Version
	// open indexes the fields that have been as they are since that event.
	open []int
}

// Blame begins with the event that left an object as it is to be shown.
func (f Filter) Blame(latest *events.Event) *Blame {
	blame := &Blame{filter: f, event: latest, version: f.VersionOf(latest)}

	for _, field := range blame.version.fields {
		if f.admits(field.steps) {
			secret := blame.version.hides(field.steps)
			blame.open = append(blame.open, len(blame.Fields))
			blame.Fields = append(blame.Fields, Attribution{Path: field.path, Value: shown(field.raw, secret), Sealed: secret})
		}
	}

	return blame
}

// Pending returns the event that the next [Blame.Step] may attribute fields to, or nil if none are left.
func (b *Blame) Pending() *events.Event {
	if len(b.open) == 0 {
		return nil
	}

	return b.event
}

// Step takes the event before the pending one, or nil if that created the object.
func (b *Blame) Step(previous *events.Event) {
	if previous != nil && previous.ErasedBy != 0 {
		for _, i := range b.open {
			b.Fields[i].Loss = lossOf(nil, previous)
		}

		b.open = nil

		return
	}

	before := b.filter.VersionOf(previous)
	stamp := stampOf(b.event)

	b.open = slices.DeleteFunc(b.open, func(i int) bool {
		field := &b.Fields[i]
		if before.values[field.Path] != b.version.values[field.Path] {
			field.SetBy = &stamp
		}

		return field.SetBy != nil
	})
	b.event, b.version = previous, before
}
