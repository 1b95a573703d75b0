package state

import (
	"sort"
	"sync"

	"github.com/decklog/decklog/events"
)

// Memory keeps this much of the past. The rest is read from the log.
const (
	maxRecentChanges = 1 << 15
	maxRecentBytes   = 16 << 20
)

// recent holds the latest changes, and wakes the cursors that they concern. The methods in this file need the
// mutex held.
type recent struct {
	mutex sync.Mutex
	// era counts reloads. Positions of different eras may belong to different histories.
	era int
	// changes are all those after floor, through head, in order.
	changes     []Change
	floor, head events.Position
	// bytes is the size of the bodies that nothing but changes keeps alive.
	bytes int
	idle  idlers
}

func (c Change) supersededBytes() (size int) {
	if c.Previous != nil {
		size = len(c.Previous.JSON)
	}

	if c.Removed {
		size += len(c.Record.JSON)
	}

	return size
}

// restart forgets all changes, and returns the new era.
func (r *recent) restart(head events.Position) int {
	r.forget(head)
	r.era++

	return r.era
}

// forget leaves cursors to read from the log whatever they lack up to a position.
func (r *recent) forget(head events.Position) {
	r.idle.wakeAll(r.head)
	r.changes, r.floor, r.head, r.bytes, r.idle = nil, head, head, 0, idlers{}
}

func (r *recent) add(changes []Change) {
	var erased events.Position

	for _, change := range changes {
		r.idle.wakeFor(change, r.head)
		r.changes, r.head = append(r.changes, change), change.Record.Position
		r.bytes += change.supersededBytes()
		erased = max(erased, r.lastErased(change))
	}

	for len(r.changes) > maxRecentChanges || r.bytes > maxRecentBytes || r.floor < erased {
		r.floor = r.changes[0].Record.Position
		r.bytes -= r.changes[0].supersededBytes()
		r.changes[0] = Change{}
		r.changes = r.changes[1:]
	}
}

// after returns the changes above a position.
func (r *recent) after(position events.Position) []Change {
	return r.changes[sort.Search(len(r.changes), func(i int) bool { return r.changes[i].Record.Position > position }):]
}
