package state_test

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
)

func (db *database) active(t rapid.TB) state.Generation {
	t.Helper()

	generation, err := state.Active(db.test.Context(), db.Log)
	check(t, err)

	return generation
}

func (db *database) newGeneration(t rapid.TB) state.Generation {
	t.Helper()

	generation, err := state.NewGeneration(db.test.Context(), db.Log)
	check(t, err)

	return generation
}

func (db *database) project(t rapid.TB, generation state.Generation) {
	t.Helper()

	for more := true; more; {
		var err error

		_, more, err = state.Project(db.test.Context(), db.Log, generation)
		check(t, err)
	}
}

func (db *database) rebuild(t rapid.TB) {
	t.Helper()

	generation := db.newGeneration(t)
	db.project(t, generation)
	check(t, state.Activate(db.test.Context(), db.Log, generation))
}

// expectReadModel checks that the rows are those of history, and that a store really is loaded from them: the
// events that no row points at are unreadable meanwhile.
func (db *database) expectReadModel(t rapid.TB, history []events.Event) {
	t.Helper()

	rows, _ := db.Pool().Query(db.test.Context(), `select resource, namespace, name, position from state_objects order by 1, 2, 3`)
	stored, err := pgx.AppendRows([]string(nil), rows, func(row pgx.CollectableRow) (string, error) {
		var version events.Version

		err := row.Scan(&version.Key.Resource, &version.Key.Namespace, &version.Key.Name, &version.Position)

		return describe(version.Key, version.Position), err
	})
	check(t, err)

	if want := replay(history).scan(kinds.Query{}); !slices.Equal(want, stored) {
		t.Fatalf("-a replay +the rows:\n%.3000s", cmp.Diff(want, stored))
	}

	db.exec(t, `update events set encoding = '!' || encoding
		where position not in (select position from state_objects) and position < (select max(position) from events)`)
	defer db.exec(t, `update events set encoding = ltrim(encoding, '!') where encoding like '!%'`)

	loaded := db.load(t).Current()
	if replay(history).expect(t, "loaded from the read model", loaded, events.Scope{}); loaded.Mark != db.writer.Current().Mark {
		t.Fatalf("loaded at %+v, want %+v", loaded.Mark, db.writer.Current().Mark)
	}
}

func TestLoadedStateEqualsAReplay(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)

	rapid.Check(t, func(t *rapid.T) {
		db.reset(t)

		history := make([]events.Event, 0, 256)

		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"project", "lag", "rebuild", "empty"}), 1, 6).Draw(t, "steps") {
			history = append(history, db.commit(t, rapid.SliceOfN(anyCommand, 1, 8).Draw(t, "batch")...)...)

			switch step {
			case "project":
				db.project(t, db.active(t))
			case "rebuild":
				db.rebuild(t)
			case "empty":
				db.exec(t, `delete from state_generations; delete from state_objects`)
			}

			replay(history).expect(t, "after "+step, db.load(t).Current(), events.Scope{})
		}

		db.project(t, db.active(t))
		db.expectReadModel(t, history)
	})
}

func TestProjectionStepsEndOnWholeCommands(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	history := db.commit(t, slices.Repeat([][]write{numbered("a", 900, 0)}, 7)...)

	if reached, more, err := state.Project(t.Context(), db.Log, db.active(t)); reached != 4500 || !more || err != nil {
		t.Errorf("the first step gave %d, %t, %v; want 4500 and more", reached, more, err)
	}

	db.project(t, db.active(t))
	db.expectReadModel(t, history)
}

