package recovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/projections/state"
)

// witnessInterval is how far a witness may be behind the log.
const witnessInterval = 2 * time.Second

// Witness is what is kept outside the database, so that a restore does not take it back: how far the log had got, and
// what had been erased. It holds names and no bodies.
type Witness struct {
	Position events.Position `json:"position"`
	Command  uuid.UUID       `json:"command"`
	Erased   []Erased        `json:"erased"`
}

// Erased says that an object's versions up to a position were erased.
type Erased struct {
	events.Key

	Through events.Position `json:"through"`
}

// ParseWitness reads a witness. No content stands for one that has seen nothing.
func ParseWitness(content []byte) (*Witness, error) {
	var witness Witness
	if content == nil {
		return &witness, nil
	}

	return &witness, json.Unmarshal(content, &witness)
}

// Mark is the last event that the witness has seen.
func (w *Witness) Mark() log.Mark { return log.Mark{Position: w.Position, Command: w.Command} }

// See brings the witness up to a snapshot, and returns it as [ParseWitness] reads it. It forgets no erasure, even one
// that a recovery has lost: an earlier backup may be restored yet.
func (w *Witness) See(snapshot *state.Snapshot) ([]byte, error) {
	var erasures []*events.Erasure

	for record := range snapshot.Scan(kinds.Query{Scope: events.Scope{Resource: events.Erasures}}) {
		event := events.Event{Type: events.Created, Key: record.Key, Position: record.Position, Body: record.JSON}
		if erasure := events.ErasureOf(&event); erasure != nil {
			erasures = append(erasures, erasure)
		}
	}

	w.note(erasures)
	w.Position, w.Command = snapshot.Position, snapshot.Command

	return json.Marshal(w)
}

func (w *Witness) note(erasures []*events.Erasure) {
	places := make(map[events.Key]int, len(w.Erased))
	for i, erased := range w.Erased {
		places[erased.Key] = i
	}

	for _, erasure := range erasures {
		if i, known := places[erasure.Key]; known {
			w.Erased[i].Through = max(w.Erased[i].Through, erasure.Through())
		} else {
			places[erasure.Key], w.Erased = len(w.Erased), append(w.Erased, Erased{erasure.Key, erasure.Through()})
		}
	}
}

// Keep saves the witness as the store moves, and once more when ctx ends. A service can do without, as it must in a
// directory that is read-only.
func (w *Witness) Keep(ctx context.Context, store *state.Store, save func([]byte) error) {
	for warned, ending := false, false; !ending; {
		select {
		case <-ctx.Done():
			ending = true
		case <-time.After(witnessInterval):
		}

		snapshot := store.Current()
		if snapshot.Mark == w.Mark() {
			continue
		}

		content, err := w.See(snapshot)
		if err == nil {
			err = save(content)
		}

		if err != nil && !warned {
			slog.InfoContext(ctx, "this process keeps no witness, so a restore of Postgres's files may go unnoticed: "+
				"after one, run `decklog recover --in-place` before the services", "error", err)
		}

		warned = err != nil
	}
}

// Read takes in the erasures of an export of the log that was lost, and returns those of its events that may have
// taken access away. The export must begin within what the database has, which shows that it is of the same log.
func (w *Witness) Read(ctx context.Context, record *log.Log, export io.Reader) (withdrawals []events.Event, err error) {
	var (
		first    log.Mark
		erasures []*events.Erasure
	)

	for line, err := range ledger.Lines(export) {
		if err != nil {
			return nil, err
		}

		if first.Position == 0 {
			first = log.Mark{Position: line.Position, Command: line.Command}
		}

		recorded := line.Event
		recorded.Body = line.Object

		if erasure := events.ErasureOf(&recorded); erasure != nil {
			erasures = append(erasures, erasure)
		} else if line.Previous != 0 && rbac.CanRevoke(line.Resource) {
			withdrawals = append(withdrawals, line.Event)
		}
	}

	found, err := record.Page(ctx, log.Span{After: first.Position - 1, Through: first.Position})
	if err != nil {
		return nil, fmt.Errorf("compare it with the database: %w", err)
	} else if len(found) == 0 || found[0].Command != first.Command {
		return nil, errors.New("it does not begin with an event that the database has: it is another log's, or begins too late")
	}

	w.note(erasures)

	return withdrawals, nil
}
