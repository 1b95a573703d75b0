package log

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// overdue is how long an answer may take before it is doubted that the server is still there.
	overdue = 2 * time.Second

	// This tells one server from another, and does not depend on a session's settings.
	selectServer = `select extract(epoch from pg_postmaster_start_time())`
)

var errNoCancel = errors.New("statements are not cancelled")

// switchboard keeps a process's connections safe across a failover, in two ways.
//
// A machine that has vanished closes no connection, and a timeout cannot tell it from a long query or a wait for
// the standby. So a connection whose answer is overdue makes a new one. Whenever a new one reaches another server,
// those to the former server are closed.
//
// And pgx cancels the statement of every connection that breaks or times out. A commit that is cancelled while it
// waits for the standby becomes visible at once, and a failover could then take back what readers had seen. So the
// connection is closed instead, and Postgres goes on waiting.
type switchboard struct {
	// lines maps each established line to its server.
	lines sync.Map
}

// attach puts every connection that a pool makes under a switchboard.
func attach(config *pgxpool.Config) {
	board, prepare := &switchboard{}, config.BeforeConnect

	config.BeforeConnect = func(ctx context.Context, connection *pgx.ConnConfig) (err error) {
		if prepare != nil {
			err = prepare(ctx, connection)
		}

		connection.Config = *board.wire(ctx, connection.Config.Copy())

		return err
	}
}

// wire returns the settings for one connection.
func (s *switchboard) wire(ctx context.Context, plain *pgconn.Config) *pgconn.Config {
	var (
		wired = plain.Copy()
		// last is to the host that is being tried, and in the end to the one that was chosen.
		last *line
	)

	wired.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if last != nil && last.doubt != nil {
			return nil, errors.Join(errNoCancel, last.Close())
		}

		connection, err := plain.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}

		last = &line{Conn: connection, board: s}

		return last, nil
	}

	wired.AfterConnect = func(connecting context.Context, connection *pgconn.PgConn) error {
		server := connection.ExecParams(connecting, selectServer, nil, nil, nil, nil).Read()
		if server.Err != nil {
			return server.Err
		}

		last.establish(func() { s.redial(context.WithoutCancel(ctx), plain) })
		s.admit(connecting, last, string(server.Rows[0][0]))

		return nil
	}

	return wired
}

// redial finds out where a new connection leads.
func (s *switchboard) redial(ctx context.Context, plain *pgconn.Config) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	if connection, err := pgconn.ConnectConfig(ctx, s.wire(ctx, plain)); err == nil {
		_ = connection.Close(ctx)
	}
}

func (s *switchboard) admit(ctx context.Context, newest *line, server string) {
	closed := 0

	for other, its := range s.lines.Range {
		if its != server {
			_ = other.(*line).Close()
			closed++
		}
	}

	if s.lines.Store(newest, server); closed > 0 {
		slog.WarnContext(ctx, "Postgres has restarted or failed over", "closed", closed)
	}
}

// line is a connection's socket. pgx reads from it only when it expects an answer.
type line struct {
	net.Conn

	board *switchboard
	// doubt is nil until the connection is established. Then it runs while a read does.
	doubt   *time.Timer
	reading atomic.Bool
}

func (l *line) establish(whenOverdue func()) {
	l.doubt = time.AfterFunc(time.Hour, func() {
		if whenOverdue(); l.reading.Load() {
			l.doubt.Reset(overdue)
		}
	})
	l.doubt.Stop()
}

func (l *line) Read(buffer []byte) (int, error) {
	if l.doubt != nil {
		l.reading.Store(true)
		defer l.reading.Store(false)

		l.doubt.Reset(overdue)
		defer l.doubt.Stop()
	}

	return l.Conn.Read(buffer)
}

func (l *line) Close() error {
	l.board.lines.Delete(l)

	return l.Conn.Close()
}
