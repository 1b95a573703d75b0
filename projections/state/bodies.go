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
	// overlooks is nil unless [bodies.Overlook] has been called.
	overlooks func(*events.ErasedError) bool
}

func (s *Store) bodies(ctx context.Context) bodies {
	return bodies{read: func(positions []events.Position) ([]*kinds.Record, error) {
		return readSome(ctx, s.log.ForThePast(), s.registry, positions)
	}}
}

// Err returns the failure, if any, that left an answer of the view incomplete.
func (b *bodies) Err() error { return b.err }

// Overlook has the view go on without each erased version for which a function returns true. Any other is a failure.
func (b *bodies) Overlook(erased func(*events.ErasedError) bool) { b.overlooks = erased }

func (b *bodies) isOverlooked(err error) bool {
	erased := events.AsErased(err)

	return erased != nil && b.overlooks != nil && b.overlooks(erased)
}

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
				var err error

				// Only the first of the versions that are read can be refused as erased, and that is this one.
				if ahead, err = b.read(unread(entries[i:], wanted)); b.isOverlooked(err) {
					continue
				} else if err != nil {
					b.err = err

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
