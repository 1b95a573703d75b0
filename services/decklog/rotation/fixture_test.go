package rotation

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

var (
	check = servicetest.Check
	build = artifact.Owner{Key: events.Key{Resource: "builds", Namespace: "shop", Name: "web-1"}, UID: "uid"}
)

// site is a database with more than a page of each sealed column that has pages, and a tool that rotates its key.
type site struct {
	Rotation

	url string
	// old is the key as it was at first.
	old *seal.Key
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{Rotation: Rotation{Dir: credentials.Dir(t.TempDir())}, url: localtest.Database(t)}
	var err error
	s.old, err = s.Dir.Initialise(false)
	check(t, err)
	check(t, log.Migrate(t.Context(), s.url, s.old))
	s.Log = s.open(t, s.Dir)

	check(t, commit(t, begin(t, s.Log), 600))
	for i := range int64(40) {
		_, err := artifact.NewStore(s.Log).Append(t.Context(), build, "log", i, []byte("x"))
		check(t, err)
		exhibit := artifact.NewExhibit(build.Key, fmt.Append(nil, i), 1)
		check(t, artifact.NewStore(s.Log).Keep(t.Context(), []*artifact.Exhibit{exhibit}))
	}
	_, err = ledger.New(s.Log).Advance(t.Context(), 600)
	check(t, err)
	return s
}

// open connects as another process would.
func (s *site) open(t *testing.T, dir credentials.Dir) *log.Log {
	t.Helper()
	key, err := dir.SealKey()
	check(t, err)
	record, err := log.Open(t.Context(), s.url, key)
	check(t, err)
	t.Cleanup(record.Close)
	return record
}

// copyTo gives seal.key to another machine.
func (s *site) copyTo(t *testing.T, dir credentials.Dir) credentials.Dir {
	t.Helper()
	content, err := os.ReadFile(s.Dir.Path("seal.key"))
	check(t, err)
	check(t, os.WriteFile(dir.Path("seal.key"), content, 0o600))
	return dir
}

func (s *site) add(t *testing.T) {
	t.Helper()
	_, _, err := s.Dir.AddSealKey()
	check(t, err)
}

func (s *site) switchOver(t *testing.T) {
	t.Helper()
	_, err := s.Switch(t.Context())
	check(t, err)
}

func (s *site) reseal(t *testing.T) (sum log.Resealed) {
	t.Helper()
	totals, err := s.Reseal(t.Context(), func(log.Resealed) {})
	check(t, err)
	for _, done := range totals {
		sum.Seen, sum.Changed, sum.Damaged = sum.Seen+done.Seen, sum.Changed+done.Changed, sum.Damaged+done.Damaged
	}
	return sum
}

func begin(t *testing.T, record *log.Log) *log.Turn {
	t.Helper()
	turn, err := record.Begin(t.Context(), log.Mark{}, nil)
	check(t, err)
	return turn
}

// commit ends a turn with some commands, each of which creates a Secret.
func commit(t *testing.T, turn *log.Turn, count int) error {
	t.Helper()
	defer turn.End(t.Context())
	entries := make([]log.Entry, count)
	for i := range entries {
		id, position := uuid.New(), turn.Head.Position+events.Position(i+1)
		entries[i] = log.Entry{Deadline: time.Now().Add(time.Hour), Outcome: &events.Outcome{Command: id}, Events: []events.Event{{
			Position: position, Time: turn.Now, Type: events.Created, Command: id, Last: true, Sealed: true, UID: id.String(),
			Key: events.Key{Resource: "secrets", Namespace: "shop", Name: fmt.Sprint("s", position)}, Body: []byte(`{"metadata":{}}`),
		}}}
	}
	return turn.Commit(t.Context(), entries)
}

// opened counts the values in the database that a key opens, and checks that no row was passed over.
func (s *site) opened(t *testing.T, key *seal.Key) (opened, all int) {
	t.Helper()
	for _, column := range Columns {
		table, _, _ := strings.Cut(column.Name, ".")
		var unseen int
		check(t, s.Log.Pool().QueryRow(t.Context(), "select count(*) from "+table).Scan(&unseen))
		all += unseen
		for after := column.Start; after != nil; {
			rows, _ := s.Log.Pool().Query(t.Context(), column.Page, after...)
			cells, err := pgx.CollectRows(rows, column.Scan)
			check(t, err)
			after = nil
			for _, cell := range cells {
				if _, err := key.Open(cell.Sealed, cell.Context); err == nil {
					opened++
				}
				after, unseen = cell.Row, unseen-1
			}
		}
		if unseen != 0 {
			t.Errorf("the pages of %s miss %d rows", column.Name, unseen)
		}
	}
	return opened, all
}

// expectRotated retires the old key, and checks that it opens nothing and the file's one key everything.
func (s *site) expectRotated(t *testing.T) {
	t.Helper()
	_, err := s.Retire(t.Context())
	check(t, err)
	key := s.open(t, s.Dir).Key()
	byOld, _ := s.opened(t, s.old)
	if byNew, all := s.opened(t, key); byOld != 0 || byNew != all || len(key.Fingerprints()) != 1 {
		t.Errorf("of %d values the old key opens %d, and %v open %d", all, byOld, key.Fingerprints(), byNew)
	}
}

// awaitLockWait returns once some connection is waiting for a lock.
func (s *site) awaitLockWait(t *testing.T) {
	t.Helper()
	const waiting = `
		select exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock')`
	servicetest.Poll(t, "a wait for a lock", func() (found bool) {
		check(t, s.Log.Pool().QueryRow(t.Context(), waiting).Scan(&found))
		return found
	})
}
