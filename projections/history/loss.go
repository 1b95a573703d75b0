package history

import "github.com/decklog/decklog/events"

// Loss says why a version that would tell something is gone. It is zero if none is.
type Loss struct {
	// Erasure is the event that erased the version or, if that has expired, the one that outdated it.
	Erasure events.Position `json:"erasure,omitzero"`
	Expired bool            `json:"expired,omitzero"`
}

// lossOf returns that of the later of two versions, or else that of the earlier, which may be nil.
func lossOf(earlier, later *events.Event) Loss {
	if later.ErasedBy == 0 && earlier != nil {
		later = earlier
	}

	return Loss{Erasure: later.ErasedBy, Expired: later.Expired}
}

// Fate says what has become of the version.
func (l Loss) Fate() string {
	if l.Expired {
		return "expired"
	}

	return "erased by event " + l.Erasure.String()
}

// Cell is the same in one word, for a table.
func (l Loss) Cell() string {
	if l.Expired {
		return "expired"
	}

	return ErasedCell
}
