package state

import (
	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// idlers are the cursors that have read everything that concerns them, by what does.
//
// Waking one moves it up to the head, since nothing before that concerned it. That is why a quiet watch costs nothing
// while others are busy, and never falls out of memory.
type idlers map[events.Scope]map[focus]map[*Cursor]struct{}

func (i idlers) add(cursor *Cursor) {
	if i[cursor.scope] == nil {
		i[cursor.scope] = map[focus]map[*Cursor]struct{}{}
	}

	for _, focus := range cursor.foci {
		if i[cursor.scope][focus] == nil {
			i[cursor.scope][focus] = map[*Cursor]struct{}{}
		}

		i[cursor.scope][focus][cursor] = struct{}{}
	}
}

func (i idlers) has(cursor *Cursor) bool {
	_, idle := i[cursor.scope][cursor.foci[0]][cursor]

	return idle
}

func (i idlers) remove(cursor *Cursor) {
	for _, focus := range cursor.foci {
		if delete(i[cursor.scope][focus], cursor); len(i[cursor.scope][focus]) == 0 {
			delete(i[cursor.scope], focus)
		}
	}

	if len(i[cursor.scope]) == 0 {
		delete(i, cursor.scope)
	}
}

func (i idlers) wake(cursors map[*Cursor]struct{}, head events.Position) {
	for cursor := range cursors {
		cursor.position = head
		cursor.signal()
		i.remove(cursor)
	}
}

func (i idlers) wakeAll(head events.Position) {
	for _, ofScope := range i {
		for _, cursors := range ofScope {
			i.wake(cursors, head)
		}
	}
}

// wakeFor wakes those that the change after head concerns.
func (i idlers) wakeFor(change Change, head events.Position) {
	// Nobody knows which terms a gap had.
	if isGap(change.Record) || isGap(change.Previous) {
		i.wakeAll(head)

		return
	}

	key := change.Record.Key

	for _, scope := range [...]events.Scope{
		{}, {Resource: key.Resource}, {Namespace: key.Namespace}, {Resource: key.Resource, Namespace: key.Namespace},
	} {
		ofScope := i[scope]
		if ofScope == nil {
			continue
		}

		i.wake(ofScope[focus{}], head)
		i.wake(ofScope[focus{name: key.Name}], head)

		for _, record := range [...]*kinds.Record{change.Record, change.Previous} {
			if record == nil {
				continue
			}

			for _, term := range record.Terms {
				i.wake(ofScope[focus{term: term}], head)
			}
		}
	}
}
