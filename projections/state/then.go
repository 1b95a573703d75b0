package state

import (
	"context"
	"iter"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
)

// Then is every stored object as it stood at a position, looked up in the log as it is asked for. Where the cost
// of a [Past] grows with what has happened since, this one's grows with the names that a scope has ever had. Check
// [Then.Err] after using it. It is for one goroutine.
type Then struct {
	bodies

	ctx      context.Context //nolint:containedctx // kinds.View is pure, so its methods take none
	log      *log.Log
	snapshot *Snapshot
	at       events.Position
	// stop is nil unless [Then.Bound] has been called.
	stop func(last events.Key)
}

// At returns the state at a position no later than the snapshot.
func (s *Store) At(ctx context.Context, snapshot *Snapshot, at events.Position) *Then {
	return &Then{bodies: s.bodies(ctx), ctx: ctx, log: s.log.ForThePast(), snapshot: snapshot, at: at}
}

// Bound has a scan end after one page of names, however few of them had an object then. If more follow, stop is told
// the last that was passed.
func (t *Then) Bound(stop func(last events.Key)) { t.stop = stop }

// Get implements [kinds.View].
func (t *Then) Get(key events.Key) *kinds.Record {
	if live := t.snapshot.Get(key); t.at == t.snapshot.Position || live != nil && live.Position <= t.at {
		return live
	}

	if t.err != nil || !storable(key) {
		return nil
	}

	version := earlier{key: key}
	version.position, t.err = t.log.StandingOne(t.ctx, key, t.at)

	for record := range t.records([]earlier{version}, kinds.Query{}) {
		return record
	}

	return nil
}

// storable reports whether Postgres takes a key as text. No object has one that it does not.
func storable(key events.Key) bool {
	return events.IsText(key.Resource) && events.IsText(key.Namespace) && events.IsText(key.Name)
}

// Scan implements [kinds.View].
func (t *Then) Scan(query kinds.Query) iter.Seq[*kinds.Record] {
	if t.at == t.snapshot.Position {
		return t.snapshot.Scan(query)
	}

	return func(yield func(*kinds.Record) bool) {
		resources := []string{query.Resource}
		if query.Resource == "" && t.err == nil {
			resources, t.err = t.log.Resources(t.ctx)
		}

		for _, resource := range resources {
			after := events.Key{Resource: resource, Namespace: query.Namespace}
			if events.CompareKeys(&query.After, &after) > 0 {
				after = query.After
			}

			if after.Resource == resource && storable(after) && !t.scanResource(query, after, yield) {
				return
			}
		}
	}
}

func (t *Then) scanResource(query kinds.Query, after events.Key, yield func(*kinds.Record) bool) bool {
	for first := true; t.err == nil; first = false {
		var versions []events.Version
		if versions, t.err = t.log.Standing(t.ctx, query.Namespace, after, t.at); len(versions) == 0 {
			break
		}

		if !first && t.stop != nil {
			t.stop(after)

			return false
		}

		entries := make([]earlier, len(versions))

		for i, version := range versions {
			entries[i] = earlier{key: version.Key, position: version.Position}

			if live := t.snapshot.Get(version.Key); live != nil && live.Position == version.Position {
				entries[i].record = live
			}
		}

		for record := range t.records(entries, query) {
			if !yield(record) {
				return false
			}
		}

		after = versions[len(versions)-1].Key
	}

	return t.err == nil
}

// PositionAt returns where the log ended at a time, looking no further than the snapshot.
func (s *Store) PositionAt(ctx context.Context, snapshot *Snapshot, when time.Time) (events.Position, error) {
	if !when.Before(snapshot.time) {
		return snapshot.Position, nil
	}

	return s.log.ForThePast().PositionAt(ctx, when, snapshot.Position)
}

// LastWholeCommand returns the end of the last whole command at or before a position.
func (s *Store) LastWholeCommand(ctx context.Context, position events.Position) (events.Position, error) {
	return s.log.ForThePast().LastWholeCommand(ctx, position)
}
