package events

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
)

// Recoveries is the resource of the objects that record recoveries. Creating one is what makes positions jump.
const Recoveries = "recoveries.decklog"

// Recovery is the spec of such an object. The positions between After and its own hold no event, but clients may
// have been given them by the history that was lost.
type Recovery struct {
	// After and AfterTime are those of the last event that the restored database had.
	After     Position  `json:"after"`
	AfterTime time.Time `json:"afterTime"`
	// FormerLedger is the public key of the ledger that ends here.
	FormerLedger    string `json:"formerLedger"`
	CredentialsKept bool   `json:"credentialsKept,omitzero"`
	// Position is that of the event that records the recovery.
	Position Position `json:"-"`
}

// RecoveryOf returns the recovery that an event records, or nil.
func RecoveryOf(event *Event) *Recovery {
	var object struct {
		Spec *Recovery `json:"spec"`
	}

	if event.Resource != Recoveries || json.Unmarshal(event.Body, &object) != nil || object.Spec == nil {
		return nil
	}

	object.Spec.Position = event.Position

	return object.Spec
}

// JumpTarget returns the position of a recovery that is made at a time: its microseconds since 1970. No log takes a
// million events a second, so that is beyond all that any lost history has used, even one that began with a recovery
// from the same backup. It is also below 2^53, which readers of JSON can hold exactly.
func JumpTarget(now time.Time) Position { return Position(now.UnixMicro()) }

// LostError is the answer to whoever names a position that a recovery has jumped over.
type LostError struct {
	Asked Position
	Recovery
}

func (e *LostError) Error() string {
	return fmt.Sprintf("position %d is lost: the log was recovered from a backup that ends at %d, and goes on at %d",
		e.Asked, e.After, e.Position)
}
