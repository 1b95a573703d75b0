package ledger

import (
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/events/log"
)

const (
	rewriteHead = `update ledger set position = position where checkpoint = $1`

	// One statement, which does nothing unless the checkpoint is the one that the step began with.
	applyStep = `
		with advanced as (
			update ledger set checkpoint = $5, position = $6 where checkpoint = $4 returning 1
		), added as (
			insert into ledger_leaves select l.* from advanced, unnest($1::bigint[], $2::bigint[], $3::bytea[]) as l
			on conflict (leaf) do update set position = excluded.position, hashes = excluded.hashes
		)
		select exists (select from advanced)`
)

// Advance returns a head that covers every event up to a position, and adds to the tree if it has to.
func (l *Ledger) Advance(ctx context.Context, through events.Position) (*Head, error) {
	for {
		head, err := l.step(ctx, through)
		if err != nil || head.Position >= through {
			return head, err
		}
	}
}

// step adds a page of events, unless the tree reaches a position already.
func (l *Ledger) step(ctx context.Context, through events.Position) (*Head, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	head, err := l.confirmedHead(ctx)
	if err != nil {
		return nil, err
	}

	edge, err := l.resume(ctx, head)
	if err == nil {
		err = l.witness(ctx, head)
	}

	if err != nil || head.Position >= through {
		return head, err
	}

	page, err := l.record.Page(ctx, log.Span{After: head.Position, Through: math.MaxInt64})
	if err != nil {
		return nil, err
	} else if len(page) == 0 {
		return nil, fmt.Errorf("%w: the log has lost event %d", ErrInconsistent, through)
	}

	return l.extend(ctx, head, edge, page)
}

// confirmedHead returns a head that no failover can take back. One that is on record may be from a commit that
// never reached the standby, so unless this process knows it already, it is written again, which waits for that.
func (l *Ledger) confirmedHead(ctx context.Context) (*Head, error) {
	for {
		head, err := l.Head(ctx)
		if err != nil || l.seen[head.PublicKey().Origin()] == head.Tree {
			return head, err
		}

		var (
			batch     pgx.Batch
			confirmed bool
		)

		batch.Queue(rewriteHead, head.Signed).Exec(func(tag pgconn.CommandTag) error {
			confirmed = tag.RowsAffected() > 0

			return nil
		})

		if err := l.record.Persist(ctx, &batch); err != nil || confirmed {
			return head, log.Failure("confirm the ledger's head", err)
		}
	}
}

// resume returns the frontier of a head. Neither the stored hashes nor the head's position are taken on trust:
// with the event at that position as the last leaf, they must make up the signed root.
func (l *Ledger) resume(ctx context.Context, head *Head) (*frontier, error) {
	if head.N == 0 && head.Position == 0 {
		return &frontier{}, nil
	}

	last, err := l.record.Page(ctx, log.Span{After: head.Position - 1, Through: head.Position})
	if err != nil {
		return nil, err
	} else if len(last) == 0 {
		return nil, fmt.Errorf("%w: the log has lost event %d, the last of the %d that were signed",
			ErrInconsistent, head.Position, head.N)
	}

	edge := &frontier{size: max(head.N-1, 0)}
	if edge.peaks, err = l.hashes(ctx).ReadHashes(peakIndexes(edge.size)); err != nil {
		return nil, err
	}

	if edge.add(head.keys.hash(&last[0])); edge.tree() != head.Tree {
		return nil, fmt.Errorf("%w: event %d and the stored hashes before it do not make up the signed root",
			ErrInconsistent, head.Position)
	}

	return edge, nil
}

// witness checks that a head extends the last one that this process saw.
func (l *Ledger) witness(ctx context.Context, head *Head) error {
	origin := head.PublicKey().Origin()

	if seen := l.seen[origin]; seen.N > 0 && seen != head.Tree {
		proof, err := tlog.ProveTree(head.N, seen.N, l.hashes(ctx))
		if err != nil && seen.N <= head.N {
			return err
		}

		if err != nil || tlog.CheckTree(proof, head.N, head.Hash, seen.N, seen.Hash) != nil {
			return fmt.Errorf("%w: its checkpoint of %d events does not extend an earlier one of %d, "+
				"so the database was restored or rewritten", ErrInconsistent, head.N, seen.N)
		}
	}

	l.seen[origin] = head.Tree

	return nil
}

// extend returns the head after a page of events, or the same head if another process got there first.
func (l *Ledger) extend(ctx context.Context, head *Head, edge *frontier, page []events.Event) (*Head, error) {
	added := grow(edge, head.keys, page)

	signed, err := head.keys.sign(edge.tree())
	if err != nil {
		return nil, err
	}

	failpoint.Reach(failpoint.BeforeSigning)

	var (
		next  = &Head{Checkpoint: signed, Position: page[len(page)-1].Position, keys: head.keys}
		batch pgx.Batch
		won   bool
	)

	batch.Queue(applyStep, added.leaf, added.position, added.hashes, head.Signed, next.Signed, next.Position).
		QueryRow(func(row pgx.Row) error { return row.Scan(&won) })

	if err := l.record.Persist(ctx, &batch); err != nil || !won {
		return head, log.Failure("add to the ledger", err)
	}

	l.seen[next.PublicKey().Origin()] = next.Tree

	return next, nil
}
