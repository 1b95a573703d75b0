package state

import (
	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// Recovery returns the latest recovery from backup, or nil if there has been none.
func (s *Snapshot) Recovery() *events.Recovery {
	return s.findRecovery(func(recovery *events.Recovery) bool { return recovery.Position == s.recovered })
}

// RecoveredAt returns the position of that recovery, or zero.
func (s *Snapshot) RecoveredAt() events.Position { return s.recovered }

// Lost returns an [events.LostError] for a position that a recovery has jumped over.
func (s *Snapshot) Lost(position events.Position) error {
	if position >= s.recovered {
		return nil
	}

	over := s.findRecovery(func(recovery *events.Recovery) bool {
		return recovery.After < position && position < recovery.Position
	})
	if over == nil {
		return nil
	}

	return &events.LostError{Asked: position, Recovery: *over}
}

func (s *Snapshot) findRecovery(wanted func(*events.Recovery) bool) *events.Recovery {
	for record := range s.Scan(kinds.Query{Scope: events.Scope{Resource: events.Recoveries}}) {
		recovery := events.RecoveryOf(&events.Event{Key: record.Key, Position: record.Position, Body: record.JSON})
		if recovery != nil && wanted(recovery) {
			return recovery
		}
	}

	return nil
}
