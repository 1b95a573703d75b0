package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/events/log"
)

var (
	// ErrInconsistent means that Postgres does not hold what the ledger has signed. Nothing more is signed.
	ErrInconsistent = errors.New("the ledger is at odds with the database")
	// ErrIncomplete is the [ErrInconsistent] of a tree that lacks rows, which [Ledger.Rebuild] puts back.
	ErrIncomplete = fmt.Errorf("%w: its tree lacks rows; run `decklog rebuild`", ErrInconsistent)
)

// Ledger is one process's access to the tree. It is safe for concurrent use, and any number of processes may
// advance the tree at once.
//
// The checkpoint in Postgres is the authority. The next is made only by adding to it, and is shown to nobody
// unless it has replaced that very one. So all checkpoints that leave a process lie on one line, for as long as
// Postgres is not put back to an earlier state. A process notices that too, if it has seen the later one.
type Ledger struct {
	record *log.Log
	// turn is held for a step, so that concurrent callers do not all do the same work. It guards seen.
	turn chan struct{}
	// seen is the latest tree of each origin that this process knows to have been signed.
	seen map[string]tlog.Tree
}

// New returns the ledger of a log.
func New(record *log.Log) *Ledger {
	return &Ledger{record: record, turn: make(chan struct{}, 1), seen: map[string]tlog.Tree{}}
}

// Head is the latest checkpoint as of some moment.
type Head struct {
	Checkpoint

	// Position is that of the last event which it covers.
	Position events.Position

	keys *keys
}

// PublicKey returns the key that checks the checkpoint.
func (h *Head) PublicKey() PublicKey { return h.keys.public }

const (
	selectHead = `select secret, checkpoint, position from ledger`

	// Leaves without a head have lost it. To start again over them would sign whatever the events now say.
	insertHead = `
		insert into ledger (secret, checkpoint, position) select $1, $2, 0 where not exists (select from ledger_leaves)
		on conflict do nothing`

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

// Head returns the checkpoint on record, which may be behind the log. The first call of all draws the keys.
func (l *Ledger) Head(ctx context.Context) (*Head, error) {
	head, err := l.readHead(ctx)
	if errors.Is(err, pgx.ErrNoRows) {
		if err = l.begin(ctx); err == nil {
			head, err = l.readHead(ctx)
		}
	}

	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("%w: its keys and its checkpoint have been removed", ErrInconsistent)
	}

	return head, err
}

func (l *Ledger) readHead(ctx context.Context) (*Head, error) {
	var (
		head           Head
		sealed, signed []byte
	)

	err := l.record.Pool().QueryRow(ctx, selectHead).Scan(&sealed, &signed, &head.Position)
	if err != nil {
		return nil, log.Failure("read the ledger's head", err)
	}

	if head.keys, err = openSecret(l.record.Key(), sealed); err != nil {
		return nil, err
	}

	if head.Checkpoint, err = head.keys.public.Open(signed); err != nil {
		return nil, fmt.Errorf("%w: the checkpoint on record: %w", ErrInconsistent, err)
	}

	// A step names the checkpoint that it replaces by these very bytes.
	head.Signed = string(signed)

	return &head, nil
}

func (l *Ledger) begin(ctx context.Context) error {
	var salting [32]byte

	_, _ = rand.Read(salting[:]) // documented never to fail

	return l.found(ctx, &Head{Checkpoint: Checkpoint{Tree: new(frontier).tree()}, keys: &keys{salting: salting}})
}

// found signs a head's tree under a new origin, which takes that head's place.
func (l *Ledger) found(ctx context.Context, from *Head) error {
	tx, err := l.record.Pool().BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return log.Failure("start the ledger", err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // it fails once the transaction has committed

	key, err := l.record.KeyFor(ctx, tx)
	if err != nil {
		return err
	}

	sealed, err := newSecret(key, from.keys.salting)
	if err != nil {
		return err
	}

	drawn, err := openSecret(key, sealed)
	if err != nil {
		return err
	}

	first, err := drawn.sign(from.Tree)
	if err != nil {
		return err
	}

	var batch pgx.Batch

	batch.Queue(log.CommitDurably)

	if from.Signed == "" {
		batch.Queue(insertHead, sealed, first.Signed)
	} else {
		batch.Queue(replaceHead, sealed, first.Signed, from.Signed)
	}

	if err = tx.SendBatch(ctx, &batch).Close(); err == nil {
		err = tx.Commit(ctx)
	}

	return log.Failure("start the ledger", err)
}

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
