package main

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/tests/servers"
)

const (
	bytesEach unit = " B"

	// Each object changes often enough to be stored whole again, if its changes call for that.
	diskObjects, diskChanges = 8, 500
	// diskFields of 64 bytes make 20 KB.
	diskFields = 320

	// Every table counts, with its indexes, TOAST and dead rows. A row of outcomes is pruned within two minutes and its
	// space is used again, so that table is measured apart.
	selectSizes = `
		select sum(pg_total_relation_size(relid)) filter (where relname <> 'outcomes')::float8,
		       sum(pg_total_relation_size(relid)) filter (where relname = 'outcomes')::float8
		from pg_stat_user_tables`
	selectProjected = `select checkpoint = (select max(position) from events) from state_generations where active`
)

// diskLoad changes one field at a time, of objects that are random and so do not compress.
type diskLoad struct {
	resource string
	// fields is how many of them take turns.
	fields int
}

// footprint is the size of the database, or what a change adds to that.
type footprint struct{ kept, outcomes float64 }

func diskRows() []row {
	measured := func(name string, l diskLoad, part func(footprint) float64) row {
		return row{name: name, unit: bytesEach, decklogOnly: true, measure: func(t *target, ctx context.Context) (float64, error) {
			added, err := l.measure(ctx, t)
			return part(added), err
		}}
	}
	kept := func(f footprint) float64 { return f.kept }
	outcomes := func(f footprint) float64 { return f.outcomes }
	return []row{
		measured("a change to 20 KB, always of one field", diskLoad{"configmaps", 1}, kept),
		measured("a change to 20 KB, of each field in turn", diskLoad{"configmaps", diskFields}, kept),
		measured("a change to a Secret of 20 KB, always of one field", diskLoad{"secrets", 1}, kept),
		measured("a change to a Secret of 20 KB, of each field in turn", diskLoad{"secrets", diskFields}, kept),
		measured("a write's outcome, until it is pruned", diskLoad{"configmaps", 2}, outcomes),
	}
}

func (l diskLoad) measure(ctx context.Context, t *target) (footprint, error) {
	collection := "/api/v1/namespaces/default/" + l.resource
	name := func(i int) string { return fmt.Sprintf("large-%d-%d", l.fields, i%diskObjects) }

	if _, err := t.drive(ctx, creates(diskObjects, func(i int) servers.Request {
		fields := make([]string, diskFields)
		for field := range fields {
			fields[field] = randomField(field, -i-1)
		}
		return post(collection, fmt.Appendf(nil, `{"metadata":{"name":%q},"data":{%s}}`, name(i), strings.Join(fields, ",")))
	})); err != nil {
		return footprint{}, err
	}
	before, err := t.footprint(ctx)
	if err != nil {
		return footprint{}, err
	}
	const changes = diskObjects * diskChanges
	change := func(i int) servers.Request {
		const stride = 7 // so that neighbours do not change one after the other
		return mergePatch(collection+"/"+name(i), `{"data":{`+randomField(i/diskObjects*stride%l.fields, i)+`}}`)
	}
	if _, err := t.drive(ctx, load{count: changes, want: http.StatusOK, clients: diskObjects, request: change}); err != nil {
		return footprint{}, err
	}
	after, err := t.footprint(ctx)
	return footprint{(after.kept - before.kept) / changes, (after.outcomes - before.outcomes) / changes}, err
}

// randomField has a value of 40 characters, in base64 so that a Secret takes it too.
func randomField(field, version int) string {
	random, _ := hex.DecodeString(digest(field, version)) // it is in hex
	return fmt.Sprintf(`"key-%d":%q`, field, base64.StdEncoding.EncodeToString(random[:30]))
}

// footprint waits until the ledger and the read model hold every write.
func (t *target) footprint(ctx context.Context) (size footprint, err error) {
	if err := t.administrator.Answers(ctx, "/history/v1/ledger/checkpoint"); err != nil {
		return size, err
	}
	running := t.server.(*servers.Decklog) //nolint:forcetypeassert // that is what the suite starts
	database, err := pgx.Connect(ctx, running.DatabaseURL("postgres"))
	if err != nil {
		return size, fmt.Errorf("connect to Postgres: %w", err)
	}
	defer database.Close(ctx)
	for projected := false; !projected && err == nil; time.Sleep(100 * time.Millisecond) {
		err = database.QueryRow(ctx, selectProjected).Scan(&projected)
	}
	if err == nil {
		err = database.QueryRow(ctx, selectSizes).Scan(&size.kept, &size.outcomes)
	}
	return size, err
}
