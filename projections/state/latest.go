package state

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

const (
	// pollInterval bounds how stale watches can get while NATS is down.
	pollInterval = time.Second
	// patience is how long a caller waits for the store to reach the head before it is told to try later.
	patience = 5 * time.Second
	// catchUpTimeout ends a look-up whose connection has silently died. It must allow for a whole reload.
	catchUpTimeout = 5 * time.Minute
)

// lookups lets concurrent requests share one look-up of the head. [Store.Latest] only ever joins a round that has
// not begun, so its answer covers every write that was acknowledged before it asked.
type lookups struct {
	mutex       sync.Mutex
	begun, next *round
	running     bool
}

type round struct {
	done     chan struct{}
	overdue  *time.Timer
	gaveUp   chan struct{}
	snapshot *Snapshot
	err      error
}

// Latest returns a snapshot that holds every write acknowledged, by any process, before the call.
func (s *Store) Latest(ctx context.Context) (*Snapshot, error) { return s.join(ctx).await(ctx) }

// Including returns a snapshot that holds a committed position.
func (s *Store) Including(ctx context.Context, position events.Position) (*Snapshot, error) {
	if snapshot := s.Current(); snapshot.Position >= position {
		return snapshot, nil
	}

	s.lookups.mutex.Lock()
	begun := s.lookups.begun
	s.lookups.mutex.Unlock()

	// A write's announcement and its outcome come together, and the round that the first has begun serves the second.
	if begun != nil {
		if snapshot, err := begun.await(ctx); err == nil && snapshot.Position >= position {
			return snapshot, nil
		}
	}

	return s.Latest(ctx)
}

func (r *round) await(ctx context.Context) (*Snapshot, error) {
	select {
	case <-r.done:
		return r.snapshot, r.err
	case <-r.gaveUp:
		return nil, fmt.Errorf("%w: this process is still catching up with the log", log.ErrUnavailable)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Store) join(ctx context.Context) *round {
	s.lookups.mutex.Lock()
	defer s.lookups.mutex.Unlock()

	if s.lookups.next == nil {
		// A stopped timer can linger, and must not keep the round's snapshot alive.
		gaveUp := make(chan struct{})
		overdue := time.AfterFunc(patience, func() { close(gaveUp) })
		s.lookups.next = &round{done: make(chan struct{}), gaveUp: gaveUp, overdue: overdue}
	}

	if !s.lookups.running {
		s.lookups.running = true

		// A round serves many requests, and must not end with the one that started it.
		go s.runRounds(context.WithoutCancel(ctx))
	}

	return s.lookups.next
}

func (s *Store) runRounds(ctx context.Context) {
	for {
		s.lookups.mutex.Lock()
		begun := s.lookups.next
		s.lookups.begun, s.lookups.next, s.lookups.running = begun, nil, begun != nil
		s.lookups.mutex.Unlock()

		if begun == nil {
			return
		}

		begun.snapshot, begun.err = s.lookUp(ctx)
		begun.overdue.Stop()
		close(begun.done)
	}
}

func (s *Store) lookUp(ctx context.Context) (*Snapshot, error) {
	head, err := s.log.Head(ctx, s.Current().Mark)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()

	return s.reach(ctx, head)
}

// Follow keeps the store close to the head until ctx ends, so that watches hear of changes that nobody here
// asked about. Heads are hints; it polls as well. After each look-up it lets events gather for a pause.
func (s *Store) Follow(ctx context.Context, heads <-chan events.Position, pause time.Duration) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()

	for failing := false; ; time.Sleep(pause) {
		var err error

		select {
		case <-ctx.Done():
			return
		case <-poll.C:
			_, err = s.Latest(ctx)
		case head := <-heads:
			if head <= s.Current().Position {
				continue
			}

			_, err = s.Including(ctx, head)
		}

		switch {
		case err != nil && !failing && ctx.Err() == nil:
			slog.ErrorContext(ctx, "cannot follow the log; will keep trying", "error", err)
		case err == nil && failing:
			slog.InfoContext(ctx, "following the log again")
		}

		failing = err != nil
	}
}
