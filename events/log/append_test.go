package log_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

func incompressible(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.Read(body)

	return body
}

func TestEventsReadBackExactly(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)

	written := make([]events.Event, 0, 6)

	for _, body := range [][]byte{[]byte(`{"b":1e2,"a":"\u0000","a":2}`), {0, 0xff, 0}, incompressible(3 << 20)} {
		for _, sealed := range []bool{false, true} {
			event := created(events.Position(10 * (len(written) + 1)))
			event.Previous, event.Cause, event.Reason = 3, 4, `déjà "vu", {braces} \ NULL`
			event.Body, event.Sealed = body, sealed
			written = append(written, event)
		}
	}

	check(t, db.commit(t, entry(written[:4]...), entry(written[4:]...)))

	found, err := db.reopen(t).At(t.Context(), positionsOf(written)...)
	check(t, err)

	if diff := cmp.Diff(written, found, cmp.Comparer(bytes.Equal)); diff != "" {
		t.Errorf("-written +read:\n%.4000s", diff)
	}
}

func TestOutcomesAreFoundByLaterTurnsUntilPruned(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	written, refused, old := entry(created(1)), entry(), entry()

	written.Outcome.Objects = []events.Version{{Key: written.Events[0].Key, Position: 1}}
	refused.Outcome.Refusal = &metav1.Status{Code: 409, Details: &metav1.StatusDetails{Name: "taken"}}
	refused.Deadline = time.Now().Add(-time.Second)
	old.Deadline = time.Now().Add(-log.OutcomeRetention - time.Second)
	check(t, db.commit(t, written, refused, old, entry()))

	asked := []uuid.UUID{written.Outcome.Command, refused.Outcome.Command, old.Outcome.Command, uuid.New()}
	want := map[uuid.UUID]*events.Outcome{asked[0]: written.Outcome, asked[1]: refused.Outcome, asked[2]: old.Outcome}

	if diff := cmp.Diff(want, db.reopen(t).settled(t, asked...)); diff != "" {
		t.Errorf("before pruning, -want +got:\n%s", diff)
	}

	check(t, db.PruneOutcomes(t.Context()))
	delete(want, old.Outcome.Command)

	if diff := cmp.Diff(want, db.settled(t, asked...)); diff != "" {
		t.Errorf("after pruning, -want +got:\n%s", diff)
	}
}

func TestRejectedBatchLeavesNothing(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	check(t, db.commit(t, entry(created(1))))

	for name, spoil := range map[string]func(*events.Event){
		"NUL in text":      func(event *events.Event) { event.Reason = "a\x00b" },
		"invalid UTF-8":    func(event *events.Event) { event.Name = "\xff" },
		"a position twice": func(event *events.Event) { event.Position = 1 },
	} {
		good, bad := entry(created(2)), entry(created(3))
		spoil(&bad.Events[0])

		if err := db.commit(t, good, bad); !errors.Is(err, log.ErrRejected) {
			t.Errorf("%s: got %v, want ErrRejected", name, err)
		}

		if head, settled := db.head(t, log.Mark{}), db.settled(t, good.Outcome.Command); head.Position != 1 || len(settled) > 0 {
			t.Errorf("%s: the batch left the head at %d, and outcomes %v", name, head.Position, settled)
		}
	}
}

func TestTurnsExcludeEachOther(t *testing.T) {
	t.Parallel()

	const writers, turns = 4, 20

	var (
		db      = newDatabase(t)
		writing sync.WaitGroup
	)

	for range writers {
		writer := db.reopen(t)

		writing.Go(func() {
			for range turns {
				turn, err := writer.Begin(t.Context(), log.Mark{}, nil)
				if err == nil {
					err = turn.Commit(t.Context(), []log.Entry{entry(created(turn.Head.Position + 1))})
					turn.End(t.Context())
				}

				if err != nil {
					t.Error(err)
				}
			}
		})
	}

	writing.Wait()

	if head := db.head(t, log.Mark{}); head.Position != writers*turns {
		t.Errorf("the head is at %d, want %d", head.Position, writers*turns)
	}
}

func TestStalledHolderOfTheLockIsTerminated(t *testing.T) {
	t.Parallel()

	db, elsewhere := newDatabase(t), newDatabase(t)

	bystander, err := elsewhere.Begin(t.Context(), log.Mark{}, nil)
	check(t, err)

	defer bystander.End(t.Context())

	stalled, err := db.Begin(t.Context(), log.Mark{}, nil)
	check(t, err)

	defer stalled.End(t.Context())

	check(t, db.reopen(t).commit(t, entry(created(1))))

	if err := stalled.Commit(t.Context(), []log.Entry{entry(created(2))}); !errors.Is(err, log.ErrUnavailable) {
		t.Errorf("the stalled holder's commit: got %v, want ErrUnavailable", err)
	}

	if head := db.head(t, log.Mark{}); head.Position != 1 {
		t.Errorf("the head is at %d, want 1", head.Position)
	}

	if err := bystander.Commit(t.Context(), []log.Entry{entry(created(1))}); err != nil {
		t.Errorf("the holder of another database's lock was harmed: %v", err)
	}
}

// onInsert has Postgres run a statement whenever events are inserted.
func (db *database) onInsert(t *testing.T, statement string) {
	t.Helper()
	db.exec(t, `create function hook() returns trigger language plpgsql as $$ begin `+statement+`; return null; end $$;
		create trigger hook after insert on events execute function hook()`)
}

func TestHolderThatWaitsForPostgresIsLeftAlone(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.onInsert(t, `perform pg_sleep(4)`)

	next := db.reopen(t)

	slow, err := db.Begin(t.Context(), log.Mark{}, nil)
	check(t, err)

	committed := make(chan error, 1)

	go func() {
		defer slow.End(t.Context())

		committed <- slow.Commit(t.Context(), []log.Entry{entry(created(1))})
	}()

	turn, err := next.Begin(t.Context(), log.Mark{}, nil)
	check(t, err)
	turn.End(t.Context())

	if err := <-committed; err != nil || turn.Head.Position != 1 {
		t.Errorf("the slow commit gave %v, and the next turn began at %d; want success and 1", err, turn.Head.Position)
	}
}

func TestCommitIsSynchronousWhateverTheServerSays(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.exec(t, `do $$ begin execute format('alter database %I set synchronous_commit = off', current_database()); end $$`)
	db.onInsert(t, `assert current_setting('synchronous_commit') = 'on'`)

	if err := db.reopen(t).commit(t, entry(created(1))); err != nil {
		t.Errorf("the commit would have been acknowledged before it was durable: %v", err)
	}
}

func TestCommitThatDrawsAWarningIsNotVouchedFor(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.onInsert(t, `raise warning 'canceling wait for synchronous replication'`)

	if err := db.commit(t, entry(created(1))); !errors.Is(err, log.ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}

	db.exec(t, `drop trigger hook on events`)

	if err := db.commit(t, entry(created(2))); err != nil {
		t.Errorf("the warning outlived its commit: %v", err)
	}
}
