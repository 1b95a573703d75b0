package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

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
	pool, err := Connect(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()

	if err := MigrateTo(ctx, pool, SchemaVersion()); err != nil {
		return err
	}

	const adoptKey = `insert into sealing_key (fingerprint) values ($1) on conflict do nothing`
	if _, err := pool.Exec(ctx, adoptKey, key.Fingerprint()); err != nil {
		return Failure("record the key's fingerprint", err)
	}

	return checkKey(ctx, pool, key)
}

// MigrateTo brings the database to the schema of this version or an earlier one, and fails if it is beyond that.
func MigrateTo(ctx context.Context, pool *pgxpool.Pool, version int) error {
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

	if _, err := provider.UpTo(ctx, int64(version)); err != nil {
		return Failure("migrate", err)
	}

	switch stored, err := storedSchema(ctx, pool); {
	case err != nil || stored == version:
		return err
	case stored > SchemaVersion():
		return compareSchema(stored)
	default:
		return fmt.Errorf("the database is at schema %d, which is beyond the %d that is wanted; use a new one", stored, version)
	}
}

// Initialised reports whether the database is already tied to a sealing key.
func Initialised(ctx context.Context, url string) (bool, error) {
	pool, err := Connect(ctx, url)
	if err != nil {
		return false, err
	}
	defer pool.Close()

	fingerprint, err := readOptional[string](ctx, pool, "sealing_key", `select fingerprint from sealing_key`)

	return fingerprint != "", err
}

// SchemaVersion returns the number of this version's last migration.
var SchemaVersion = sync.OnceValue(func() int {
	files, _ := fs.Glob(migrations.Files, "*.sql") // fails only for a malformed pattern

	return len(files)
})

func storedSchema(ctx context.Context, pool *pgxpool.Pool) (int, error) {
	return readOptional[int](ctx, pool, goose.DefaultTablename, `select coalesce(max(version_id), 0) from goose_db_version`)
}

func checkSchema(ctx context.Context, pool *pgxpool.Pool) error {
	stored, err := storedSchema(ctx, pool)

	return cmp.Or(err, compareSchema(stored))
}

func compareSchema(stored int) error {
	switch known := SchemaVersion(); {
	case stored < known:
		return fmt.Errorf("%w: it is at %d of %d; run `decklog init`", ErrSchema, stored, known)
	case stored > known:
		return fmt.Errorf("%w: it is at %d, and this decklog knows only %d; upgrade decklog", ErrSchema, stored, known)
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