func TestRacingProjectorsAndRebuildsAgree(t *testing.T) {
	t.Parallel()

	var (
		db         = newDatabase(t)
		history    = make([]events.Event, 0, 1024)
		projectors sync.WaitGroup
	)

	// A step that lost its race would be mended by a later one, so it has to be caught as it happens.
	db.exec(t, `
		create function forwards() returns trigger language plpgsql as
			$$ begin assert new.checkpoint > old.checkpoint, 'a step was applied twice'; return new; end $$;
		create trigger forwards before update of checkpoint on state_generations for each row execute function forwards()`)

	for round := range 60 {
		history = append(history, db.commit(t, anyCommand.Example(round))...)

		for range 4 {
			projectors.Go(func() {
				generation, err := state.Active(t.Context(), db.Log)
				if err == nil {
					_, _, err = state.Project(t.Context(), db.Log, generation)
				}

				if err != nil && !errors.Is(err, state.ErrSuperseded) {
					t.Error(err)
				}
			})
		}

		if round%20 == 10 {
			db.rebuild(t)
		}

		history = append(history, db.commit(t, anyCommand.Example(-round))...)
		replay(history).expect(t, "loaded meanwhile", db.load(t).Current(), events.Scope{})
		projectors.Wait()
	}

	db.project(t, db.active(t))
	db.expectReadModel(t, history)
}

func TestLaterRebuildSupersedesAnEarlierOne(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	history := db.commit(t, numbered("a", 3, 0))
	original, abandoned := db.active(t), db.newGeneration(t)

	db.project(t, original)
	db.project(t, abandoned)

	if active := db.active(t); active != original {
		t.Errorf("generation %d became active before its switch", active)
	}

	db.rebuild(t)

	_, _, projecting := state.Project(t.Context(), db.Log, original)

	for _, err := range []error{projecting, state.Activate(t.Context(), db.Log, abandoned)} {
		if !errors.Is(err, state.ErrSuperseded) {
			t.Errorf("got %v, want ErrSuperseded", err)
		}
	}

	db.expectReadModel(t, history)
}

func TestDamagedReadModelIsNotBelieved(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)

	// The rows are at 2, 3 and 4, the checkpoint is at 4, and the log ends at 6.
	for name, damage := range map[string]string{
		"no rows":                       `delete from state_objects`,
		"a row missing":                 `delete from state_objects where position = 3`,
		"a stale row":                   `update state_objects set position = 1 where position = 4`,
		"a row too many":                `insert into state_objects select generation, 'a', '', 'z', 5 from state_generations`,
		"two errors that cancel":        `update state_objects set position = case position when 4 then 1 when 2 then 5 else 3 end`,
		"a checkpoint that ran ahead":   `update state_generations set checkpoint = 6`,
		"a checkpoint beyond the log":   `update state_generations set checkpoint = 60`,
		"a wrong checksum":              `update state_generations set checksum = checksum + 1`,
		"rows without their generation": `delete from state_generations`,
	} {
		t.Run(name, func(t *testing.T) {
			db.reset(t)

			history := db.commit(t, numbered("a", 3, 0), numbered("a", 1, 0))
			db.project(t, db.active(t))

			history = append(history, db.commit(t, numbered("ab", 2, 0))...)
			db.exec(t, damage)
			replay(history).expect(t, "loaded", db.load(t).Current(), events.Scope{})

			db.rebuild(t)
			db.expectReadModel(t, history)
		})
	}
}

func TestReadModelAheadOfTheLogStopsALoadUntilRebuilt(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	history := db.commit(t, numbered("a", 3, 0))

	db.commit(t, numbered("ab", 1, 0))
	db.project(t, db.active(t))
	db.exec(t, `delete from events where position > 3`)

	if _, err := state.Load(t.Context(), db.Log); err == nil || !strings.Contains(err.Error(), "decklog rebuild") {
		t.Errorf("got %v, want an error that names the remedy", err)
	}

	db.rebuild(t)
	db.latest(t, db.writer)
	db.expectReadModel(t, history)
}

// An event that no projector can get past would stop the read model for good.
func TestReadModelHoldsEveryKeyThatTheLogAccepts(t *testing.T) {
	t.Parallel()

	var (
		db      = newDatabase(t)
		history []events.Event
	)

	for name := rand.Text(); len(name) < 4000; name += rand.Text() {
		written, err := db.tryCommit([]write{{Key: events.Key{Resource: "events", Namespace: "default", Name: name}}})
		if err == nil {
			history = append(history, written...)
		} else if !errors.Is(err, log.ErrRejected) || len(name) < 1000 {
			t.Fatalf("a name of %d bytes: %v", len(name), err)
		}
	}

	db.project(t, db.active(t))
	db.expectReadModel(t, history)
}
