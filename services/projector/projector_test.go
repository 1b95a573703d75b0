package projector_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/projector"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const configMaps = "/api/v1/namespaces/default/configmaps"

// churn creates and changes one object, and deletes every third.
func churn(t *testing.T, api *servicetest.Gateway, i int) {
	t.Helper()

	name := fmt.Sprint("object-", i)
	api.Expect(t, http.StatusCreated, "POST "+configMaps, servicetest.Named(name))
	api.Expect(t, http.StatusOK, "PATCH "+configMaps+"/"+name, `{"data":{"a":"b"}}`)

	if i%3 == 0 {
		api.Expect(t, http.StatusOK, "DELETE "+configMaps+"/"+name, "")
	}
}

func activeGeneration(t *testing.T, reader *servicetest.Process) (generation state.Generation, checkpoint events.Position) {
	t.Helper()

	const query = `select coalesce(max(generation), 0), coalesce(max(checkpoint), 0) from state_generations where active`

	servicetest.Check(t, reader.Log.Pool().QueryRow(t.Context(), query).Scan(&generation, &checkpoint))

	return generation, checkpoint
}

// expectReadModel waits for the read model to reach the head, and compares it, and a process that starts from
// it, with a process that has folded every event.
func expectReadModel(t *testing.T, cluster *servicetest.Cluster, follower *servicetest.Process) {
	t.Helper()

	snapshot := follower.Latest(t)

	servicetest.Poll(t, "the read model to reach the head", func() bool {
		_, checkpoint := activeGeneration(t, follower)

		return checkpoint == snapshot.Position
	})

	var want []events.Position
	for record := range snapshot.Scan(kinds.Query{}) {
		want = append(want, record.Position)
	}

	rows, _ := follower.Log.Pool().Query(t.Context(),
		`select position from state_objects join state_generations using (generation) where active order by resource, namespace, name`)
	stored, err := pgx.CollectRows(rows, pgx.RowTo[events.Position])
	servicetest.Check(t, err)

	loaded := cluster.Bystander().Store.Current()

	if diff := cmp.Diff(want, stored) +
		cmp.Diff(slices.Collect(snapshot.Scan(kinds.Query{})), slices.Collect(loaded.Scan(kinds.Query{})),
			cmpopts.IgnoreUnexported(kinds.Record{})); diff != "" {
		t.Errorf("-folded +from the read model:\n%.3000s", diff)
	}
}

func TestRacingProjectorsSurviveRebuildsUnderLoad(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()
	api := cluster.Gateway()

	for range 3 {
		cluster.Projector()
	}

	expectReadModel(t, cluster, api.Process)
	original, _ := activeGeneration(t, api.Process)

	var rebuilding sync.Mutex

	servicetest.Concurrently(t, 300, func(i int) {
		if churn(t, api, i); i%75 != 40 {
			return
		}

		rebuilding.Lock()
		defer rebuilding.Unlock()

		var reported [2]events.Position

		head := api.Store.Current().Position

		err := projector.Rebuild(t.Context(), api.Log, func(done, total events.Position) { reported = [2]events.Position{done, total} })
		if err != nil || reported[0] < head || reported[0] != reported[1] {
			t.Errorf("a rebuild from %d ended with progress %v: %v", head, reported, err)
		}
	})

	expectReadModel(t, cluster, api.Process)

	if current, _ := activeGeneration(t, api.Process); current == original {
		t.Errorf("generation %d is still active", original)
	}
}

func TestProjectorRefillsEmptiedTables(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()
	api := cluster.Gateway()
	cluster.Projector()

	servicetest.Concurrently(t, 30, func(i int) { churn(t, api, i) })
	expectReadModel(t, cluster, api.Process)

	api.Exec(t, `truncate state_generations, state_objects`)
	churn(t, api, 30)
	expectReadModel(t, cluster, api.Process)
}

func TestInterruptedRebuildChangesNothing(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()
	api := cluster.Gateway()
	cluster.Projector()
	expectReadModel(t, cluster, api.Process)

	original, _ := activeGeneration(t, api.Process)

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()

	if err := projector.Rebuild(ctx, api.Log, func(_, _ events.Position) { interrupt() }); err == nil {
		t.Error("an interrupted rebuild reported success")
	}

	churn(t, api, 1)
	expectReadModel(t, cluster, api.Process)

	if current, _ := activeGeneration(t, api.Process); current != original {
		t.Errorf("generation %d replaced %d", current, original)
	}
}
