package events

import (
	"slices"
	"time"
)

// Retention is how long a body of one of the [Fleeting] resources is kept once it is out of date.
const Retention = time.Hour

// Fleeting are the resources whose past bodies expire. Nothing is recorded when one does, since the signed envelopes
// show whether it was allowed to. So this list and [Retention] are part of the stored format, and are no setting: the
// guard on the events table and every verifier know them.
var Fleeting = []string{"events", "leases.coordination.k8s.io"}

// IsFleeting reports whether a resource is one of them.
func IsFleeting(resource string) bool { return slices.Contains(Fleeting, resource) }

// Outdates reports whether the event starts the [Retention] of a body: its object's previous one or, if it removes the
// object, its own too.
func (e *Event) Outdates(key Key, position Position) bool {
	return IsFleeting(e.Resource) && key == e.Key && (position == e.Previous || position == e.Position && e.Type == Deleted)
}
