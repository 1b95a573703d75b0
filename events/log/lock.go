package log

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

// Turn is a transaction that holds the append lock. It must be ended with [Turn.End].
type Turn struct {
	// Head is the end of the log, which nobody else can move until the turn ends.
	Head Head
	// Now is Postgres's clock when the lock was granted.
	Now time.Time
	// Settled holds the outcomes that are already on record, of the commands given to [Log.Begin].
	Settled map[uuid.UUID]*events.Outcome

	log        *Log
	connection *pgxpool.Conn
	// key is the one that the database sealed with when the lock was granted.
	key *seal.Key
	// found lists the commands whose outcomes were on record.
	found [][16]byte
}

const (
	// G1 must not depend on a server that was tuned to acknowledge commits early. Stricter levels are kept.
	// Left to choose, Postgres plans the look-up of a few outcomes anew in each turn, which takes ten times as long as
	// running it. And a plan that was made while outcomes was empty must not go on scanning it once it is large.
	configureTurn = `
		select set_config('lock_timeout', '1s', true), set_config('enable_seqscan', 'off', true),
		       set_config('plan_cache_mode', 'force_generic_plan', true),
		       set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`

	// The lock's two keys spell "deck" and "log".
	takeLock = `select pg_advisory_xact_lock(1684366187, 7106407)`

	// A holder that Postgres is waiting for has stalled. One that waits for a disk or a standby has not, and
	// ending it could expose a commit that is not yet replicated.
	terminateStalledHolder = `
		select count(pg_terminate_backend(pid))
		from pg_locks join pg_stat_activity using (pid)
		where locktype = 'advisory' and classid = 1684366187 and objid = 7106407 and objsubid = 2 and granted
		  and database = datid and datname = current_database()
		  and wait_event_type = 'Client' and state_change < clock_timestamp() - interval '2.5 seconds'`

	selectStart = selectHead + selectFitness + `, clock_timestamp(), (select fingerprint from sealing_key where only_row)`

	selectOutcomes = `select command, outcome from outcomes where command = any($1)`

	lockNotAvailable = "55P03"
)

// Begin waits for the append lock, and then looks up the head and the outcomes of the given commands. If the
// holder of the lock has stalled, its connection is terminated.
func (l *Log) Begin(ctx context.Context, known Mark, commands []uuid.UUID) (*Turn, error) {
	for {
		connection, err := l.pool.Acquire(ctx)
		if err != nil {
			return nil, Failure("connect", err)
		}

		turn := &Turn{log: l, connection: connection}

		found, err := turn.begin(ctx, known, commands)
		if err == nil {
			if err := l.vet(ctx, known, turn.Head, found); err != nil {
				turn.End(ctx)

				return nil, err
			}

			return turn, nil
		}

		turn.End(ctx)

		if rejection, ok := errors.AsType[*pgconn.PgError](err); !ok || rejection.Code != lockNotAvailable {
			return nil, Failure("take the append lock", err)
		}

		var terminated int
		if err := l.pool.QueryRow(ctx, terminateStalledHolder).Scan(&terminated); err != nil {
			return nil, Failure("look for a stalled handler", err)
		}

		if terminated > 0 {
			slog.WarnContext(ctx, "terminated a handler that stalled while holding the append lock")
		}
	}
}

// begin takes one round trip. Under READ COMMITTED each statement after the lock sees all earlier turns.
func (t *Turn) begin(ctx context.Context, known Mark, commands []uuid.UUID) (fitness, error) {
	ids := make([][16]byte, len(commands))
	for i, id := range commands {
		ids[i] = id
	}

	var (
		batch       pgx.Batch
		found       fitness
		fingerprint string
	)

	batch.Queue(`begin isolation level read committed`)
	batch.Queue(configureTurn)
	batch.Queue(takeLock)
	batch.Queue(selectStart, known.Position, [16]byte(known.Command)).
		QueryRow(func(row pgx.Row) error {
			return row.Scan(&t.Head.Position, &t.Head.Rewound, &found.schema, &found.settled, &t.Now, &fingerprint)
		})
	batch.Queue(selectOutcomes, ids).Query(t.collectSettled)

	err := t.connection.SendBatch(ctx, &batch).Close()
	if err == nil {
		t.key, err = t.log.only(fingerprint)
	}

	return found, err
}

func (t *Turn) collectSettled(rows pgx.Rows) error {
	var (
		id     [16]byte
		sealed []byte
	)

	t.Settled = map[uuid.UUID]*events.Outcome{}

	_, err := pgx.ForEachRow(rows, []any{&id, &sealed}, func() (err error) {
		t.found = append(t.found, id)
		t.Settled[id], err = t.log.openOutcome(id, sealed)

		return err
	})

	return err
}

// End gives up the lock, and rolls back unless [Turn.Commit] succeeded.
func (t *Turn) End(ctx context.Context) {
	const idle = 'I'
	if t.connection.Conn().PgConn().TxStatus() != idle {
		// If this fails the pool discards the connection, which rolls back too.
		_, _ = t.connection.Exec(ctx, `rollback`)
	}

	t.connection.Release()
}
