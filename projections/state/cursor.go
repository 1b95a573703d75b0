package state

import (
	"context"
	"errors"
	"slices"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
)

// ErrRewound means that the log has been restored to an earlier state, so that positions read before no longer
// say what has been seen.
var ErrRewound = errors.New("the log has been restored to an earlier state")

// maxChangesPerRead bounds what a slow reader can keep alive.
const maxChangesPerRead = 1000

// Cursor reads every change in a scope once, in order, at its own pace. It reads from memory while it can, and
// otherwise from the log, so it holds nobody up and never misses anything. It is for one goroutine.
type Cursor struct {
	store *Store
	scope events.Scope
	foci  []focus
	era   int
	ready chan struct{}
	// position is guarded by the mutex of [recent], which moves it while the cursor is idle.
	position events.Position
}

// Watch returns a cursor over the changes after a position, which must not be later than the snapshot. No cursor
// crosses a recovery: its reader may have seen more of the history that was lost than its position says.
func (s *Store) Watch(snapshot *Snapshot, scope events.Scope, after events.Position) *Cursor {
	cursor := &Cursor{
		store: s, scope: scope, foci: []focus{{}}, era: snapshot.era, position: after, ready: make(chan struct{}, 1),
	}
	if after < snapshot.recovered {
		cursor.era = 0 // the first load begins era 1
	}

	cursor.signal()

	return cursor
}

// Ready delivers when [Cursor.Next] may have something. Call Next once for each delivery.
func (c *Cursor) Ready() <-chan struct{} { return c.ready }

func (c *Cursor) signal() {
	select {
	case c.ready <- struct{}{}:
	default:
	}
}

// Next returns the next changes, which may be none.
func (c *Cursor) Next(ctx context.Context) ([]Change, error) {
	changes, missing, err := c.fromMemory()
	if err != nil || missing == nil {
		return changes, err
	}

	if changes, err = c.store.changesInLog(ctx, *missing); err != nil {
		return nil, err
	}

	// The cursor is not idle, so nothing else touches its position.
	if c.position = missing.Through; len(changes) > 0 {
		c.position = changes[len(changes)-1].Record.Position
	}

	c.signal()

	return slices.DeleteFunc(changes, func(change Change) bool { return !c.concerns(change) }), nil
}

// fromMemory returns the next changes, or the span that must be read from the log first.
func (c *Cursor) fromMemory() (changes []Change, missing *log.Span, err error) {
	recent := &c.store.recent

	recent.mutex.Lock()
	defer recent.mutex.Unlock()

	if c.era != recent.era {
		return nil, nil, ErrRewound
	}

	if c.position < recent.floor {
		return nil, &log.Span{Scope: c.scope, After: c.position, Through: recent.floor}, nil
	}

	for _, change := range recent.after(c.position) {
		if len(changes) == maxChangesPerRead {
			c.signal()

			return changes, nil, nil
		}

		if c.position = change.Record.Position; c.concerns(change) {
			changes = append(changes, change)
		}
	}

	recent.idle.add(c)

	return changes, nil, nil
}

// Behind reports whether the next changes have to be read from the log.
func (c *Cursor) Behind() bool {
	recent := &c.store.recent

	recent.mutex.Lock()
	defer recent.mutex.Unlock()

	return c.position < recent.floor
}

// Position returns a position up to which Next has returned everything.
func (c *Cursor) Position() events.Position {
	recent := &c.store.recent

	recent.mutex.Lock()
	defer recent.mutex.Unlock()

	if recent.idle.has(c) {
		return recent.head
	}

	return c.position
}

// Err returns [ErrRewound] if what the cursor has delivered may no longer be in the log.
func (c *Cursor) Err() error {
	if c.era != c.store.Current().era {
		return ErrRewound
	}

	return nil
}

// Close releases the cursor.
func (c *Cursor) Close() {
	recent := &c.store.recent

	recent.mutex.Lock()
	defer recent.mutex.Unlock()

	recent.idle.remove(c)
}

// changesInLog returns the first changes of a span.
func (s *Store) changesInLog(ctx context.Context, span log.Span) ([]Change, error) {
	page, err := s.log.ForThePast().Page(ctx, span)
	if err != nil {
		return nil, err
	}

	var (
		records = make(map[events.Position]*kinds.Record, len(page))
		earlier []events.Position
	)

	for i := range page {
		if records[page[i].Position], err = s.registry.Record(&page[i]); err != nil {
			return nil, err
		}

		if previous := page[i].Previous; previous != 0 && records[previous] == nil {
			earlier = append(earlier, previous)
		}
	}

	if len(earlier) > 0 {
		found, err := readSome(ctx, s.log.ForThePast(), s.registry, earlier)
		if err != nil {
			return nil, err
		}

		for _, record := range found {
			records[record.Position] = record
		}
	}

	changes := make([]Change, 0, len(page))

	for i := range page {
		event := &page[i]
		if event.Previous != 0 && records[event.Previous] == nil {
			break // the earlier versions made up a page of their own
		}

		changes = append(changes, Change{
			Record: records[event.Position], Previous: records[event.Previous], Removed: !leavesObject(event), Time: event.Time,
		})
	}

	return changes, nil
}
