package log_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

// plan returns the one that Postgres would keep for a statement, whatever its arguments.
func (db *database) plan(t *testing.T, statement, arguments string) string {
	t.Helper()

	connection, err := pgx.Connect(t.Context(), db.url)
	check(t, err)

	defer connection.Close(t.Context())

	_, err = connection.Exec(t.Context(), "set plan_cache_mode = force_generic_plan; prepare kept as "+statement)
	check(t, err)

	rows, _ := connection.Query(t.Context(), "explain execute kept("+arguments+")", pgx.QueryExecModeSimpleProtocol)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(t, err)

	return strings.Join(lines, "\n")
}

func TestPruningTakesAllThatHasLapsedAndReadsNothingElse(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.exec(t, `
		insert into outcomes (command, deadline, outcome)
		select gen_random_uuid(), now() + case when n <= 10500 then interval '-1 hour' else interval '1 day' end, 'sealed'
		from generate_series(1, 15000) as n;
		analyze outcomes`)

	if plan := db.plan(t, log.EmptyQuoting, `'12345678'`); !strings.Contains(plan, "outcomes_that_quote") {
		t.Errorf("an erasure would run:\n%s", plan)
	}

	plan := db.plan(t, log.DeleteOldOutcomes, `'1 minute', 10`)
	if !strings.Contains(plan, "Index Cond: (deadline <") || strings.Contains(plan, "Seq Scan") {
		t.Errorf("pruning would run:\n%s", plan)
	}

	check(t, db.PruneOutcomes(t.Context()))

	var left int
	if check(t, db.Pool().QueryRow(t.Context(), `select count(*) from outcomes`).Scan(&left)); left != 4500 {
		t.Errorf("%d outcomes are left", left)
	}
}

func TestAnEmptiedOutcomeIsARefusalThatNeedsNoKey(t *testing.T) {
	t.Parallel()

	db, quoting := newDatabase(t), entry()
	check(t, db.commit(t, quoting, entry()))
	db.exec(t, `update outcomes set outcome = '' where command = '`+quoting.Outcome.Command.String()+`'`)

	if got := db.settled(t, quoting.Outcome.Command)[quoting.Outcome.Command]; got.Refusal.Code != http.StatusGone {
		t.Errorf("got %+v", got)
	}

	totals, err := db.Reseal(t.Context(), log.SealedColumns, func(log.Resealed) {})
	if check(t, err); totals[1] != (log.Resealed{Column: "outcomes.outcome", Seen: 1}) {
		t.Errorf("resealing came to %+v", totals)
	}
}

func TestTheHeadOfASmallLogIsNotPlannedAsAScan(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)

	written := make([]events.Event, 0, 50)
	for position := range events.Position(50) {
		written = append(written, created(position+1))
	}

	check(t, db.commit(t, entry(written...)))
	db.exec(t, `analyze events`)

	if plan := db.plan(t, log.SelectHead, `50, gen_random_uuid()`); strings.Contains(plan, "Seq Scan") {
		t.Errorf("every request would run:\n%s", plan)
	}
}

func TestEventsAreCountedAcrossRecoveries(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	written := []events.Event{created(1), created(2), created(1e15), created(1e15 + 1), created(2e15), created(2e15 + 1)}
	written[2].Resource, written[4].Resource = events.Recoveries, events.Recoveries
	check(t, db.commit(t, entry(written...)))

	gaps, err := db.Gaps(t.Context())
	check(t, err)

	for i, position := range positionsOf(written) {
		if got := gaps.Count(position); got != int64(i+1) {
			t.Errorf("position %d is that of event %d, want %d", position, got, i+1)
		}
	}
}
