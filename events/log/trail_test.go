package log_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

var waysIn = regexp.MustCompile(`events_by_|events_pkey|Seq Scan on events`)

func TestATrailGoesByItsIndexUnderEitherSortOfPlan(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.exec(t, `
		insert into events (position, previous, cause, time, command, last, type, resource, namespace, name, uid, actor,
			impersonator, reason, size, encoding, body)
		select n, 0, 0, now(), gen_random_uuid(), true, 'Created', 'configmaps', 'n' || n % 200, 'o' || n % 5000,
			'', '', '', '', 0, 'snappy', '' from generate_series(1, 20000) as n;
		analyze events`)

	connection, err := pgx.Connect(t.Context(), db.url)
	check(t, err)

	defer connection.Close(t.Context())

	span := log.Span{Scope: events.Scope{Namespace: "n1"}, Through: 20000}
	object := log.Trail{Span: span, Name: "o1"}
	object.Resource = "configmaps"

	for index, trail := range map[string]log.Trail{"events_by_object": object, "events_by_namespace": {Span: span}} {
		statements, arguments := trail.Statements()

		for _, statement := range statements {
			for _, mode := range []string{"force_generic_plan", "force_custom_plan"} {
				_, err := connection.Exec(t.Context(), fmt.Sprintf("deallocate all; set plan_cache_mode = %s; prepare trail as %s", mode, statement))
				check(t, err)

				rows, _ := connection.Query(t.Context(), "explain execute trail($1, $2, $3, $4, $5, $6, $7)",
					append([]any{pgx.QueryExecModeSimpleProtocol}, arguments...)...)
				lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
				check(t, err)

				if plan := strings.Join(lines, "\n"); !strings.Contains(plan, index) ||
					len(waysIn.FindAllString(plan, -1)) != strings.Count(plan, index) {
					t.Errorf("under %s, the plan does not use %s alone:\n%s", mode, index, plan)
				}
			}
		}
	}
}
