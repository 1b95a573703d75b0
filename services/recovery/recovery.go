// Package recovery makes a restored database fit to serve again, and keeps what that takes from outside it.
//
// A restored database has forgotten what happened after its backup, but clients have not. [Run] holds it against
// every service, and then takes these steps. Each looks at what is there, so a run that was interrupted can be repeated.
//
//  1. Record the recovery, at a position beyond any that was given out.
//  2. Start a new ledger, since the old one may have signed what is lost.
//  3. Revoke every token and password, since nothing says which were revoked.
//  4. Erase again what a [Witness] knows to have been erased.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/erasure"
	recoverykind "github.com/decklog/decklog/kinds/recovery"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/projections/state"
)

// Config is what a recovery works with.
type Config struct {
	Log *log.Log
	// Erased is what is known, from outside the database, to have been erased.
	Erased []Erased
	// KeepCredentials leaves tokens and passwords as the database has them.
	KeepCredentials bool
}

// Result is what a recovery has come to.
type Result struct {
	events.Recovery

	State  *state.Snapshot
	Ledger ledger.PublicKey
	// ErasedAgain are the objects whose past versions this run has destroyed.
	ErasedAgain []events.Key
	// Exposed are those whose live version is one that had been erased. Only a person can say what should replace it.
	Exposed []events.Key
}

type run struct {
	Config

	store  *state.Store
	tree   *ledger.Ledger
	result Result
}

// Run recovers the database. Services go on refusing it until the caller releases the log.
func Run(ctx context.Context, config Config) (*Result, error) {
	if first, err := config.Log.Envelopes(ctx, 0, 1); err != nil {
		return nil, err
	} else if len(first) == 0 {
		return nil, errors.New("the database holds no event, so there is nothing to recover")
	}

	held, err := config.Log.Quarantine(ctx)
	if err != nil {
		return nil, err
	}

	r := &run{Config: config, tree: ledger.New(config.Log)}
	if r.store, err = state.Load(ctx, config.Log); err != nil {
		return nil, err
	}

	if latest := r.store.Current().Recovery(); latest == nil || latest.Position <= held {
		if err := r.jump(ctx); err != nil {
			return nil, fmt.Errorf("record the recovery: %w", err)
		}
	}

	r.result.Recovery = *r.store.Current().Recovery()

	for _, step := range []func(context.Context) error{r.succeed, r.revoke, r.erase} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}

	r.result.State = r.store.Current()

	return &r.result, nil
}

func (r *run) jump(ctx context.Context) error {
	signed, err := r.tree.Advance(ctx, 0)
	if err != nil {
		return err
	}

	last, err := r.Log.At(ctx, r.store.Current().Position)
	if err != nil {
		return err
	}

	payload, err := document.Encode(events.Recovery{
		After: last[0].Position, AfterTime: last[0].Time,
		FormerLedger: signed.PublicKey().String(), CredentialsKept: r.KeepCredentials,
	})
	if err != nil {
		return err
	}

	return r.commit(ctx, ownCommand(recoverykind.Record, payload), last[0].Time)
}

func (r *run) succeed(ctx context.Context) error {
	if err := r.tree.Succeed(ctx, r.result.FormerLedger); err != nil {
		return err
	}

	head, err := r.tree.Head(ctx)
	if err == nil {
		r.result.Ledger = head.PublicKey()
	}

	return err
}

func (r *run) revoke(ctx context.Context) error {
	// The record must stay true, and so an attempt that began by revoking is not talked out of it.
	if r.result.CredentialsKept = r.result.CredentialsKept && r.KeepCredentials; r.result.CredentialsKept {
		return nil
	}

	for before := events.Position(0); before != r.store.Current().Position; {
		before = r.store.Current().Position

		if err := r.commit(ctx, ownCommand(recoverykind.Revoke, nil), time.Time{}); err != nil {
			return fmt.Errorf("revoke the credentials: %w", err)
		}
	}

	return nil
}

func (r *run) erase(ctx context.Context) error {
	if err := r.tree.FinishErasures(ctx); err != nil {
		return err
	}

	for _, erased := range r.Erased {
		if err := r.eraseAgain(ctx, erased, r.store.Current().Get(erased.Key)); err != nil {
			return fmt.Errorf("erase %s %q again: %w", erased.Resource, erased.Name, err)
		}
	}

	return r.tree.FinishErasures(ctx)
}

func (r *run) eraseAgain(ctx context.Context, erased Erased, live *kinds.Record) error {
	if live != nil && live.Position <= erased.Through {
		r.result.Exposed, erased.Through = append(r.result.Exposed, erased.Key), live.Position-1
	}

	extent, err := r.Log.Extent(ctx, erased.Key, erased.Through)
	if err != nil || extent.Intact == 0 {
		return err
	}

	command, err := erasure.Command(erased.Key)
	if err != nil {
		return err
	}

	r.result.ErasedAgain = append(r.result.ErasedAgain, erased.Key)

	return r.commit(ctx, command, time.Time{})
}

func ownCommand(action events.Action, payload []byte) events.Command {
	return events.Command{Action: action, Target: events.Key{Resource: events.Recoveries}, Payload: payload}
}

// commit takes a handler's turn by itself. A handler would also take other commands, and give them positions from
// before the jump. Postgres's clock must not be behind notBefore.
func (r *run) commit(ctx context.Context, unsent events.Command, notBefore time.Time) error {
	turn, err := r.Log.Begin(ctx, r.store.Current().Mark, nil)
	if err != nil {
		return err
	}
	defer turn.End(ctx)

	if turn.Now.Before(notBefore) {
		return fmt.Errorf("the database's clock says %s, which is before the log's last event at %s; "+
			"set it right, since the new position is taken from it", turn.Now.UTC(), notBefore.UTC())
	}

	unsent.Actor, unsent.Reason = events.Actor{Name: "system:recovery"}, "the database was restored from a backup"
	unsent.Options.FieldManager = "decklog"
	command := unsent.Issued(turn.Now)

	return r.store.Advance(ctx, turn.Head, func(draft *state.Draft) error {
		decision := engine.Decide(r.store.Registry(), command, draft)
		if decision.Outcome.Refusal != nil {
			return errors.Join(decision.Outcome.Err(), decision.Fault)
		}

		if err := draft.Append(decision.Events, turn.Now); err != nil {
			return err
		}

		return turn.Commit(ctx, []log.Entry{{Deadline: command.Deadline, Outcome: &decision.Outcome, Events: decision.Events}})
	})
}
