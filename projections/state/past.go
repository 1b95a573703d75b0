package state

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
)

// Past is a view in which some scopes are as they stood at an earlier position: a snapshot, with what has
// happened since undone. Bodies that memory no longer holds are read from the log as they are needed, a few at a
// time, so check [Past.Err] after using it. It is for one goroutine.
type Past struct {
	bodies

	snapshot *Snapshot
	// undone lists, in key order, what each key that has changed since held then.
	undone []earlier
}

// Past returns disjoint scopes as they stood at a position no later than the snapshot. Its cost depends on how
// much has changed since, not on their size.
func (s *Store) Past(ctx context.Context, snapshot *Snapshot, at events.Position, scopes ...events.Scope) (*Past, error) {
	past := &Past{bodies: s.bodies(ctx), snapshot: snapshot}

	if at == snapshot.Position {
		return past, nil
	}

	for _, scope := range scopes {
		span := log.Span{Scope: scope, After: at, Through: snapshot.Position}

		undone, inMemory := s.recent.superseded(snapshot.era, span)
		past.undone = append(past.undone, undone...)

		if inMemory {
			continue
		}

		versions, err := s.log.ForThePast().Superseded(ctx, span)
		if err != nil {
			return nil, err
		}

		for _, version := range versions {
			past.undone = append(past.undone, earlier{key: version.Key, position: version.Position})
		}
	}

	slices.SortFunc(past.undone, func(a, b earlier) int { return events.CompareKeys(&a.key, &b.key) })

	return past, nil
}

func (p *Past) search(key events.Key) (int, bool) {
	return slices.BinarySearchFunc(p.undone, key, func(entry earlier, key events.Key) int {
		return events.CompareKeys(&entry.key, &key)
	})
}

// Get implements [kinds.View].
func (p *Past) Get(key events.Key) *kinds.Record {
	i, changed := p.search(key)
	if !changed {
		return p.snapshot.Get(key)
	}

	for record := range p.records(p.undone[i:i+1], kinds.Query{}) {
		return record
	}

	return nil
}

// Scan implements [kinds.View], by merging what has not changed with what has.
func (p *Past) Scan(query kinds.Query) iter.Seq[*kinds.Record] {
	if len(p.undone) == 0 {
		return p.snapshot.Scan(query)
	}

	return func(yield func(*kinds.Record) bool) {
		from, _ := p.search(firstKey(query))

		next, stop := iter.Pull(p.records(p.undone[from:], query))
		defer stop()

		former, more := next()

		for record := range p.snapshot.Scan(query) {
			if _, changed := p.search(record.Key); changed {
				continue
			}

			for ; more && events.CompareKeys(&former.Key, &record.Key) < 0; former, more = next() {
				if !yield(former) {
					return
				}
			}

			if p.err != nil || !yield(record) {
				return
			}
		}

		for ; more && yield(former); former, more = next() { //nolint:revive // the condition does the work
		}
	}
}

// superseded returns what each key that a span changed held before it, if memory goes back that far.
func (r *recent) superseded(era int, span log.Span) (undone []earlier, inMemory bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	if era != r.era || span.After < r.floor {
		return nil, false
	}

	seen := map[events.Key]bool{}

	for _, change := range r.after(span.After) {
		if change.Record.Position > span.Through {
			break
		}

		// Most changes of a busy object follow another in the span.
		if change.Previous != nil && change.Previous.Position > span.After {
			continue
		}

		if key := change.Record.Key; span.Contains(key) && !seen[key] {
			seen[key], undone = true, append(undone, earlier{key: key, record: change.Previous})

			if change.Previous != nil {
				undone[len(undone)-1].position = change.Previous.Position
			}
		}
	}

	return undone, true
}

// Remembers reports whether memory holds every change after a position.
func (s *Store) Remembers(position events.Position) bool {
	s.recent.mutex.Lock()
	defer s.recent.mutex.Unlock()

	return position >= s.recent.floor
}

// SupersededAt returns when the state at a position, which must not be the head, stopped being current.
func (s *Store) SupersededAt(ctx context.Context, position events.Position) (time.Time, error) {
	if next, known := s.recent.firstAfter(position); known {
		return next.Time, nil
	}

	return s.log.ForThePast().TimeAfter(ctx, position)
}

// Version returns an object as one committed event left it.
func (s *Store) Version(ctx context.Context, version events.Version) (*kinds.Record, error) {
	snapshot, err := s.Including(ctx, version.Position)
	if err != nil {
		return nil, err
	}

	if live := snapshot.Get(version.Key); live != nil && live.Position == version.Position {
		return live, nil
	}

	if change, known := s.recent.firstAfter(version.Position - 1); known && change.Record.Position == version.Position {
		return change.Record, nil
	}

	found, err := readSome(ctx, s.log, s.registry, []events.Position{version.Position})
	if err != nil {
		return nil, err
	}

	return found[0], nil
}

func (r *recent) firstAfter(position events.Position) (Change, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	if later := r.after(position); position >= r.floor && len(later) > 0 {
		return later[0], true
	}

	return Change{}, false
}
