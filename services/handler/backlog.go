package handler

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/state"
)

const (
	// A batch is whatever is ready, up to these limits. Nothing waits for a batch to fill.
	maxBatchCommands = 512
	maxBatchBytes    = 8 << 20
	// maxTargetBytes is one object's share of a batch, so that a run of writes to a large one leaves room for others.
	maxTargetBytes = 1 << 20

	// Beyond these, commands are left on the bus.
	maxBacklogCommands = 4096
	maxBacklogBytes    = 64 << 20
)

// job is a delivery on its way to the log.
type job struct {
	*bus.Delivery

	// decision is nil if it was left to the committer.
	decision *engine.Decision
	// held is the memory that the job keeps, and written about what it will add to a batch.
	held, written int
}

// decide gives the job a decision that is true of a view.
func (j *job) decide(ctx context.Context, registry *kinds.Registry, view kinds.View) {
	if span := j.startSpan(ctx, "decide"); span != nil {
		defer span.End()
	}

	j.decision = engine.Decide(registry, j.Command, view)
}

// backlog holds the jobs between the deciders, who add to it, and the committer, who takes batches from it.
type backlog struct {
	store    *state.Store
	room     *semaphore.Weighted
	arrivals chan *job
	// waiting belongs to the committer.
	waiting []*job

	mutex sync.Mutex
	// queued counts the jobs for each named object.
	queued map[events.Key]int
}

func newBacklog(store *state.Store) *backlog {
	return &backlog{
		store: store, room: semaphore.NewWeighted(maxBacklogBytes),
		arrivals: make(chan *job, maxBatchCommands), queued: map[events.Key]int{},
	}
}

// add decides a command, unless it is late, or an earlier one for the same object is sure to make that decision stale.
func (b *backlog) add(ctx context.Context, delivery *bus.Delivery) {
	command, snapshot := delivery.Command, b.store.Current()
	added := &job{Delivery: delivery, held: len(command.Payload), written: len(command.Payload)}

	if b.count(command.Target, 1) <= 1 && time.Now().Before(command.Deadline) {
		added.decide(ctx, b.store.Registry(), snapshot)
		added.written = len(added.decision.Outcome.Preview)

		for i := range added.decision.Events {
			added.written += len(added.decision.Events[i].Body)
		}

		added.held += added.written
	} else if record := snapshot.Get(command.Target); record != nil {
		added.written = max(added.written, len(record.JSON))
	}

	_ = b.room.Acquire(context.WithoutCancel(ctx), int64(added.held)) // only a context can make it fail
	b.arrivals <- added
}

func (b *backlog) count(target events.Key, change int) int {
	if target.Name == "" {
		return 0
	}

	b.mutex.Lock()
	defer b.mutex.Unlock()

	if b.queued[target] += change; b.queued[target] == 0 {
		delete(b.queued, target)
	}

	return b.queued[target]
}

// take waits for a batch. It is empty once arrivals is closed and nothing is left.
func (b *backlog) take() (batch []*job) {
	if len(b.waiting) == 0 {
		if first, open := <-b.arrivals; open {
			b.waiting = append(b.waiting, first)
		}
	}

	for len(b.arrivals) > 0 && len(b.waiting) < maxBacklogCommands {
		b.waiting = append(b.waiting, <-b.arrivals)
	}

	var (
		left     []*job
		size     int
		byTarget = map[events.Key]int{}
	)

	for _, job := range b.waiting {
		target := job.Command.Target
		if len(batch) == maxBatchCommands || size >= maxBatchBytes || target.Name != "" && byTarget[target] >= maxTargetBytes {
			left = append(left, job)

			continue
		}

		batch, size = append(batch, job), size+job.written
		byTarget[target] += job.written
	}

	b.waiting = left

	return batch
}

// release makes room for others once a batch has been answered.
func (b *backlog) release(batch []*job) {
	for _, job := range batch {
		b.count(job.Command.Target, -1)
		b.room.Release(int64(job.held))
	}
}
