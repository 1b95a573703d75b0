package ledger

import (
	"bytes"
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

const (
	leavesPerRead = 5000

	// Readers begin after position 0, and page by adding up sizes.
	selectStray = `select min(position) from events where position <= 0 or size < 0`

	replaceLeaves = `
		insert into ledger_leaves as old select * from unnest($1::bigint[], $2::bigint[], $3::bytea[])
		on conflict (leaf) do update set position = excluded.position, hashes = excluded.hashes
		where (old.position, old.hashes) <> (excluded.position, excluded.hashes)`
)

var errDamaged = fmt.Errorf("%w: its stored hashes are not those that it signed; run `decklog rebuild`", ErrInconsistent)

// Rebuild works the stored tree out from the events again, while it is in use. If they do not lead to the signed
// root it changes nothing, since the stored leaves are then what tells which events were altered.
func (l *Ledger) Rebuild(ctx context.Context, progress func(done, total events.Position)) error {
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}

	// Steps write only leaves beyond the head, so they do not wait for this.
	tx, err := l.record.Pool().Begin(ctx)
	if err != nil {
		return log.Failure("rebuild the ledger", err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // a failure closes the connection, which rolls back too

	var edge frontier

	for span := (log.Span{Through: head.Position}); ; progress(span.After, head.Position) {
		page, err := l.record.Page(ctx, span)
		if err != nil {
			return err
		} else if len(page) == 0 {
			break
		}

		rows := grow(&edge, head.keys, page)
		if _, err := tx.Exec(ctx, replaceLeaves, rows.leaf, rows.position, rows.hashes); err != nil {
			return log.Failure("rebuild the ledger", err)
		}

		span.After = page[len(page)-1].Position
	}

	if edge.tree() != head.Tree {
		return fmt.Errorf("%w: the events are not the %d that it signed; run `decklog verify`", ErrInconsistent, head.N)
	}

	return log.Failure("rebuild the ledger", tx.Commit(ctx))
}

// CheckTree reads every stored hash, and returns [ErrInconsistent] unless they make up the head's root.
func (l *Ledger) CheckTree(ctx context.Context, head *Head) error {
	var edge frontier

	for edge.size < head.N {
		rows, err := l.readLeaves(ctx, selectByLeaf, edge.size, min(edge.size+leavesPerRead, head.N))
		if err != nil {
			return err
		} else if len(rows) == 0 {
			return ErrIncomplete
		}

		for _, row := range rows {
			if row.Leaf != edge.size || len(row.Hashes) < tlog.HashSize {
				return ErrIncomplete
			}

			if !bytes.Equal(edge.add(tlog.Hash(row.Hashes)), row.Hashes) {
				return errDamaged
			}
		}
	}

	if edge.tree() != head.Tree {
		return errDamaged
	}

	return nil
}

// CheckRows returns [ErrInconsistent] for a row that no leaf speaks for, and that could make one reader of the log
// see other events than the next.
func (l *Ledger) CheckRows(ctx context.Context) error {
	var stray *events.Position
	if err := l.record.Pool().QueryRow(ctx, selectStray).Scan(&stray); err != nil || stray == nil {
		return log.Failure("look for stray events", err)
	}

	return fmt.Errorf("%w: event %d has a position or a size that decklog cannot have written", ErrInconsistent, *stray)
}
