package state

import (
	"context"
	"iter"
	"slices"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// earlier is what a key held: nothing if position is zero, and otherwise record if that is at hand.
type earlier struct {
	key      events.Key
	position events.Position
	record   *kinds.Record
}

// bodies reads from the log, a few at a time, the versions that memory does not hold.
type bodies struct {
	read func(positions []events.Position) ([]*kinds.Record, error)
	err  error
}

func (s *Store) bodies(ctx context.Context) bodies {
	return bodies{read: func(positions []events.Position) ([]*kinds.Record, error) {
		return readSome(ctx, s.log.ForThePast(), s.registry, positions)
	}}
}

// Err returns the failure, if any, that left an answer of the view incomplete.
func (b *bodies) Err() error { return b.err }

// records yields what entries held, if the query selects it. It keeps no body that it has passed.
func (b *bodies) records(entries []earlier, query kinds.Query) iter.Seq[*kinds.Record] {
	wanted := func(entry earlier) bool { return entry.position != 0 && query.Contains(entry.key) }

	return func(yield func(*kinds.Record) bool) {
		var ahead []*kinds.Record

		for i, entry := range entries {
			if !wanted(entry) {
				continue
			}

			if entry.record == nil && len(ahead) == 0 {
				if ahead, b.err = b.read(unread(entries[i:], wanted)); b.err != nil {
					return
				}
			}

			if entry.record == nil {
				entry.record, ahead = ahead[0], ahead[1:]
			}

			if (query.Term == "" || slices.Contains(entry.record.Terms, query.Term)) && !yield(entry.record) {
				return
			}
		}
	}
}

func unread(entries []earlier, wanted func(earlier) bool) (positions []events.Position) {
	for _, entry := range entries {
		if entry.record == nil && wanted(entry) {
			if positions = append(positions, entry.position); len(positions) == recordsPerRead {
				break
			}
		}
	}

	return positions
}
