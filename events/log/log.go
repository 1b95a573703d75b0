// Package log keeps the record in Postgres: the events, and the outcomes of recent commands.
//
// Anyone may read. Writers take turns under one transaction-scoped lock ([Log.Begin]), and assign positions
// while they hold it, so a reader that has seen a position has seen everything before it.
package log

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/decklog/decklog/events/seal"
)

// ErrUnavailable wraps every failure that says nothing about the request: Postgres is down, restarting,
// out of resources or too slow.
var ErrUnavailable = errors.New("the database is unavailable")

const (
	connectTimeout = 2 * time.Second
	// poolSize covers the committer, the head look-up and the projector.
	poolSize     = 5
	pastPoolSize = 3
)

// Statements that set up the rest of a batch.
const (
	// CommitDurably is for what must outlive a crash, however the server is tuned. Stricter levels are kept.
	CommitDurably = `
		select set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`
	// PreferIndexes keeps a plan that was made while a table was small from scanning it once it is large.
	PreferIndexes = `select set_config('enable_seqscan', 'off', true)`
)

// Log is a connection to the record. It is safe for concurrent use.
type Log struct {
	pool, past *pgxpool.Pool
	key        *seal.Key

	refusesRewinds, recovering bool
}

// Open connects to a database that [Migrate] has prepared with the same key.
func Open(ctx context.Context, url string, key *seal.Key) (*Log, error) {
	pool, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}

	opened := &Log{pool: pool, key: key}

	if err = checkSchema(ctx, pool); err == nil {
		err = checkKey(ctx, pool, key)
	}

	if err == nil {
		config := pool.Config()
		config.MaxConns, config.MinConns = pastPoolSize, 0
		opened.past, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	}

	if err != nil {
		pool.Close()

		return nil, err
	}

	return opened, nil
}

// Connect returns a pool of connections to a database in any state.
func Connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}

	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = poolSize
	}

	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}

	config.ConnConfig.OnNotice = noteWarning
	config.BeforeConnect = rereadFiles(url)
	attach(config)

	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("connect to the database: %w", err)
	}

	return pool, nil
}

// ForThePast returns the same log on connections of its own. Readers of the past can be many and slow, and must
// queue among themselves rather than in front of a commit or a look-up of the head.
func (l *Log) ForThePast() *Log { return &Log{pool: l.past, past: l.past, key: l.key} }

// Pool lends the connections to projections, which keep their read models in the same database.
func (l *Log) Pool() *pgxpool.Pool { return l.pool }

// Key lends the sealing key to projections, for what they must not store in the clear.
func (l *Log) Key() *seal.Key { return l.key }

// Ping reports whether Postgres answers, with a database that is fit to use.
func (l *Log) Ping(ctx context.Context) error {
	_, err := l.Head(ctx, Mark{})

	return err
}

// Close waits for connections in use, and closes all.
func (l *Log) Close() {
	l.pool.Close()
	l.past.Close()
}

// Failure describes a database error, and marks it as [ErrUnavailable] unless Postgres objected to the request
// itself. It returns nil for nil.
func Failure(doing string, err error) error {
	if err == nil {
		return nil
	}

	if rejection, ok := errors.AsType[*pgconn.PgError](err); ok && !isPassing(rejection) {
		return fmt.Errorf("%s: %w", doing, err)
	}

	return fmt.Errorf("%w: %s: %w", ErrUnavailable, doing, explainTLS(err))
}

// isPassing goes by SQLSTATE class: connection, transaction state (a read-only standby), rollback, resources,
// locks, operator intervention and I/O.
func isPassing(rejection *pgconn.PgError) bool {
	switch rejection.Code[:2] {
	case "08", "25", "40", "53", "55", "57", "58":
		return true
	default:
		return false
	}
}
