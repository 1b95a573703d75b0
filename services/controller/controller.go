// Package controller answers changes with commands: it collects garbage and expired tokens, and tears down
// namespaces and definitions that have been deleted.
//
// It only notices which objects may need a step. The step itself is decided by a handler, against the state
// that it is appended to. So controllers keep nothing, any number may run, and one that restarts just looks at
// everything again.
package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/state"
)

// Config is what a controller works with.
type Config struct {
	Store *state.Store
	Bus   *bus.Bus
}

const (
	// workers is how many commands may be in flight. They mostly wait, and share a handler's batches.
	workers = 16

	firstRetry = 100 * time.Millisecond
	lastRetry  = 5 * time.Second
)

type controller struct {
	Config

	queue workqueue.TypedRateLimitingInterface[events.Key]

	mutex sync.Mutex
	// causes holds the latest event that put each key in the queue.
	causes map[events.Key]events.Position
}

// Run works until ctx ends.
func Run(ctx context.Context, config Config) error {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[events.Key](firstRetry, lastRetry)
	running := &controller{
		Config: config, queue: workqueue.NewTypedRateLimitingQueue(backoff), causes: map[events.Key]events.Position{},
	}

	var working sync.WaitGroup

	for range workers {
		working.Go(func() { running.work(ctx) })
	}

	for ctx.Err() == nil {
		if err := running.notice(ctx); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "the controller lost its place, and will look at every object again", "error", err)

			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}

	running.queue.ShutDown()
	working.Wait()

	return nil
}

// notice queues what the current state calls for, and then what each change does.
func (c *controller) notice(ctx context.Context) error {
	snapshot := c.Store.Current()

	cursor := c.Store.Watch(snapshot, events.Scope{}, snapshot.Position)
	defer cursor.Close()

	for record := range snapshot.Scan(kinds.Query{}) {
		c.consider(snapshot, state.Change{Record: record})
	}

	for {
		select {
		case <-ctx.Done():
			return nil
		case <-cursor.Ready():
		}

		changes, err := cursor.Next(ctx)
		if err != nil {
			return err
		}

		for _, change := range changes {
			c.consider(c.Store.Current(), change)
		}
	}
}

func (c *controller) consider(view kinds.View, change state.Change) {
	cause, keys := change.Record.Position, engine.Affected(c.Store.Registry(), view, change.Previous, change.Live())

	if expiry, expires := c.Store.Registry().Expiry(change.Record); expires && !change.Removed {
		// The queue's clock and the wall clock may drift apart a little, and an early step would do nothing.
		c.queue.AddAfter(change.Record.Key, time.Until(expiry)+time.Second)
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()

	for _, key := range keys {
		c.causes[key] = cause
		c.queue.Add(key)
	}
}

// keepCause remembers a cause for a retry, unless a later one has come.
func (c *controller) keepCause(key events.Key, cause events.Position) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	c.causes[key] = max(c.causes[key], cause)
}

func (c *controller) takeCause(key events.Key) events.Position {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	defer delete(c.causes, key)

	return c.causes[key]
}

func (c *controller) work(ctx context.Context) {
	for {
		key, shutDown := c.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}

		cause := c.takeCause(key)

		if err := c.collect(ctx, key, cause); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "cannot collect; will try again", "object", key, "error", err)
			c.keepCause(key, cause)
			c.queue.AddRateLimited(key)
		} else {
			c.queue.Forget(key)
		}

		c.queue.Done(key)
	}
}

// collect sends steps for one object until it has none left to take.
func (c *controller) collect(ctx context.Context, key events.Key, cause events.Position) error {
	step := events.Command{
		Action: events.Collect, Target: key, Cause: cause, Actor: events.Actor{Name: "system:garbage-collector"},
	}

	for snapshot := c.Store.Current(); ; {
		command := step.Issued(time.Now())

		// Most objects need nothing, and that is found out here, without a command.
		if rehearsal := engine.Decide(c.Store.Registry(), command, snapshot); len(rehearsal.Events) == 0 {
			return rehearsal.Fault
		}

		outcome, err := c.Bus.Submit(ctx, command)
		if err != nil {
			return err
		}

		if outcome.Refusal != nil {
			return &apierrors.StatusError{ErrStatus: *outcome.Refusal}
		}

		if snapshot, err = c.Store.Latest(ctx); err != nil {
			return err
		}
	}
}
