package backup

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events/log"
)

const (
	// A server's limits on time are meant for requests.
	takeAsLongAsNeeded = `
		select set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '0', true)`

	selectMoment = `
		select now(), (select max(version_id) from goose_db_version), coalesce((select max(position) from events), 0),
		       (select array_prepend(fingerprint, former) from sealing_key)`

	// A migration's table cannot be forgotten, since they are looked up. Those that refer to others come last. Two
	// describe the database itself and not what it holds, and unlogged ones the processes that are running.
	selectTables = `
		select relname::text, array(
			select attname::text from pg_attribute
			where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '' order by attnum)
		from pg_class c
		where relkind = 'r' and relpersistence = 'p' and relname not in ('goose_db_version', 'residence')
		  and relnamespace = (select relnamespace from pg_class where oid = 'events'::regclass)
		order by exists (select from pg_constraint where conrelid = c.oid and contype = 'f'), relname`
)

// Write backs up the database as it stood at one moment, which covers every write that was acknowledged before the
// call. No write waits for it. It completes a header that has its Version and its Files.
func Write(ctx context.Context, record *log.Log, out io.Writer, header *Header) error {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

	return pgx.BeginTxFunc(ctx, record.Pool(), options, func(tx pgx.Tx) error {
		header.ID = strings.ToLower(rand.Text())

		if err := describe(ctx, tx, header); err != nil {
			return log.Failure("describe the database", err)
		}

		if err := header.requireKeys(record.Key()); err != nil {
			return err
		}

		frames, err := newFrameWriter(out, record.Key().Only(header.Keys[0]), header)
		if err != nil {
			return err
		}

		for _, table := range header.Tables {
			if err := writeTable(ctx, tx, frames, table); err != nil {
				return fmt.Errorf("back up %s: %w", table.Name, err)
			}
		}

		return nil
	})
}

func describe(ctx context.Context, tx pgx.Tx, header *Header) error {
	var batch pgx.Batch

	batch.Queue(takeAsLongAsNeeded)
	batch.Queue(selectMoment).QueryRow(func(row pgx.Row) error {
		return row.Scan(&header.Time, &header.Schema, &header.Position, &header.Keys)
	})
	batch.Queue(selectTables).Query(func(rows pgx.Rows) (err error) {
		header.Tables, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Table])

		return err
	})

	return tx.SendBatch(ctx, &batch).Close()
}

func writeTable(ctx context.Context, tx pgx.Tx, frames *frameWriter, table Table) error {
	gathered := bufio.NewWriterSize(frames, frameBytes)

	_, err := tx.Conn().PgConn().CopyTo(ctx, gathered, `copy `+table.withColumns()+` to stdout (format binary)`)
	if err != nil {
		return err
	}

	if err := gathered.Flush(); err != nil {
		return err
	}

	return frames.frame(nil)
}

func (t Table) identifier() string { return pgx.Identifier{t.Name}.Sanitize() }

func (t Table) withColumns() string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = pgx.Identifier{column}.Sanitize()
	}

	return t.identifier() + " (" + strings.Join(columns, ", ") + ")"
}
