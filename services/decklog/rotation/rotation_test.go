package rotation

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/servicetest"
)

func TestEveryColumnOfBytesIsResealedOrKnownNotToNeedIt(t *testing.T) {
	t.Parallel()
	// A body is sealed under its data key, if at all.
	want := append(make([]string, 0, 3+len(Columns)), "events.body", "ledger_leaves.hashes", "outcomes.quotes")
	for _, column := range Columns {
		want = append(want, column.Name)
	}
	rows, _ := newSite(t).Log.Pool().Query(t.Context(), `
		select table_name || '.' || column_name from information_schema.columns
		where table_schema = 'public' and data_type = 'bytea'`)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(t, err)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("add a sealed column to Columns, and any other to this test (-known +schema):\n%s", diff)
	}
}

func TestRotationLeavesTheRecordAsItWasAndNothingUnderTheOldKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	describe := func(record *log.Log) (all []any) {
		var stored string
		check(t, record.Pool().QueryRow(t.Context(), `
			select (select md5(string_agg(e::text, '' order by position)) from events e) ||
			       (select md5(string_agg(l::text, '' order by leaf)) from ledger_leaves l)`).Scan(&stored))
		page, err := record.Page(t.Context(), log.Span{Through: 600})
		check(t, err)
		head, err := ledger.New(record).Head(t.Context())
		check(t, err)
		found, err := artifact.NewStore(record).Find(t.Context(), build, "log")
		check(t, err)
		for chunk, err := range found.Read(t.Context(), 0, found.Size) {
			check(t, err)
			all = append(all, chunk)
		}
		return append(all, stored, page, head.Signed)
	}
	before := describe(s.Log)
	opened, all := s.opened(t, s.old)

	s.add(t)
	s.switchOver(t)
	if done := s.reseal(t); done.Changed != all || opened != all {
		t.Errorf("of %d values the old key opened %d, and %d were resealed", all, opened, done.Changed)
	}
	s.expectRotated(t)

	if diff := cmp.Diff(before, describe(s.open(t, s.Dir))); diff != "" {
		t.Errorf("the record (-before +after):\n%s", diff)
	}
	if _, err := log.Open(t.Context(), s.url, s.old); !errors.Is(err, log.ErrWrongKey) {
		t.Errorf("a process with the old key: %v", err)
	}
	kept, err := os.ReadFile(s.Dir.Path("retired-" + s.old.Fingerprint() + ".key"))
	check(t, err)
	if key, err := seal.Parse(kept); err != nil || key.Fingerprint() != s.old.Fingerprint() {
		t.Errorf("the retired file is not the old key: %v", err)
	}
}

func TestARotationGoesOnFromAnyPageAndRetiresNothingEarly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(t)
	if _, err := s.Retire(t.Context()); err == nil || !strings.Contains(err.Error(), "keys switch") {
		t.Errorf("retire before the switch: %v", err)
	}
	s.switchOver(t)

	// Each attempt is a new process that repeats every step, and gets one page further.
	for pages, finished := 1, false; !finished; pages++ {
		if _, err := s.Retire(t.Context()); !errors.Is(err, ErrNotResealed) {
			t.Fatalf("retire before page %d: %v", pages, err)
		}
		s.Log.Close()
		s.Log = s.open(t, s.Dir)
		s.add(t)
		s.switchOver(t)
		ctx, crash := context.WithCancel(t.Context())
		left := pages
		_, err := s.Reseal(ctx, func(log.Resealed) {
			if left--; left == 0 {
				crash()
			}
		})
		crash()
		if finished = err == nil; !finished && !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	if again := s.reseal(t); again.Changed != 0 {
		t.Errorf("a repeat rewrote %d values", again.Changed)
	}
	s.expectRotated(t)
}

func TestATurnThatBeganBeforeTheSwitchIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	turn := begin(t, s.open(t, s.Dir))
	s.add(t)
	s.switchOver(t)

	resealed := make(chan error, 1)
	go func() {
		_, err := s.Reseal(t.Context(), func(log.Resealed) {})
		resealed <- err
	}()
	s.awaitLockWait(t)
	// On a slow machine the turn is terminated as stalled, which does as well.
	if err := commit(t, turn, 3); err != nil && !errors.Is(err, log.ErrUnavailable) {
		t.Fatal(err)
	}
	check(t, servicetest.Receive(t, resealed))
	s.expectRotated(t)
}

func TestTheSwitchWaitsForAnyOtherWriter(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tx, err := s.Log.Pool().Begin(t.Context())
	check(t, err)
	_, err = s.Log.KeyFor(t.Context(), tx)
	check(t, err)
	s.add(t)

	switched := make(chan error, 1)
	go func() {
		_, err := s.Switch(t.Context())
		switched <- err
	}()
	s.awaitLockWait(t)
	check(t, tx.Commit(t.Context()))
	check(t, servicetest.Receive(t, switched))
}

