package log

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/migrations"
)

// ErrSchema means that the database is older or newer than this program.
var ErrSchema = errors.New("the database does not have the schema of this version")

// Migrate brings the database to this version's schema, and ties it to key if it has none yet. It is safe to
// repeat, and to run from several processes at once.
func Migrate(ctx context.Context, url string, key *seal.Key) error {
	pool, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()

	database := stdlib.OpenDBFromPool(pool)
	defer database.Close()

	const secondsBetweenTries, tries = 1, 600

	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(secondsBetweenTries, tries))
	if err != nil {
		return fmt.Errorf("prepare the migration lock: %w", err)
	}

	provider, err := goose.NewProvider(goose.DialectPostgres, database, migrations.Files, goose.WithSessionLocker(locker))
	if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}

	if _, err := provider.Up(ctx); err != nil {
		return Failure("migrate", err)
	}

	if err := checkSchema(ctx, pool); err != nil {
		return err
	}

	const adoptKey = `insert into sealing_key (fingerprint) values ($1) on conflict do nothing`
	if _, err := pool.Exec(ctx, adoptKey, key.Fingerprint()); err != nil {
		return Failure("record the key's fingerprint", err)
	}

	return checkKey(ctx, pool, key)
}

// Initialised reports whether the database is already tied to a sealing key.
func Initialised(ctx context.Context, url string) (bool, error) {
	pool, err := connect(ctx, url)
	if err != nil {
		return false, err
	}
	defer pool.Close()

	fingerprint, err := readOptional[string](ctx, pool, "sealing_key", `select fingerprint from sealing_key`)

	return fingerprint != "", err
}

func checkSchema(ctx context.Context, pool *pgxpool.Pool) error {
	files, err := fs.Glob(migrations.Files, "*.sql")
	if err != nil {
		return fmt.Errorf("list the migrations: %w", err)
	}

	stored, err := readOptional[int](ctx, pool, goose.DefaultTablename,
		`select coalesce(max(version_id), 0) from goose_db_version`)

	switch {
	case err != nil:
		return err
	case stored < len(files):
		return fmt.Errorf("%w: it is at %d of %d; run `decklog init`", ErrSchema, stored, len(files))
	case stored > len(files):
		return fmt.Errorf("%w: it is at %d, and this decklog knows only %d; upgrade decklog", ErrSchema, stored, len(files))
	default:
		return nil
	}
}

// readOptional reads one value from a table that may be empty, or not exist yet.
func readOptional[T int | string](ctx context.Context, pool *pgxpool.Pool, table, query string) (T, error) {
	var (
		value  T
		exists bool
	)

	err := pool.QueryRow(ctx, `select to_regclass($1) is not null`, table).Scan(&exists)
	if err != nil || !exists {
		return value, Failure("open the database", err)
	}

	err = pool.QueryRow(ctx, query).Scan(&value)
	if errors.Is(err, pgx.ErrNoRows) {
		return value, nil
	}

	return value, Failure("read "+table, err)
}
