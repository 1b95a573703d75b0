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

	rows, _ := l.pool.Query(ctx, trail.statements().glance, trail.arguments()...)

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
