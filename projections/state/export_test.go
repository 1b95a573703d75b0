package state

import "context"

// ChangesHeldToCatchUp returns how many the next draft of a store that lags would hold.
func (s *Store) ChangesHeldToCatchUp(ctx context.Context) (int, error) {
	draft := NewDraft(s.registry, s.Current())

	head, err := s.log.Head(ctx, draft.Mark)
	if err == nil {
		err = s.foldCommands(ctx, draft, head.Position)
	}

	if err == nil {
		err = s.closeGaps(ctx, draft)
	}

	return len(draft.changes), err
}
