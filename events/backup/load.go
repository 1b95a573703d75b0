package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
)

var (
	// ErrOccupied means that a database has a log already, which is never overwritten.
	ErrOccupied = errors.New("the database already holds a log, and a backup is loaded only into an empty one")
	// ErrLoaded means that the database holds what an earlier call has loaded from the same file.
	ErrLoaded = errors.New("the database was loaded from this backup")
)

const (
	selectHasTables = `select to_regclass('events') is not null, to_regclass('residence') is not null`
	selectHasEvents = `select exists (select from events)`
	selectSource    = `select backup from residence`

	// This commits ahead of the load, so that no service takes what an interrupted one leaves for a new installation.
	holdIfEmpty = `update residence set held_at = 0 where not exists (select from events)`

	lockEvents = `lock table events in exclusive mode`
	noteSource = `update residence set backup = $1, held_at = $2`

	selectIdentities = `select attname::text from pg_attribute where attrelid = $1::text::regclass and attidentity <> ''`
)

// Load fills an empty database from the file, all or nothing, under the schema that the file was made with. Services
// refuse the result until [log.Log.EndQuarantine].
func (f *File) Load(ctx context.Context, url string, key *seal.Key) error {
	pool, err := log.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()

	if err := f.requireEmpty(ctx, pool); err != nil {
		return err
	}

	if err := log.MigrateTo(ctx, pool, f.Schema); err != nil {
		return err
	}

	if _, err := pool.Exec(ctx, holdIfEmpty); err != nil {
		return log.Failure("hold the database", err)
	}

	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return f.fill(ctx, tx, key) })
}

// querier is a pool or a transaction.
type querier interface {
	QueryRow(ctx context.Context, sql string, arguments ...any) pgx.Row
}

func (f *File) requireEmpty(ctx context.Context, database querier) error {
	var (
		hasEvents, hasResidence bool
		source                  string
	)

	err := database.QueryRow(ctx, selectHasTables).Scan(&hasEvents, &hasResidence)
	if err == nil && hasEvents {
		err = database.QueryRow(ctx, selectHasEvents).Scan(&hasEvents)
	}

	if err == nil && hasResidence {
		err = database.QueryRow(ctx, selectSource).Scan(&source)
	}

	switch {
	case err != nil || !hasEvents:
		return log.Failure("look into the database", err)
	case source == f.ID:
		return ErrLoaded
	default:
		return ErrOccupied
	}
}

func (f *File) fill(ctx context.Context, tx pgx.Tx, key *seal.Key) error {
	if _, err := tx.Exec(ctx, takeAsLongAsNeeded+`;`+log.CommitDurably+`;`+lockEvents); err != nil {
		return log.Failure("lock the log", err)
	}

	if err := f.requireEmpty(ctx, tx); err != nil {
		return err
	}

	for _, table := range f.Tables {
		if err := f.loadTable(ctx, tx, key, table); err != nil {
			return fmt.Errorf("load %s: %w", table.Name, err)
		}
	}

	_, err := tx.Exec(ctx, noteSource, f.ID, f.Position)

	return log.Failure("finish the load", err)
}

func (f *File) loadTable(ctx context.Context, tx pgx.Tx, key *seal.Key, table Table) error {
	// Beside an empty log, these are only what `decklog init` or a projector has set up.
	if table.Name != "events" {
		if _, err := tx.Exec(ctx, `delete from `+table.identifier()); err != nil {
			return err
		}
	}

	rows, feed := io.Pipe()
	fed := make(chan error, 1)

	go func() {
		err := f.copyTable(feed, key)
		feed.CloseWithError(err)

		fed <- err
	}()

	_, err := tx.Conn().PgConn().CopyFrom(ctx, rows, `copy `+table.withColumns()+` from stdin (format binary)`)
	rows.CloseWithError(err)

	if err := cmp.Or(<-fed, err); err != nil {
		return err
	}

	if _, err := tx.Exec(ctx, `analyze `+table.identifier()); err != nil {
		return err
	}

	return resumeIdentities(ctx, tx, table)
}

// resumeIdentities has the table's counters go on after the rows that it now has.
func resumeIdentities(ctx context.Context, tx pgx.Tx, table Table) error {
	rows, _ := tx.Query(ctx, selectIdentities, table.identifier())

	columns, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}

	for _, column := range columns {
		resume := `select setval(pg_get_serial_sequence($1, $2), max(` + pgx.Identifier{column}.Sanitize() + `)) from `
		if _, err := tx.Exec(ctx, resume+table.identifier(), table.identifier(), column); err != nil {
			return err
		}
	}

	return nil
}
