package events

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
)

// Erasures is the resource of the objects that record erasures. Creating one is what orders the erasure.
const Erasures = "erasures.decklog"

// Erasure is the spec of such an object. It covers every earlier event of a key, whatever the uid, but for the one
// that held the live object.
type Erasure struct {
	Key

	// Kept is the position of that event, or zero if there was no live object.
	Kept Position `json:"kept,omitzero"`
	// Position is that of the event that records the erasure.
	Position Position `json:"-"`
}

// ErasureOf returns the erasure that an event records, or nil.
func ErasureOf(event *Event) *Erasure {
	var object struct {
		Spec *Erasure `json:"spec"`
	}

	if event.Resource != Erasures || event.Type != Created || json.Unmarshal(event.Body, &object) != nil || object.Spec == nil {
		return nil
	}

	object.Spec.Position = event.Position

	return object.Spec
}

// Through returns the last position that the erasure can cover.
func (e *Erasure) Through() Position {
	if e.Kept != 0 {
		return min(e.Kept, e.Position) - 1
	}

	return e.Position - 1
}

// Covers reports whether the erasure destroys the body of an object's event.
func (e *Erasure) Covers(key Key, position Position) bool {
	return key == e.Key && position <= e.Through()
}

// ErasedError is the answer to whoever needs a body that is gone.
type ErasedError struct {
	Version

	UID string
	By  Position
	// Expired means that it went for its age.
	Expired bool
}

// AsErased returns the [ErasedError] in an error's chain, or nil.
func AsErased(err error) *ErasedError {
	erased, _ := errors.AsType[*ErasedError](err)

	return erased
}

// Error leaves out the key, since a read may look at more objects than its caller is shown.
func (e *ErasedError) Error() string {
	if e.Expired {
		return fmt.Sprintf("the version at position %d has expired: past Leases and Events are kept for an hour", e.Position)
	}

	return fmt.Sprintf("the version at position %d was erased by event %d", e.Position, e.By)
}

// Named is the message for a caller who may know of the object.
func (e *ErasedError) Named() string { return fmt.Sprintf("%s %q: %v", e.Key.Resource, e.Key.Name, e) }

// Intact returns an [ErasedError] if the event has lost its body. A nil event has lost nothing.
func (e *Event) Intact() error {
	if e == nil || e.ErasedBy == 0 {
		return nil
	}

	return &ErasedError{Version: Version{e.Key, e.Position}, UID: e.UID, By: e.ErasedBy, Expired: e.Expired}
}
