package state

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
)

// Store is a process's copy of the state. Readers take a [Snapshot] and need no lock.
//
// Postgres is the authority on where the log ends. Two things move the store towards that end: catching up on
// what others wrote, and this process's own handler, which hands over each batch as it commits. They take turns.
type Store struct {
	log      *log.Log
	registry *kinds.Registry

	current atomic.Pointer[Snapshot]
	// turn is held by whoever is making the next snapshot.
	turn    chan struct{}
	lookups lookups
	recent  recent
}

// Load reads the read model, and then the events that it does not yet reflect.
func Load(ctx context.Context, record *log.Log) (*Store, error) {
	store := &Store{log: record, registry: catalog.New(), turn: make(chan struct{}, 1)}

	if err := store.reload(ctx); err != nil {
		return nil, err
	}

	return store, nil
}

// Registry returns the kinds that the store's objects are of.
func (s *Store) Registry() *kinds.Registry { return s.registry }

// Current returns the newest snapshot at hand. It may lack writes that another process has acknowledged.
func (s *Store) Current() *Snapshot { return s.current.Load() }

// Advance catches up with head, which the caller holds still with the append lock, and has write extend it.
// If write returns nil its events must be committed, and the draft becomes the current snapshot.
func (s *Store) Advance(ctx context.Context, head log.Head, write func(*Draft) error) error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()

	if err := s.catchUp(ctx, head); err != nil {
		return err
	}

	draft := NewDraft(s.registry, s.Current())
	if draft.Position != head.Position {
		// Only a handler that has lost the lock can be overtaken.
		return fmt.Errorf("%w: the log has moved from %d to %d", log.ErrUnavailable, head.Position, draft.Position)
	}

	if err := write(draft); err != nil {
		return err
	}

	s.publish(draft)

	return nil
}

// publish exposes a draft and its changes as one step: a watch from any snapshot finds its place, and whoever
// hears of a change finds it in the current snapshot.
func (s *Store) publish(draft *Draft) {
	if len(draft.changes) == 0 {
		return
	}

	s.recent.mutex.Lock()
	defer s.recent.mutex.Unlock()

	if draft.forgotten != 0 {
		s.recent.forget(draft.forgotten)
	}

	if draft.recovered == s.Current().recovered {
		s.recent.add(draft.changes)
	} else {
		draft.era = s.recent.restart(draft.Position)
	}

	s.expose(draft.Snapshot)
}

func (s *Store) expose(snapshot *Snapshot) {
	before := s.current.Swap(snapshot)
	if before == nil {
		return
	}

	if close(before.superseded); before.revoked != snapshot.revoked {
		close(before.revoked)
	}
}
