// Package localtest gives tests a real Postgres and a real NATS server.
//
// A package that calls [Database] needs a TestMain:
//
//	func TestMain(m *testing.M) { localtest.Main(m) }
package localtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/services/decklog/local"
)

// shared is the one Postgres of a test binary, started on first use.
var shared struct {
	underMain bool
	start     sync.Once
	dir       string
	postgres  *local.Postgres
	err       error
	databases atomic.Int64
}

// Main runs the tests, stops the shared Postgres if they used it, and exits.
func Main(m *testing.M) {
	shared.underMain = true
	code := m.Run()

	var err error
	if shared.postgres != nil {
		// The data is about to be removed, so a checkpoint would be wasted.
		err = shared.postgres.Crash()
	}
	if err = errors.Join(err, os.RemoveAll(shared.dir)); err != nil {
		fmt.Fprintln(os.Stderr, "localtest: stop the shared Postgres:", err)
		code = 1
	}
	os.Exit(code)
}

// Database returns the URL of a new, empty database in the shared Postgres.
func Database(tb testing.TB) string {
	tb.Helper()
	if !shared.underMain {
		tb.Fatal("localtest.Database needs a TestMain that calls localtest.Main")
	}
	ctx := context.Background()
	shared.start.Do(startShared)
	check(tb, "start the shared Postgres", shared.err)

	conn, err := pgx.Connect(ctx, shared.postgres.URL())
	check(tb, "connect to the shared Postgres", err)
	defer conn.Close(ctx)
	name := fmt.Sprintf("test_%d", shared.databases.Add(1))
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	check(tb, "create a database", err)

	address, err := url.Parse(shared.postgres.URL())
	check(tb, "parse the Postgres URL", err)
	address.Path = "/" + name
	return address.String()
}

func startShared() {
	if shared.dir, shared.err = os.MkdirTemp("", "decklog-test-"); shared.err == nil {
		shared.postgres, shared.err = startPostgres(context.Background(), filepath.Join(shared.dir, "postgres"))
	}
}

// Server is a Postgres that belongs to one test, which may stop and start it.
type Server struct {
	// URL names an empty database, and stays the same across restarts.
	URL string

	tb      testing.TB
	dir     string
	running *local.Postgres
}

// OwnPostgres starts a Postgres that is stopped when the test ends.
func OwnPostgres(tb testing.TB) *Server {
	tb.Helper()
	server := &Server{tb: tb, dir: filepath.Join(tb.TempDir(), "postgres")}
	server.Start()
	tb.Cleanup(server.Stop)

	socket, err := local.OpenSocket(server.dir)
	check(tb, "address Postgres", err)
	tb.Cleanup(func() { check(tb, "release the Postgres socket", socket.Close()) })
	server.URL = socket.URL
	return server
}

// Start returns when Postgres accepts connections, with all committed data.
// It does nothing if Postgres is running.
func (s *Server) Start() {
	s.tb.Helper()
	if s.running != nil {
		return
	}
	var err error
	s.running, err = startPostgres(context.Background(), s.dir)
	check(s.tb, "start Postgres", err)
}

// Stop ends Postgres as a crash would. It does nothing if Postgres is stopped.
func (s *Server) Stop() {
	s.tb.Helper()
	if running := s.running; running != nil {
		s.running = nil
		check(s.tb, "stop Postgres", running.Crash())
	}
}

func startPostgres(ctx context.Context, dir string) (*local.Postgres, error) {
	return local.StartPostgres(ctx, local.PostgresConfig{
		Dir:    dir,
		Mirror: os.Getenv("DECKLOG_POSTGRES_MIRROR"),
		// Parallel tests each bring several pools.
		Settings: []string{"max_connections=500"},
	})
}

func check(tb testing.TB, action string, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("%s: %v", action, err)
	}
}

// Unguarded returns SQL that runs statements as a superuser can, without the trigger that keeps events append-only.
// The guard stays in force for every other transaction.
func Unguarded(statements string) string {
	return `select set_config('session_replication_role', 'replica', true); ` + statements
}
