package history

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
)

// Stamp is who wrote an event, when and why.
type Stamp struct {
	Position events.Position `json:"position"`
	Time     time.Time       `json:"time"`
	Type     events.Type     `json:"type"`
	Actor    events.Actor    `json:"actor"`
	Reason   string          `json:"reason,omitempty"`
}

func stampOf(event *events.Event) Stamp {
	return Stamp{event.Position, event.Time, event.Type, event.Actor, event.Reason}
}

// Entry is an event as a log shows it.
type Entry struct {
	Stamp
	events.Key
	// Loss is that of this version or the one before it, so that the changes are unknown.
	Loss

	UID     string          `json:"uid"`
	Command uuid.UUID       `json:"command"`
	Cause   events.Position `json:"cause,omitzero"`
	// Sealed means that the object holds secrets. Changes to those have no values.
	Sealed  bool     `json:"sealed,omitzero"`
	Changes []Change `json:"changes,omitempty"`
	Sync    *Sync    `json:"sync,omitzero"`
	// Causes is the chain of events that led to this one, nearest first, without their changes.
	Causes []Entry `json:"causes,omitempty"`
}

// Envelope returns an event's entry with nothing from its body.
func Envelope(event *events.Event) Entry {
	return Entry{
		Stamp: stampOf(event), Key: event.Key,
		UID: event.UID, Command: event.Command, Cause: event.Cause, Sealed: event.Sealed,
	}
}

// plainEvents say nothing beyond the fields that they changed.
var plainEvents = []events.Type{events.Replaced, events.Patched, events.Applied, events.Observed, argocd.Compared}

// Entry describes an event, given the object's event before it, and reports whether it is of interest. One that
// changed nothing but bookkeeping is: someone wrote, and only a plain report of status is routine. So is one
// whose type names an intent, such as a push or a rollout, and one whose changes are unknown.
func (f Filter) Entry(previous, event *events.Event) (Entry, bool) {
	entry := Envelope(event)
	if entry.Loss = lossOf(previous, event); entry.Erasure != 0 {
		return entry, true
	}

	before, after := f.VersionOf(previous), f.VersionOf(event)
	all := Compare(before, after)
	entry.Changes, entry.Sync = f.Apply(all), syncOf(event)

	plain := slices.Contains(plainEvents, event.Type)

	return entry, len(entry.Changes) > 0 || len(f.Fields) == 0 && (!plain || len(all) == 0 || before.Exists() != after.Exists())
}

// Difference is how one object differs between two moments.
type Difference struct {
	events.Key
	// Loss is that of either version, so that the changes are unknown.
	Loss

	Op      Op       `json:"op"`
	Sealed  bool     `json:"sealed,omitzero"`
	Changes []Change `json:"changes,omitempty"`
}

// Difference compares what two events of one key left behind, and reports whether that is of interest. The first
// is nil if there was no object.
func (f Filter) Difference(first, last *events.Event) (Difference, bool) {
	before, after := f.VersionOf(first), f.VersionOf(last)
	difference := Difference{Key: last.Key, Op: Changed, Sealed: last.Sealed, Loss: lossOf(first, last)}

	switch {
	case !before.Exists() && !after.Exists():
		return Difference{}, false
	case !before.Exists():
		difference.Op = Added
	case !after.Exists():
		difference.Op = Removed
	case first.UID != last.UID:
		difference.Op = Recreated
	}

	if difference.Erasure != 0 {
		return difference, true
	}

	difference.Changes = f.Apply(Compare(before, after))

	return difference, len(difference.Changes) > 0 || len(f.Fields) == 0 && difference.Op != Changed
}
