package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/decklog/decklog/events"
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

// reach returns a snapshot at or after head.
func (s *Store) reach(ctx context.Context, head log.Head) (*Snapshot, error) {
	for {
		snapshot := s.Current()
		if snapshot.Position >= head.Position && !head.Rewound {
			return snapshot, nil
		}

		select {
		case <-snapshot.superseded: // as a rule, by the handler that is just committing those events
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", log.ErrUnavailable, ctx.Err())
		case s.turn <- struct{}{}:
			err := s.catchUp(ctx, head)
			<-s.turn

			return s.Current(), err
		}
	}
}

// catchUp must be called with the turn.
func (s *Store) catchUp(ctx context.Context, head log.Head) error {
	if head.Rewound {
		// Whoever had the turn before may have reloaded already, and another reload would end watches for nothing.
		var err error
		if head, err = s.log.Head(ctx, s.Current().Mark); err != nil {
			return err
		}
	}

	if head.Rewound {
		slog.WarnContext(ctx, "the log no longer holds what this process had read; reloading", "head", head.Position)

		return s.reload(ctx)
	}

	for s.Current().Position < head.Position {
		draft := NewDraft(s.registry, s.Current())
		if err := s.foldCommands(ctx, draft, head.Position); err != nil {
			return err
		}

		if err := s.closeGaps(ctx, draft); err != nil {
			return err
		}

		s.publish(draft)
	}

	return nil
}

// closeGaps folds on until the draft has no gap. The erasure may be later than the head that it was folded towards.
func (s *Store) closeGaps(ctx context.Context, draft *Draft) error {
	for draft.gaps > 0 {
		head, err := s.log.Head(ctx, draft.Mark)
		if err != nil {
			return err
		}

		if head.Position <= draft.Position {
			return draft.unclosedGap()
		}

		if err := s.foldCommands(ctx, draft, head.Position); err != nil {
			return err
		}
	}

	return nil
}

// foldCommands folds the next page of the log, and then as much as it takes to end on a whole command.
func (s *Store) foldCommands(ctx context.Context, draft *Draft, head events.Position) error {
	for first := true; ; first = false {
		page, err := s.log.Page(ctx, log.Span{After: draft.Position, Through: head})
		if err != nil {
			return err
		}

		if len(page) == 0 {
			return errors.New("the log ends in the middle of a command, or before its head")
		}

		for i := range page {
			if err := draft.fold(&page[i]); err != nil {
				return err
			}

			if page[i].Last && (!first || i == len(page)-1) {
				return nil
			}
		}
	}
}

// reload replaces everything that the store knows, and ends the watches that relied on it.
func (s *Store) reload(ctx context.Context) error {
	snapshot, err := loadReadModel(ctx, s.log, s.registry)
	if err != nil {
		return err
	}

	head, err := s.log.Head(ctx, snapshot.Mark)
	if err != nil {
		return err
	}

	draft := NewDraft(s.registry, snapshot)

	for draft.Position < head.Position {
		if err := s.foldCommands(ctx, draft, head.Position); err != nil {
			return err
		}

		draft.changes = nil
	}

	if err := s.closeGaps(ctx, draft); err != nil {
		return err
	}

	s.recent.mutex.Lock()
	defer s.recent.mutex.Unlock()

	draft.era = s.recent.restart(draft.Position)
	s.expose(draft.Snapshot)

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
