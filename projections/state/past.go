package state

import (
	"context"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
)

// Past returns a view in which one scope is as it stood at a position no later than the snapshot. It undoes
// what has happened since, so its cost depends on that and not on the size of the scope.
func (s *Store) Past(ctx context.Context, snapshot *Snapshot, scope events.Scope, at events.Position) (kinds.View, error) {
	if at == snapshot.Position {
		return snapshot, nil
	}

	span := log.Span{Scope: scope, After: at, Through: snapshot.Position}

	superseded, inMemory := s.recent.superseded(snapshot.era, span)
	if !inMemory {
		var err error
		if superseded, err = s.supersededInLog(ctx, span); err != nil {
			return nil, err
		}
	}

	past := s.draft(snapshot)
	for key, record := range superseded {
		past.put(key, record)
	}

	return past.Snapshot, nil
}

// superseded returns what each key that a span changed held before it, nil for nothing.
func (r *recent) superseded(era int, span log.Span) (map[events.Key]*kinds.Record, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	if era != r.era || span.After < r.floor {
		return nil, false
	}

	held := map[events.Key]*kinds.Record{}

	for _, change := range r.after(span.After) {
		if change.Record.Position > span.Through {
			break
		}

		if _, seen := held[change.Record.Key]; !seen && span.Contains(change.Record.Key) {
			held[change.Record.Key] = change.Previous
		}
	}

	return held, true
}

func (s *Store) supersededInLog(ctx context.Context, span log.Span) (map[events.Key]*kinds.Record, error) {
	versions, err := s.log.Superseded(ctx, span)
	if err != nil {
		return nil, err
	}

	var (
		held      = make(map[events.Key]*kinds.Record, len(versions))
		positions []events.Position
	)

	for _, version := range versions {
		if held[version.Key] = nil; version.Position != 0 {
			positions = append(positions, version.Position)
		}
	}

	return held, readRecords(ctx, s.log, s.registry, positions, func(record *kinds.Record) { held[record.Key] = record })
}

// Version returns an object as one committed event left it.
func (s *Store) Version(ctx context.Context, version events.Version) (*kinds.Record, error) {
	snapshot := s.Current()

	if snapshot.Position < version.Position {
		var err error
		if snapshot, err = s.Latest(ctx); err != nil {
			return nil, err
		}
	}

	found := snapshot.Get(version.Key)
	if found != nil && found.Position == version.Position {
		return found, nil
	}

	if found = s.recent.at(version.Position); found != nil {
		return found, nil
	}

	only := []events.Position{version.Position}
	err := readRecords(ctx, s.log, s.registry, only, func(record *kinds.Record) { found = record })

	return found, err
}

func (r *recent) at(position events.Position) *kinds.Record {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	if from := r.after(position - 1); len(from) > 0 && from[0].Record.Position == position {
		return from[0].Record
	}

	return nil
}
