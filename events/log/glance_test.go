package log_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

func TestGlancesPassABoundedStretchEachAndMissNothing(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.exec(t, `
		insert into events (position, previous, cause, time, command, last, type, resource, namespace, name, uid, actor,
			impersonator, reason, size, encoding, body)
		select n, 0, 0, now(), gen_random_uuid(), true, 'Created', case when n in (1, 7001) then 'rare' else 'common' end,
			'n' || n % 2, 'o' || n % 50, '', 'u' || n % 6000, '', '', 0, 'snappy', '' from generate_series(1, 12000) as n`)

	record := db.Log
	trail := func(resource, namespace, name, user string) log.Trail {
		return log.Trail{
			Span: log.Span{Scope: events.Scope{Resource: resource, Namespace: namespace}, Through: 12000}, Name: name, User: user,
		}
	}

	for _, c := range []struct {
		trail log.Trail
		found []int
	}{
		{trail("rare", "", "", ""), []int{1, 0, 1}},
		{trail("", "n1", "", "u1"), []int{1, 1}},
		{trail("", "n0", "", ""), []int{1000, 1000, 1000, 1000, 1000, 1000, 0}},
		{trail("common", "n0", "o2", ""), []int{100, 100, 40}},
	} {
		var counts []int

		for rest := c.trail; rest.Through > 0; {
			found, through, err := record.Glance(t.Context(), rest)
			check(t, err)

			counts, rest.Through = append(counts, len(found)), through
		}

		if !slices.Equal(counts, c.found) {
			t.Errorf("%+v: the glances found %v, want %v", c.trail, counts, c.found)
		}
	}
}

func TestAPageOfABusyNamespacePassesNoOther(t *testing.T) {
	t.Parallel()

	db := newDatabase(t)
	db.exec(t, `
		insert into events (position, previous, cause, time, command, last, type, resource, namespace, name, uid, actor,
			impersonator, reason, size, encoding, body)
		select n, 0, 0, now(), gen_random_uuid(), true, 'Created', 'configmaps', case when n < 20000 then 'then' else 'now' end,
			'o', '', '', '', '', 0, 'snappy', '' from generate_series(1, 50000) as n;
		analyze events`)

	connection, err := pgx.Connect(t.Context(), db.url)
	check(t, err)

	defer connection.Close(t.Context())

	// The first page of the one lies behind all of the other, and so does the last page of the other.
	for _, namespace := range []string{"then", "now"} {
		statements, arguments := log.Trail{Span: log.Span{Scope: events.Scope{Namespace: namespace}, Through: 50000}}.Statements()

		for _, statement := range statements {
			if !strings.Contains(statement, " limit ") {
				continue // it reads the whole trail
			}

			rows, _ := connection.Query(t.Context(), "explain analyze "+statement, arguments...)
			lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
			check(t, err)

			if plan := strings.Join(lines, "\n"); !inOrder.MatchString(plan) {
				t.Errorf("for %s, the plan is:\n%s", namespace, plan)
			}
		}
	}
}

var inOrder = regexp.MustCompile(`Index Scan (Backward )?using events_by_namespace .*actual .* rows=(250|5000|1000) `)
