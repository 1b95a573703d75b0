// Package lease keeps in Postgres which agent acts for each control namespace, and which builders live.
//
// Postgres's clock is the authority on when a lease ends. An agent counts a shorter time, from before it asked, so it has
// stopped by then. The deadline of each of its reports is that end, so none is admitted later.
package lease

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/decklog/decklog/events/log"
)

// Lease is one agent's right to act.
type Lease struct {
	// Namespace is the control namespace. A builder has a name of its own in its place.
	Namespace string
	// Holder is the agent, and Line the connection over which it can be reached.
	Holder, Line string
	Expires      time.Time
}

// Table is every lease. It is safe for concurrent use.
type Table struct {
	pool *pgxpool.Pool
	// turn keeps leases to one of the log's connections. Those of the past could keep a heartbeat waiting for too long.
	turn chan struct{}
}

// NewTable returns the leases in the log's database.
func NewTable(record *log.Log) *Table {
	return &Table{pool: record.Pool(), turn: make(chan struct{}, 1)}
}

// Claim takes or renews a lease for a term, and reports whether it could.
func (t *Table) Claim(ctx context.Context, wanted Lease, term time.Duration) (bool, error) {
	const claim = `
		insert into agent_leases as held values ($1, $2, $3, now() + $4::interval)
		on conflict (namespace) do update set (holder, line, expires) = ($2, $3, excluded.expires)
		where held.holder = $2 or held.expires < now()
		returning true`

	var granted bool

	err := t.inTurn(ctx, "claim a lease", func() error {
		return t.pool.QueryRow(ctx, claim, wanted.Namespace, wanted.Holder, wanted.Line, term).Scan(&granted)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}

	return granted, err
}

// Release ends a lease, if its holder still has it. It also clears away those that ended long ago: a builder's is never
// taken again.
func (t *Table) Release(ctx context.Context, held Lease) error {
	const release = `delete from agent_leases where namespace = $1 and holder = $2 or expires < now() - interval '1 hour'`

	return t.inTurn(ctx, "release a lease", func() error {
		_, err := t.pool.Exec(ctx, release, held.Namespace, held.Holder)

		return err
	})
}

// Current returns the leases that have not ended.
func (t *Table) Current(ctx context.Context) (leases []Lease, err error) {
	const current = `select namespace, holder, line, expires from agent_leases where expires >= now()`

	err = t.inTurn(ctx, "list the leases", func() (err error) {
		rows, _ := t.pool.Query(ctx, current) // rows has the error
		leases, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Lease])

		return err
	})

	return leases, err
}

func (t *Table) inTurn(ctx context.Context, doing string, query func() error) error {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()

		return log.Failure(doing, query())
	case <-ctx.Done():
		return log.Failure(doing, ctx.Err())
	}
}
