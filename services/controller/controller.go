// Package controller answers changes with commands: it collects garbage and expired tokens, tears down namespaces
// and definitions that have been deleted, removes the artifacts of deleted objects, and runs
// each kind's [kinds.Reconciler].
//
// It only notices which objects may need a step. The step itself is decided by a handler, against the state
// that it is appended to. So controllers keep nothing, any number may run, and one that restarts just looks at
// everything again, which also sets anew the timers of the objects that wait for a time.
package controller

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/telemetry"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/state"
)

// Config is what a controller works with.
type Config struct {
	Store     *state.Store
	Bus       *bus.Bus
	Artifacts *artifact.Store
}

const (
	// workers is how many commands may be in flight. They mostly wait, and share a handler's batches.
	workers = 16

	firstRetry = 100 * time.Millisecond
	lastRetry  = 5 * time.Second
)

// task is one line of work on one object: [events.Collect] or [events.Reconcile].
type task struct {
	action events.Action
	key    events.Key
}

type controller struct {
	Config

	queue workqueue.TypedRateLimitingInterface[task]
	// gone holds the uids of deleted objects whose artifacts have yet to be removed.
	gone workqueue.TypedInterface[string]

	mutex sync.Mutex
	// causes holds the latest event that put each task in the queue.
	causes map[task]events.Position
}

// Run works until ctx ends.
func Run(ctx context.Context, config Config) error {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[task](firstRetry, lastRetry)
	running := &controller{
		Config: config, queue: workqueue.NewTypedRateLimitingQueue(backoff), causes: map[task]events.Position{},
		gone: workqueue.NewTyped[string](),
	}

	var working sync.WaitGroup

	for range workers {
		working.Go(func() { running.work(ctx) })
	}

	working.Go(func() { running.removeArtifacts(ctx) })
	working.Go(func() { running.keepSweeping(ctx) })

	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := running.notice(ctx); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "the controller lost its place, and will look at every object again", "error", err)
		}
	}, time.Second)

	running.queue.ShutDown()
	running.gone.ShutDown()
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
	registry := c.Store.Registry()

	if expiry, expires := registry.Expiry(change.Record); expires && !change.Removed {
		// The queue's clock and the wall clock may drift apart a little, and an early step would do nothing.
		c.queue.AddAfter(task{events.Collect, change.Record.Key}, time.Until(expiry)+time.Second)
	}

	c.considerArtifacts(change)
	c.enqueue(events.Collect, engine.Affected(registry, view, change.Previous, change.Live()), change.Record.Position)
	c.enqueue(events.Reconcile, registry.Woken(view, change.Previous, change.Live()), change.Record.Position)
}

func (c *controller) enqueue(action events.Action, keys []events.Key, cause events.Position) {
	for _, key := range keys {
		c.keepCause(task{action, key}, cause)
		c.queue.Add(task{action, key})
	}
}

// keepCause remembers a cause, unless a later one has come.
func (c *controller) keepCause(job task, cause events.Position) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	c.causes[job] = max(c.causes[job], cause)
}

func (c *controller) takeCause(job task) events.Position {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	defer delete(c.causes, job)

	return c.causes[job]
}

func (c *controller) work(ctx context.Context) {
	for {
		job, shutDown := c.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}

		ctx, cause := new(telemetry.Errand).Follow(ctx), c.takeCause(job)

		if err := c.finish(ctx, job, cause); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "cannot take a step; will try again", "action", job.action, "object", job.key, "error", err)
			c.keepCause(job, cause)
			c.queue.AddRateLimited(job)
		} else {
			c.queue.Forget(job)
		}

		c.queue.Done(job)
	}
}

// finish sends steps for one object until it has none left to take.
func (c *controller) finish(ctx context.Context, job task, cause events.Position) error {
	step := events.Command{
		Action: job.action, Target: job.key, Cause: cause, Actor: events.Actor{Name: "system:garbage-collector"},
		Options: events.Options{FieldManager: "decklog-controller"},
	}

	if job.action == events.Reconcile {
		step.Actor.Name = c.Store.Registry().Reconciler(job.key.Resource).Actor
	}

	for snapshot := c.Store.Current(); ; {
		command := step.Issued(time.Now())

		// Most objects need nothing, and that is found out here, without a command.
		if rehearsal := engine.Decide(c.Store.Registry(), command, snapshot); len(rehearsal.Events) == 0 {
			if !rehearsal.Due.IsZero() {
				c.keepCause(job, cause)
				c.queue.AddAfter(job, time.Until(rehearsal.Due))
			}

			return cmp.Or(rehearsal.Fault, rehearsal.Outcome.Err())
		}

		outcome, err := c.Bus.Submit(ctx, command)
		if err != nil {
			return err
		}

		if err := outcome.Err(); err != nil {
			return err
		}

		if snapshot, err = c.Store.Latest(ctx); err != nil {
			return err
		}
	}
}
