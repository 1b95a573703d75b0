package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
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
