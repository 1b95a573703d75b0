package handler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/state"
)

const (
	// maxDeciding ends a batch whose stale decisions are slow to make again. It is far below the time after
	// which other handlers take the holder of the lock to have stalled.
	maxDeciding = 250 * time.Millisecond
	// commitMargin is the least time that a command must have left. Postgres refuses a whole batch in which one
	// has run out by the time of the commit.
	commitMargin = 2 * maxDeciding
	// turnTimeout gives up on a connection that has silently died. Postgres goes on with a commit that it has.
	turnTimeout = time.Minute
)

var (
	errExpired = apierrors.NewTimeoutError(
		"the write was not admitted before its deadline; if this persists, compare the gateway's clock with the database's", 0)
	errUnknown = apierrors.NewServiceUnavailable(log.ErrUnavailable.Error() + ": " + bus.ErrUnknownOutcome.Error())
)

type committer struct{ Config }

func (c *committer) run(ctx context.Context, jobs *backlog) {
	for batch := jobs.take(); len(batch) > 0; batch = jobs.take() {
		c.settle(ctx, batch)
		jobs.release(batch)
	}
}

// settle answers every job of a batch.
func (c *committer) settle(ctx context.Context, batch []*job) {
	for retried := false; len(batch) > 0; {
		began := time.Now()
		answers, err := c.commit(ctx, batch)
		observeTurn(ctx, began, batch, answers, err)

		switch {
		case err == nil:
		case errors.Is(err, log.ErrRejected) && len(batch) > 1:
			// Only the guilty command must suffer.
			c.settle(ctx, batch[:len(batch)/2])
			c.settle(ctx, batch[len(batch)/2:])

			return
		case !retried:
			// If the commit did go through after all, the next turn finds its outcomes on record.
			if retried = true; errors.Is(err, log.ErrRejected) {
				batch[0].decision = engine.Refuse(batch[0].Command, apierrors.NewBadRequest(err.Error()))
			}

			continue
		default:
			slog.ErrorContext(ctx, "cannot commit", "commands", len(batch), "error", err)

			for _, job := range batch {
				answers = append(answers, bus.Answer{
					Delivery: job.Delivery, Outcome: &engine.Refuse(job.Command, errUnknown).Outcome,
				})
			}
		}

		c.Bus.Reply(answers)
		batch = batch[len(answers):]
	}
}

// commit takes one turn at the log. It answers the first jobs of the batch, as a rule all, and only once their
// outcomes are durable.
func (c *committer) commit(ctx context.Context, batch []*job) ([]bus.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()

	ids := make([]uuid.UUID, len(batch))
	for i, job := range batch {
		if ids[i] = job.Command.ID; job.Command.Receipt != nil {
			ids = append(ids, job.Command.Receipt.ID) //nolint:makezero // receipts follow the commands
		}
	}

	turn, err := c.Log.Begin(ctx, c.Store.Current().Mark, ids)
	if err != nil {
		return nil, err
	}
	defer turn.End(ctx)

	failpoint.Reach(failpoint.Locked)

	var answers []bus.Answer

	err = c.Store.Advance(ctx, turn.Head, func(draft *state.Draft) error {
		var entries []log.Entry

		for began := time.Now(); len(answers) < len(batch) && (len(answers) == 0 || time.Since(began) < maxDeciding); {
			job := batch[len(answers)]

			if turn.Settled[job.Command.ID] == nil {
				added, err := c.enter(ctx, job, draft, turn)
				if err != nil {
					return err
				}

				// A second copy of the command, or a repeat of its request, may be in this very batch.
				for _, entry := range added {
					entries, turn.Settled[entry.Outcome.Command] = append(entries, entry), entry.Outcome
				}
			}

			answers = append(answers, bus.Answer{Delivery: job.Delivery, Outcome: turn.Settled[job.Command.ID]})
		}

		failpoint.Reach(failpoint.BeforeCommit)

		return turn.Commit(ctx, entries)
	})
	if err != nil {
		return nil, err
	}

	failpoint.Reach(failpoint.AfterCommit)

	if head := c.Store.Current().Position; head > turn.Head.Position {
		c.Bus.Announce(head)
	}

	return answers, nil
}

// enter makes a job's decision true of the draft, and returns what the job leaves in the log.
func (c *committer) enter(ctx context.Context, job *job, draft *state.Draft, turn *log.Turn) ([]log.Entry, error) {
	switch late := turn.Now.Sub(job.Command.Deadline); {
	case late > log.OutcomeRetention:
		job.decision = engine.Refuse(job.Command, errUnknown)
	case late > -commitMargin:
		job.decision = engine.Refuse(job.Command, errExpired)
	case job.decision == nil || !job.decision.Holds(draft):
		job.decide(ctx, c.Store.Registry(), draft)
	}

	if receipt := job.Command.Receipt; receipt != nil && turn.Settled[receipt.ID] != nil {
		return []log.Entry{repeat(job, turn.Settled[receipt.ID], draft)}, nil
	}

	entry, err := admit(ctx, job, draft, turn.Now)
	if err != nil {
		return nil, err
	}

	return withReceipt(job, entry, turn.Now), nil
}

// admit folds a job's events into the draft.
func admit(ctx context.Context, job *job, draft *state.Draft, now time.Time) (log.Entry, error) {
	decision := job.decision
	if decision.Fault != nil {
		slog.ErrorContext(ctx, "a command failed", "command", job.Command.ID, "error", decision.Fault)
	}

	if err := draft.Append(decision.Events, now); err != nil {
		return log.Entry{}, err
	}

	// The decision itself stays as it is, in case this turn fails and the next gives other positions.
	outcome := decision.Outcome
	outcome.Objects, outcome.Through = slices.Clone(outcome.Objects), draft.Position

	for i, shown := range outcome.Objects {
		if shown.Position == 0 {
			outcome.Objects[i].Position = lastPosition(decision.Events, shown.Key)
		}
	}

	return log.Entry{Deadline: job.Command.Deadline, Outcome: &outcome, Events: decision.Events}, nil
}

func lastPosition(written []events.Event, key events.Key) (position events.Position) {
	for i := range written {
		if written[i].Key == key {
			position = written[i].Position
		}
	}

	return position
}
