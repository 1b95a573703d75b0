package state_test

import (
	"flag"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/decklog/local/localtest"
)

// patience bounds a wait that should end far sooner.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	// These are defaults: -rapid.seed=0 draws a new seed, and -rapid.checks runs more cases.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}

	localtest.Main(m)
}

func check(t rapid.TB, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

// write is one event to be made. Its object has one label for each of its colours.
type write struct {
	Key     events.Key
	Colours []string
	Remove  bool
	Padding int
	// Erase records an erasure of the key's past, in place of a write to it.
	Erase bool
}

// The names are prefixes of one another, so that a mistake at the edge of a range shows.
var (
	resources  = []string{"a", "a.b", "ab"}
	namespaces = []string{"", "n", "n-1", "o"}
	colours    = []string{"red", "reddish", "tan"}

	anyKey = rapid.Custom(func(t *rapid.T) events.Key {
		return events.Key{
			Resource:  rapid.SampledFrom(resources).Draw(t, "resource"),
			Namespace: rapid.SampledFrom(namespaces).Draw(t, "namespace"),
			Name:      rapid.SampledFrom([]string{"x", "x0", "y"}).Draw(t, "name"),
		}
	})
	anyScope = rapid.Custom(func(t *rapid.T) events.Scope {
		return events.Scope{
			Resource:  rapid.SampledFrom(append([]string{""}, resources...)).Draw(t, "resource"),
			Namespace: rapid.SampledFrom(namespaces).Draw(t, "namespace"),
		}
	})
	anyCommand = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) write {
		return write{
			Key:     anyKey.Draw(t, "key"),
			Colours: rapid.SliceOfDistinct(rapid.SampledFrom(colours), rapid.ID).Draw(t, "colours"),
			Remove:  rapid.IntRange(0, 2).Draw(t, "remove") == 2,
		}
	}), 1, 6)
)

func numbered(resource string, count, padding int) (writes []write) {
	for i := range count {
		writes = append(writes, write{Key: events.Key{Resource: resource, Name: fmt.Sprint("object-", i)}, Padding: padding})
	}

	return writes
}

// appendCommand folds writes into a draft, as one command. A removal of what does not exist creates it instead.
func appendCommand(draft *state.Draft, writes []write) (log.Entry, error) {
	entry := log.Entry{Deadline: time.Now().Add(time.Hour), Outcome: &events.Outcome{Command: uuid.New()}}

	for i, write := range writes {
		labels := make([]string, len(write.Colours))
		for i, colour := range write.Colours {
			labels[i] = fmt.Sprintf(`%q:"yes"`, colour)
		}

		made := []events.Event{{
			Type: events.Patched, Key: write.Key, Command: entry.Outcome.Command, Last: i == len(writes)-1,
			Sealed: write.Key.Resource == "ab",
			Body: fmt.Appendf(nil, `{"metadata":{"labels":{%s}},"padding":"%s"}`,
				strings.Join(labels, ","), strings.Repeat("x", write.Padding)),
		}}
		if write.Remove && draft.Get(write.Key) != nil {
			made[0].Type = events.Deleted
		}

		if write.Erase {
			made[0].Type, made[0].Key, made[0].Sealed = events.Created, events.Key{Resource: events.Erasures, Name: uuid.NewString()}, false
			made[0].Body = erasureBody(draft, write.Key)
		}

		if err := draft.Append(made, time.Now()); err != nil {
			return entry, err
		}

		entry.Events = append(entry.Events, made...)
	}

	return entry, nil
}

// database is a log, and a store through which the test writes to it as a handler would.
type database struct {
	*log.Log

	test   *testing.T
	writer *state.Store
}

func newDatabase(t *testing.T) *database {
	t.Helper()

	key, err := seal.Parse(seal.Generate())
	check(t, err)

	url, db := localtest.Database(t), &database{test: t}
	check(t, log.Migrate(t.Context(), url, key))

	db.Log, err = log.Open(t.Context(), url, key)
	check(t, err)
	t.Cleanup(db.Close)

	db.writer = db.load(t)

	return db
}

func (db *database) load(t rapid.TB) *state.Store {
	t.Helper()

	store, err := state.Load(db.test.Context(), db.Log)
	check(t, err)

	return store
}

func (db *database) exec(t rapid.TB, statement string) {
	t.Helper()

	_, err := db.Pool().Exec(db.test.Context(), localtest.Unguarded(statement))
	check(t, err)
}

// reset empties the database for the next case of a property.
func (db *database) reset(t rapid.TB) {
	t.Helper()
	db.exec(t, `delete from events; delete from state_objects; delete from state_generations`)
	db.writer = db.load(t)
}

// tryCommit commits the commands as one batch.
func (db *database) tryCommit(commands ...[]write) (written []events.Event, err error) {
	ctx := db.test.Context()

	turn, err := db.Begin(ctx, db.writer.Current().Mark, nil)
	if err != nil {
		return nil, err
	}
	defer turn.End(ctx)

	err = db.writer.Advance(ctx, turn.Head, func(draft *state.Draft) error {
		var entries []log.Entry

		for _, command := range commands {
			entry, err := appendCommand(draft, command)
			if err != nil {
				return err
			}

			entries, written = append(entries, entry), append(written, entry.Events...)
		}

		return turn.Commit(ctx, entries)
	})

	return written, err
}

func (db *database) commit(t rapid.TB, commands ...[]write) []events.Event {
	t.Helper()

	written, err := db.tryCommit(commands...)
	check(t, err)

	return written
}

func (db *database) latest(t rapid.TB, store *state.Store) *state.Snapshot {
	t.Helper()

	snapshot, err := store.Latest(db.test.Context())
	check(t, err)

	return snapshot
}

// model is the fold done the plain way: the latest event of each live key.
type model map[events.Key]events.Event

func replay(history []events.Event) model {
	live := model{}

	for _, event := range history {
		if live[event.Key] = event; event.Type == events.Deleted {
			delete(live, event.Key)
		}
	}

	return live
}

func sortable(key events.Key) string {
	return key.Resource + "\x00" + key.Namespace + "\x00" + key.Name
}

func describe(key events.Key, position events.Position) string {
	return fmt.Sprintf("%s\x00@%d", sortable(key), position)
}

func (m model) scan(query kinds.Query) (found []string) {
	colour, _, _ := strings.Cut(string(query.Term), "=")

	for key, event := range m {
		if (query.Resource == "" || query.Resource == key.Resource) && (query.Namespace == "" || query.Namespace == key.Namespace) &&
			sortable(key) > sortable(query.After) && (colour == "" || strings.Contains(string(event.Body), `"`+colour+`"`)) {
			found = append(found, describe(key, event.Position))
		}
	}

	slices.Sort(found)

	return found
}

func describeAll(records iter.Seq[*kinds.Record]) (found []string) {
	for record := range records {
		found = append(found, describe(record.Key, events.Position(record.Get("metadata.resourceVersion").Int())))
	}

	return found
}

// expect compares a scope of a view with the model, as a whole and through each term of the index.
func (m model) expect(t rapid.TB, what string, view kinds.View, scope events.Scope) {
	t.Helper()

	for _, colour := range append([]string{""}, colours...) {
		query := kinds.Query{Scope: scope}
		if colour != "" {
			query.Term = kinds.LabelTerm(colour, "yes")
		}

		if want, got := m.scan(query), describeAll(view.Scan(query)); !slices.Equal(want, got) {
			t.Fatalf("%s, %+v: -want +got:\n%.3000s", what, query, cmp.Diff(want, got))
		}
	}
}
