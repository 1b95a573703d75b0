package localtest

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestMain(m *testing.M) { Main(m) }

func execute(t *testing.T, url, statement string) error {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		return err
	}
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), statement)
	return err
}

func TestDatabasesAreSeparate(t *testing.T) {
	t.Parallel()
	first, second := Database(t), Database(t)
	check(t, "create a table", execute(t, first, "CREATE TABLE entries ()"))
	if execute(t, second, "TABLE entries") == nil {
		t.Error("a table of one database is visible in another")
	}
}

func TestOwnPostgresKeepsItsDataAndURLAcrossACrash(t *testing.T) {
	t.Parallel()
	server := OwnPostgres(t)
	check(t, "create a table", execute(t, server.URL, "CREATE TABLE entries ()"))
	server.Stop()
	if execute(t, server.URL, "SELECT 1") == nil {
		t.Error("a stopped Postgres answers")
	}
	server.Start()
	check(t, "read the table", execute(t, server.URL, "TABLE entries"))
}

func TestBrokerComesBackEmptyOnTheSamePort(t *testing.T) {
	t.Parallel()
	broker := NATS(t)
	connect := func() jetstream.JetStream {
		conn, err := nats.Connect(broker.URL, nats.NoReconnect())
		check(t, "connect", err)
		t.Cleanup(conn.Close)
		streams, err := jetstream.New(conn)
		check(t, "open JetStream", err)
		return streams
	}
	_, err := connect().CreateStream(t.Context(), jetstream.StreamConfig{Name: "kept", Storage: jetstream.FileStorage})
	check(t, "create a stream", err)

	broker.Stop()
	broker.Start()
	if _, err := connect().Stream(t.Context(), "kept"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking up the stream after a restart: got %v, want %v", err, jetstream.ErrStreamNotFound)
	}
}
