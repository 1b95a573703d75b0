package log_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

func TestDatabaseOpensOnlyOnceMigrated(t *testing.T) {
	t.Parallel()

	url, key := localtest.Database(t), newKey(t)

	if _, err := log.Open(t.Context(), url, key); !errors.Is(err, log.ErrSchema) || !strings.Contains(err.Error(), "init") {
		t.Errorf("opening an empty database: got %v, want ErrSchema and what to run", err)
	}

	for _, want := range []bool{false, true} {
		if got, err := log.Initialised(t.Context(), url); got != want || err != nil {
			t.Errorf("Initialised = %t, %v; want %t", got, err, want)
		}

		check(t, log.Migrate(t.Context(), url, key))
	}
}

func TestMigratingAgainKeepsTheLog(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	check(t, db.commit(t, entry(created(1))))
	check(t, log.Migrate(t.Context(), db.url, db.key))

	if head := db.reopen(t).head(t, log.Mark{}); head.Position != 1 {
		t.Errorf("the head is at %d, want 1", head.Position)
	}
}

func TestConcurrentMigrationsAgreeOnOneKey(t *testing.T) {
	t.Parallel()

	var (
		url     = localtest.Database(t)
		results = make([]error, 6)
		running sync.WaitGroup
	)

	for i := range results {
		key := newKey(t)

		running.Go(func() { results[i] = log.Migrate(t.Context(), url, key) })
	}

	running.Wait()

	adopted := 0

	for _, err := range results {
		if err == nil {
			adopted++
		} else if !errors.Is(err, log.ErrWrongKey) {
			t.Errorf("got %v, want success or ErrWrongKey", err)
		}
	}

	if adopted != 1 {
		t.Errorf("%d keys were adopted, want 1", adopted)
	}
}

func TestWrongKeyIsRefused(t *testing.T) {
	t.Parallel()

	db, other := newDatabase(t), newKey(t)

	if err := log.Migrate(t.Context(), db.url, other); !errors.Is(err, log.ErrWrongKey) {
		t.Errorf("Migrate: got %v, want ErrWrongKey", err)
	}

	if _, err := log.Open(t.Context(), db.url, other); !errors.Is(err, log.ErrWrongKey) {
		t.Errorf("Open: got %v, want ErrWrongKey", err)
	}

	db.reopen(t)
}

func TestNewerSchemaIsRefused(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.exec(t, `insert into goose_db_version (version_id, is_applied) select max(version_id) + 1, true from goose_db_version`)

	_, opening := log.Open(t.Context(), db.url, db.key)

	for _, err := range []error{opening, log.Migrate(t.Context(), db.url, db.key)} {
		if !errors.Is(err, log.ErrSchema) || !strings.Contains(err.Error(), "upgrade decklog") {
			t.Errorf("got %v, want ErrSchema and advice to upgrade", err)
		}
	}
}

func TestFailureToConnectIsClassified(t *testing.T) {
	t.Parallel()

	if _, err := log.Open(t.Context(), "host="+t.TempDir(), newKey(t)); !errors.Is(err, log.ErrUnavailable) {
		t.Errorf("with no server: got %v, want ErrUnavailable", err)
	}

	_, err := log.Open(t.Context(), "postgres://user:hunter2@127.0.0.1:port/db", newKey(t))
	if err == nil || errors.Is(err, log.ErrUnavailable) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("with a malformed URL: got %v, want a lasting error that hides the password", err)
	}
}