func TestAProcessThatMissedTheSwitchStoresNothingUnderTheOldKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	without := s.open(t, s.Dir)
	s.add(t)
	with := s.open(t, s.Dir)
	s.switchOver(t)
	s.reseal(t)

	_, err := without.Begin(t.Context(), log.Mark{}, nil)
	_, appendErr := artifact.NewStore(without).Append(t.Context(), build, "other", 0, []byte("x"))
	if !errors.Is(err, log.ErrWrongKey) || !errors.Is(appendErr, log.ErrWrongKey) {
		t.Errorf("without the new key: a turn gives %v, and an append %v", err, appendErr)
	}

	check(t, commit(t, begin(t, with), 1))
	_, err = artifact.NewStore(with).Append(t.Context(), build, "other", 0, []byte("x"))
	check(t, err)
	s.expectRotated(t)
}

func TestAPassThatAnotherSwitchOvertakesVouchesForNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add(t)
	s.switchOver(t)
	sealing, err := s.Log.Sealing(t.Context())
	check(t, err)

	_, err = s.Reseal(t.Context(), func(log.Resealed) { check(t, s.Log.Switch(t.Context(), sealing, s.old.Fingerprint())) })
	if _, retireErr := s.Retire(t.Context()); !errors.Is(err, log.ErrSwitched) || !errors.Is(retireErr, ErrNotResealed) {
		t.Errorf("reseal gives %v, and retire %v", err, retireErr)
	}
}

func TestADamagedValueIsCountedAndDoesNotHoldTheOldKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, err := s.Log.Pool().Exec(t.Context(), `update artifact_chunks set body = 'x' where finish = 7`)
	check(t, err)
	s.add(t)
	s.switchOver(t)
	if done := s.reseal(t); done.Damaged != 1 || done.Changed != done.Seen-1 {
		t.Errorf("got %+v", done)
	}
	_, err = s.Retire(t.Context())
	check(t, err)
}

func TestEachStepWaitsForAProcessOnAnotherMachine(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far := s.copyTo(t, credentials.Dir(t.TempDir()))
	record := s.open(t, far)
	follower, err := Follow(t.Context(), far, record, "handler")
	check(t, err)
	step := func(later time.Duration) { check(t, follower.step(t.Context(), time.Now().Add(later))) }

	s.add(t)
	step(0)
	if _, err := s.Switch(t.Context()); err == nil || !strings.Contains(err.Error(), "handler on ") {
		t.Fatalf("switch before the copy: %v", err)
	}
	s.copyTo(t, far)
	step(0)
	s.switchOver(t)
	s.reseal(t)
	step(0)
	if _, err := s.Retire(t.Context()); err == nil || !strings.Contains(err.Error(), "handler on ") {
		t.Fatalf("retire before the process has said that it switched: %v", err)
	}
	step(0)
	s.expectRotated(t)

	s.copyTo(t, far)
	step(0)
	inFlight := s.old.Seal(nil, nil)
	_, err = record.Key().Open(inFlight, nil)
	check(t, err)
	step(2 * linger)
	if _, err := record.Key().Open(inFlight, nil); err == nil {
		t.Error("the retired key still opens")
	}

	for _, content := range [][]byte{nil, seal.Generate()} {
		check(t, os.WriteFile(far.Path("seal.key"), content, 0o600))
		step(4 * linger)
		check(t, commit(t, begin(t, record), 1))
	}
}

func TestASilentProcessIsNotWaitedForAndStopsWhenItReturns(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	far := s.copyTo(t, credentials.Dir(t.TempDir()))
	follower, err := Follow(t.Context(), far, s.open(t, far), "handler")
	check(t, err)
	_, err = s.Log.Pool().Exec(t.Context(), `update key_holders set seen = seen - $1::interval`, log.HolderTimeout)
	check(t, err)

	s.add(t)
	s.switchOver(t)
	if err := follower.Run(t.Context()); !errors.Is(err, log.ErrWrongKey) {
		t.Errorf("got %v, want %v", err, log.ErrWrongKey)
	}
}

func TestAnOlderDatabaseIsBroughtUnderTodaysKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	retired, err := os.ReadFile(s.Dir.Path("seal.key"))
	check(t, err)
	check(t, os.WriteFile(s.Dir.Path("seal.key"), slices.Concat(retired, seal.Generate()), 0o600))
	s.Log = s.open(t, s.Dir)

	if _, added, err := s.Dir.AddSealKey(); added || err != nil {
		t.Errorf("a third key was added: %v", err)
	}
	s.switchOver(t)
	s.reseal(t)
	s.expectRotated(t)
}
