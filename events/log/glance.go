package log

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
)

const (
	// A glance passes so many events of the log or of a namespace, and so many of one object, which take a descent each.
	scanStretch, walkStretch = 5000, 100
	maxSightings             = 1000

	// These leave out no resource, so that the limit counts every row that is read.
	backFromEnd = `select * from events where position > $1 and position <= $2 and $5 = ''`
	backAll     = backFromEnd + ` and $4 = '' order by position desc`
	// Only events_by_namespace has this order. Given an equality, Postgres would go back through the whole log for any
	// namespace that has many events, however long ago they were.
	backNamespace = backFromEnd + ` and namespace = any(array[$4::text]) order by namespace desc, position desc`
)

// glanceOf also selects the last event of a full stretch, wanted or not, since the next glance begins below it.
func glanceOf(source string, stretch int) string {
	most := strconv.Itoa(stretch)

	return `select position, previous, time, resource, wanted, nth = ` + most + ` from (
			select *, row_number() over () as nth from (
				select position, previous, time, resource, $3 in ('', resource) and ` + whoAndWhat + ` as wanted
				from (` + source + ` limit ` + most + `) as stretch
			) as judged
		) as counted where wanted or nth = ` + most + ` limit ` + strconv.Itoa(maxSightings)
}

// Sighting is as much of an event as it takes to count it, or to decide whether to read it.
type Sighting struct {
	Position, Previous events.Position
	Time               time.Time
	Resource           string
}

// Glance returns the last events of a trail, newest first. Unlike [Log.Latest] it passes only a bounded stretch, however
// few match. Rest is the Through of what it has not looked at, and the trail's After if that is nothing.
func (l *Log) Glance(ctx context.Context, trail Trail) (found []Sighting, rest events.Position, err error) {
	var (
		seen         Sighting
		wanted, last bool
	)

	// It is planned each time. A generic plan takes every span for a short one, and so may read all of it and sort.
	rows, _ := l.pool.Query(ctx, trail.statements().glance,
		append([]any{pgx.QueryExecModeCacheDescribe}, trail.arguments()...)...)

	_, err = pgx.ForEachRow(rows, []any{&seen.Position, &seen.Previous, &seen.Time, &seen.Resource, &wanted, &last},
		func() error {
			if wanted {
				found = append(found, seen)
			}

			return nil
		})

	if rest = trail.After; last || len(found) == maxSightings {
		rest = seen.Position - 1
	}

	return found, rest, Failure("glance at the log", err)
}
