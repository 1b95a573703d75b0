package agents

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// feed keeps an agent's state the needed part of some snapshot. It goes from one snapshot straight to the newest, so a slow
// agent is sent less, and never makes the gateway read the log.
type feed struct {
	*line

	permit *pipeline.Permit
	// at is the snapshot that the agent has, and sent the versions that make it up. told is the last position that it knows.
	at   *state.Snapshot
	sent map[events.Key]events.Position
	told events.Position
}

// feed returns only with the reason for which the line must end.
func (l *line) feed(ctx context.Context, permit *pipeline.Permit, stopping <-chan struct{}) error {
	var (
		f          = &feed{line: l, permit: permit, sent: map[events.Key]events.Position{}}
		wake       = (<-chan struct{})(l.granted)
		queries    <-chan bus.Query
		heartbeats <-chan time.Time
	)

	for {
		var err error

		select {
		case <-wake:
			if f.at == nil {
				queries, heartbeats = l.relay.queries, time.Tick(link.Heartbeat)
				_, err = l.store.Latest(ctx) // the last holder's reports may have come by another gateway
			}

			if err == nil {
				err = f.advance(ctx)
			}
		case <-heartbeats:
			err = f.tell(ctx, link.Update{})
		case query := <-queries:
			err = f.ask(ctx, query)
		case <-permit.InDoubt():
			err = permit.Renew(ctx)
		case <-permit.Expired():
			err = errExpired
		case <-stopping:
			err = pipeline.ErrStopping
		case <-ctx.Done():
			err = ctx.Err()
		}

		if err != nil {
			return err
		}

		if f.at != nil {
			wake = f.at.Superseded()
		}
	}
}

func (f *feed) ask(ctx context.Context, query bus.Query) error {
	if len(query.Body) == 0 {
		return f.send(ctx, link.Down{Withdrawn: query.ID})
	}

	asked, err := link.Decode[inquiry](query.Body)
	if err != nil {
		return err
	}

	if _, err := f.store.Including(ctx, asked.Seen); err != nil {
		return err
	}

	if err := f.advance(ctx); err != nil {
		return err
	}

	return f.send(ctx, link.Down{Asked: &link.Asked{
		ID: query.ID, Patience: time.Until(query.Deadline), Question: asked.Question,
	}})
}

// advance brings the agent to the current snapshot.
func (f *feed) advance(ctx context.Context) error {
	snapshot := f.store.Current()

	// A revocation is known by the time any later state is, so nothing that follows one is sent.
	if err := f.permit.Renew(ctx); err != nil {
		return err
	}

	doubtful, err := f.doubtful(ctx, snapshot)
	if err != nil {
		return err
	}

	var update link.Update

	for key := range doubtful {
		switch record := snapshot.Get(key); {
		case record != nil && f.audience.needs(snapshot, record):
			if f.sent[key] != record.Position {
				update.Put, f.sent[key] = append(update.Put, record), record.Position
			}
		case f.sent[key] != 0:
			update.Removed = append(update.Removed, key)
			delete(f.sent, key)
		}
	}

	if f.at = snapshot; len(update.Put)+len(update.Removed) == 0 && f.told != 0 {
		return nil
	}

	return f.tell(ctx, update)
}

// tell sends the way to the feed's snapshot, in parts.
func (f *feed) tell(ctx context.Context, update link.Update) error {
	const removalsPerPart = 1000

	if f.told == f.at.Position {
		return nil
	}

	for len(update.Removed) > removalsPerPart {
		if err := f.send(ctx, link.Down{Update: &link.Update{Removed: update.Removed[:removalsPerPart]}}); err != nil {
			return err
		}

		update.Removed = update.Removed[removalsPerPart:]
	}

	slices.SortFunc(update.Put, func(a, b *kinds.Record) int { return cmp.Compare(a.Position, b.Position) })

	for i, size := 0, 0; i < len(update.Put); i++ {
		if size >= link.PartBytes {
			if err := cmp.Or(ctx.Err(), f.send(ctx, link.Down{Update: &link.Update{Put: update.Put[:i]}})); err != nil {
				return err
			}

			update.Put, i, size = update.Put[i:], 0, 0
		}

		size += len(update.Put[i].JSON)
	}

	update.Through, update.Recovered, f.told = f.at.Position, f.at.RecoveredAt(), f.at.Position

	return f.send(ctx, link.Down{Update: &update})
}

// doubtful returns the keys of which the agent may have to be told on the way to a snapshot.
func (f *feed) doubtful(ctx context.Context, snapshot *state.Snapshot) (sets.Set[events.Key], error) {
	if f.at == nil {
		return f.everything(snapshot), nil
	}

	cursor, keys := f.store.Watch(f.at, events.Scope{}, f.at.Position), sets.New[events.Key]()
	defer cursor.Close()

	for cursor.Err() == nil && cursor.Position() < snapshot.Position {
		if cursor.Behind() {
			return f.everything(snapshot), nil
		}

		changes, err := cursor.Next(ctx)
		if err != nil {
			return nil, err
		}

		for _, change := range changes {
			if f.audience.affected(snapshot, change.Record.Key, keys) {
				return f.everything(snapshot), cursor.Err()
			}
		}
	}

	return keys, cursor.Err()
}

func (f *feed) everything(snapshot *state.Snapshot) sets.Set[events.Key] {
	keys := sets.KeySet(f.sent)
	f.audience.candidates(snapshot, keys)

	return keys
}
