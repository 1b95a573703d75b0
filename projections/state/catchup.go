package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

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

		// Memory keeps no change from before a gap closes, and a Lease holds one open for as long as the lag is.
		draft.changes, draft.forgotten = nil, draft.Position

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
