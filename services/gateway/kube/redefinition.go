package kube

import (
	"context"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// redefinition delivers the position at which the kind's definition is replaced or removed. The watch ends
// there, since its columns, selectors and version may no longer exist; the client starts another.
func (w *watcher) redefinition(ctx context.Context, definition *kinds.Record) (<-chan events.Position, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if definition == nil {
		return nil, cancel
	}

	redefined := make(chan events.Position, 1)

	go func() {
		snapshot := w.Store.Current()

		cursor := w.Store.Watch(snapshot, events.Scope{Resource: definition.Key.Resource}, snapshot.Position)
		defer cursor.Close()

		for current := snapshot.Get(definition.Key); declaresSame(current, definition); {
			select {
			case <-ctx.Done():
				return
			case <-cursor.Ready():
			}

			if _, err := cursor.Next(ctx); err != nil {
				break
			}

			current = w.Store.Current().Get(definition.Key)
		}

		redefined <- w.Store.Current().Position
	}()

	return redefined, cancel
}

// declaresSame goes by spec alone, so that watchers see the objects of a deleted definition go.
func declaresSame(current, original *kinds.Record) bool {
	return current != nil && current.UID == original.UID && current.Get("spec").Raw == original.Get("spec").Raw
}
