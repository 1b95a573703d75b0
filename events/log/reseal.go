package log

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

// SealedColumn is a column whose values are sealed under the sealing key.
type SealedColumn struct {
	// Name is TABLE.COLUMN.
	Name string
	// Page selects the next few rows in order, after the one whose [Cell.Row] it is given.
	Page string
	// Start comes before every row.
	Start []any
	Scan  pgx.RowToFunc[Cell]
	// Replace sets the value to $1 if it still begins with $2. The rest of its arguments are the [Cell.Row].
	Replace string
}

// Cell is one value of a [SealedColumn].
type Cell struct {
	Row             []any
	Sealed, Context []byte
}

// Resealed counts the values of a column that have been looked at.
type Resealed struct {
	Column        string
	Seen, Changed int
	// Damaged values open under no key, so they need none.
	Damaged int
}

// SealedColumns are the log's own.
var SealedColumns = []SealedColumn{{
	Name: "data_keys.data_key",
	Page: `
		select position, resource, namespace, name, uid, data_key
		from data_keys k join events e using (position)
		where k.position > $1 and e.position > $1 order by position limit 500`,
	Start: []any{0},
	Scan: func(row pgx.CollectableRow) (cell Cell, err error) {
		var event events.Event

		err = row.Scan(&event.Position, &event.Resource, &event.Namespace, &event.Name, &event.UID, &cell.Sealed)
		cell.Row, cell.Context = []any{event.Position}, bodyContext(&event)

		return cell, err
	},
	Replace: `update data_keys set data_key = $1 where position = $3 and substr(data_key, 1, length($2::bytea)) = $2`,
}, {
	Name:  "outcomes.outcome",
	Page:  `select command, outcome from outcomes where command > $1 and outcome <> '' order by command limit 100`,
	Start: []any{[16]byte{}},
	Scan: func(row pgx.CollectableRow) (cell Cell, err error) {
		var command [16]byte

		err = row.Scan(&command, &cell.Sealed)
		cell.Row, cell.Context = []any{command}, outcomeContext(command)

		return cell, err
	},
	Replace: `update outcomes set outcome = $1 where command = $3 and substr(outcome, 1, length($2::bytea)) = $2`,
}}

const (
	// A page gives way to whoever holds one of its rows, long before Postgres would look for a deadlock and might end
	// a commit instead. And if this process stalls, its locks go.
	configureReseal = `
		select set_config('lock_timeout', '200ms', true), set_config('enable_seqscan', 'off', true),
		       set_config('idle_in_transaction_session_timeout', '10s', true)`

	forgetFormer = `update sealing_key set former = '{}' where switches = $1`
)

// Reseal seals every value of the columns under the current key, and then records that the database needs no other.
// So columns must be all that there are. It works a page at a time while others write, may run in any number of
// processes at once, and passes over what an earlier call has done.
func (l *Log) Reseal(ctx context.Context, columns []SealedColumn, progress func(Resealed)) ([]Resealed, error) {
	sealing, err := l.Sealing(ctx)
	if err == nil {
		err = sealing.Apply(l.key)
	}

	if err != nil {
		return nil, err
	}

	// A turn that began before the switch seals under the former key. Once this one has begun, that has ended.
	turn, err := l.Begin(ctx, Mark{}, nil)
	if err != nil {
		return nil, err
	}

	turn.End(ctx)

	totals := make([]Resealed, 0, len(columns))

	for _, column := range columns {
		pass := resealing{log: l, column: column, current: sealing.Current, after: column.Start}
		if err := pass.run(ctx, progress); err != nil {
			return nil, err
		}

		totals = append(totals, pass.done)
	}

	// This commit waits for the disk, and so for the pages before it.
	return totals, l.updateSealing(ctx, "finish resealing", forgetFormer, sealing.switches)
}

// resealing is a pass over one column.
type resealing struct {
	log     *Log
	column  SealedColumn
	current string
	after   []any
	done    Resealed
}

func (r *resealing) run(ctx context.Context, progress func(Resealed)) error {
	r.done.Column = r.column.Name

	for {
		more, err := r.page(ctx)
		if rejection, ok := errors.AsType[*pgconn.PgError](err); ok && rejection.Code == lockNotAvailable {
			continue
		}

		if err != nil || !more {
			return err
		}

		progress(r.done)
	}
}

// page moves on only if it has committed.
func (r *resealing) page(ctx context.Context) (more bool, err error) {
	doing := "reseal " + r.column.Name

	tx, err := r.log.pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return false, Failure(doing, err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // it fails once the transaction has committed

	if _, err := tx.Exec(ctx, configureReseal); err != nil {
		return false, Failure(doing, err)
	}

	key, err := r.log.KeyFor(ctx, tx)
	if err != nil {
		return false, err
	} else if key.Fingerprint() != r.current {
		return false, ErrSwitched
	}

	rows, _ := tx.Query(ctx, r.column.Page, r.after...) // rows has the error

	cells, err := pgx.CollectRows(rows, r.column.Scan)
	if err != nil || len(cells) == 0 {
		return false, Failure(doing, err)
	}

	batch, done := r.rewrite(ctx, key, cells)
	if err = tx.SendBatch(ctx, batch).Close(); err == nil {
		err = tx.Commit(ctx)
	}

	if err == nil {
		r.after, r.done = cells[len(cells)-1].Row, done
	}

	return true, Failure(doing, err)
}

// rewrite leaves alone a value that changes meanwhile, since whoever changes it seals under the current key.
func (r *resealing) rewrite(ctx context.Context, current *seal.Key, cells []Cell) (*pgx.Batch, Resealed) {
	batch, done := &pgx.Batch{}, r.done

	for _, cell := range cells {
		done.Seen++

		if _, err := current.Open(cell.Sealed, cell.Context); err == nil {
			continue
		}

		plaintext, err := r.log.key.Open(cell.Sealed, cell.Context)
		if err != nil {
			done.Damaged++

			slog.WarnContext(ctx, "a sealed value opens under no key", "column", r.column.Name, "row", cell.Row)

			continue
		}

		done.Changed++

		values := []any{current.Seal(plaintext, cell.Context), cell.Sealed[:seal.NonceSize]}
		batch.Queue(r.column.Replace, slices.Concat(values, cell.Row)...)
	}

	return batch, done
}
