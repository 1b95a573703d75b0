package log

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// A commit that waits for a standby may hold its locks for long. Those abandoned behind it must not pile up.
	boundLockWaits = `select set_config('lock_timeout', '30s', true)`

	warningNote = "warning"
)

// Persist runs a batch as one transaction. If that changes a row and Persist returns nil, then it and everything
// committed before it will outlive a crash, however the server is tuned, and a synchronous standby has it.
func (l *Log) Persist(ctx context.Context, batch *pgx.Batch) error {
	var whole pgx.Batch

	whole.Queue(CommitDurably)
	whole.Queue(boundLockWaits)
	whole.QueuedQueries = append(whole.QueuedQueries, batch.QueuedQueries...)

	return l.pool.AcquireFunc(ctx, func(connection *pgxpool.Conn) error { return sendCommit(ctx, connection, &whole) })
}

// sendCommit sends a batch that ends in a commit. Postgres reports one that stopped waiting for its synchronous
// standby as a success with a warning, which here is an error.
func sendCommit(ctx context.Context, connection *pgxpool.Conn, batch *pgx.Batch) error {
	notes := connection.Conn().PgConn().CustomData()
	delete(notes, warningNote)

	err := connection.SendBatch(ctx, batch).Close()
	if warning, warned := notes[warningNote]; warned && err == nil {
		return fmt.Errorf("the commit drew a warning: %s", warning)
	}

	return err
}

func noteWarning(connection *pgconn.PgConn, notice *pgconn.Notice) {
	if strings.EqualFold(notice.SeverityUnlocalized, "warning") && notice.Code == "01000" {
		connection.CustomData()[warningNote] = notice.Message
	}
}
