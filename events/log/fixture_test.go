package log_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func newKey(t *testing.T) *seal.Key {
	t.Helper()

	key, err := seal.Parse(seal.Generate())
	check(t, err)

	return key
}

// database is a migrated database, with a log open on it.
type database struct {
	*log.Log

	url string
	key *seal.Key
}

func newDatabase(t *testing.T) *database {
	t.Helper()

	db := &database{url: localtest.Database(t), key: newKey(t)}
	check(t, log.Migrate(t.Context(), db.url, db.key))

	return db.reopen(t)
}

// reopen connects as another process would.
func (db *database) reopen(t *testing.T) *database {
	t.Helper()

	opened, err := log.Open(t.Context(), db.url, db.key)
	check(t, err)
	t.Cleanup(opened.Close)

	return &database{Log: opened, url: db.url, key: db.key}
}

func (db *database) exec(t *testing.T, statement string) {
	t.Helper()

	_, err := db.Pool().Exec(t.Context(), localtest.Unguarded(statement))
	check(t, err)
}

func (db *database) commit(t *testing.T, entries ...log.Entry) error {
	t.Helper()

	turn, err := db.Begin(t.Context(), log.Mark{}, nil)
	check(t, err)

	defer turn.End(t.Context())

	return turn.Commit(t.Context(), entries)
}

func (db *database) settled(t *testing.T, commands ...uuid.UUID) map[uuid.UUID]*events.Outcome {
	t.Helper()

	turn, err := db.Begin(t.Context(), log.Mark{}, commands)
	check(t, err)
	turn.End(t.Context())

	return turn.Settled
}

func (db *database) head(t *testing.T, known log.Mark) log.Head {
	t.Helper()

	head, err := db.Head(t.Context(), known)
	check(t, err)

	return head
}

// created returns an event that creates an object named after its position.
func created(position events.Position) events.Event {
	return events.Event{
		Position: position, Time: time.Unix(1_800_000_000, 123_456_000).UTC(), Type: events.Created,
		Key: events.Key{Resource: "configmaps", Namespace: "default", Name: fmt.Sprint("object-", position)},
		UID: fmt.Sprint("uid-", position), Actor: events.Actor{Name: "tester"}, Body: []byte(`{"metadata":{}}`),
	}
}

// entry makes one command of the events.
func entry(written ...events.Event) log.Entry {
	id := uuid.New()

	for i := range written {
		written[i].Command, written[i].Last = id, i == len(written)-1
	}

	return log.Entry{Deadline: time.Now().Add(time.Hour), Outcome: &events.Outcome{Command: id}, Events: written}
}

func positionsOf(found []events.Event) (positions []events.Position) {
	for i := range found {
		positions = append(positions, found[i].Position)
	}

	return positions
}
