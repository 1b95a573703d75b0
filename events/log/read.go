package log

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
)

// Mark is a place in one history. After a restore from backup a position can come round again, but not with
// the same command.
type Mark struct {
	Position events.Position
	Command  uuid.UUID
}

// Head is the end of the log, as seen from a reader's [Mark].
type Head struct {
	Position events.Position
	// Rewound means that the log no longer holds the reader's mark.
	Rewound bool
}

const selectHead = `
	select coalesce((select max(position) from events), 0),
	       $1::bigint > 0 and not exists (select from events where position = $1 and command = $2)`

// headTimeout keeps refusals prompt when Postgres hangs rather than fails.
const headTimeout = 2 * time.Second

// Head returns the end of the log. It covers every write that was acknowledged before the call.
func (l *Log) Head(ctx context.Context, known Mark) (Head, error) {
	ctx, cancel := context.WithTimeout(ctx, headTimeout)
	defer cancel()

	var head Head

	err := l.pool.QueryRow(ctx, selectHead, known.Position, [16]byte(known.Command)).Scan(&head.Position, &head.Rewound)
	if err != nil && ctx.Err() == nil {
		// When Postgres restarts, every pooled connection is dead. Find that out once.
		l.pool.Reset()
	}

	return head, Failure("look up the head", err)
}

// Span selects the events of a scope whose positions are above After, up to and including Through.
type Span struct {
	events.Scope

	After, Through events.Position
}

const (
	eventColumns = `position, previous, cause, time, command, last, type, resource, namespace, name, uid, actor, reason,
		encoding, body`
	inSpan = `position > $1 and position <= $2 and $3 in ('', resource) and $4 in ('', namespace)`

	// A page ends after 1,000 events or 4 MiB of stored bodies, whichever comes first.
	selectPage = `
		select ` + eventColumns + ` from (
			select *, sum(octet_length(body)) over (order by position) - octet_length(body) as bytes_before
			from (select * from events where ` + inSpan + ` order by position limit 1000) as first_events
		) as page where bytes_before < 4194304 order by position`

	selectAt = `select ` + eventColumns + ` from events where position = any($1) order by position`

	selectEnvelopes = `
		select position, previous, last, type, resource, namespace, name from events
		where position > $1 order by position limit $2`

	selectSuperseded = `
		select distinct on (resource, namespace, name) resource, namespace, name, previous from events
		where ` + inSpan + ` order by resource, namespace, name, position`
)

// Page returns the first events of a span, in order, and none once the span is exhausted. No database
// snapshot outlives the call, so the caller may be as slow as it likes.
func (l *Log) Page(ctx context.Context, span Span) ([]events.Event, error) {
	return l.query(ctx, selectPage, span.After, span.Through, span.Resource, span.Namespace)
}

// At returns the events at the given distinct positions, in order. It is an error if one is missing.
func (l *Log) At(ctx context.Context, positions ...events.Position) ([]events.Event, error) {
	found, err := l.query(ctx, selectAt, positions)
	if err == nil && len(found) != len(positions) {
		return nil, fmt.Errorf("the log lacks %d of the events at %d to %d",
			len(positions)-len(found), positions[0], positions[len(positions)-1])
	}

	return found, err
}

func (l *Log) query(ctx context.Context, query string, arguments ...any) ([]events.Event, error) {
	rows, err := l.pool.Query(ctx, query, arguments...)
	if err != nil {
		return nil, Failure("read events", err)
	}
	defer rows.Close()

	var found []events.Event

	for rows.Next() {
		var (
			event    events.Event
			encoding string
			stored   []byte
		)

		err := rows.Scan(&event.Position, &event.Previous, &event.Cause, &event.Time, (*[16]byte)(&event.Command),
			&event.Last, &event.Type, &event.Resource, &event.Namespace, &event.Name, &event.UID, &event.Actor.Name,
			&event.Reason, &encoding, &stored)
		if err != nil {
			return nil, Failure("read events", err)
		}

		event.Time = event.Time.UTC()

		if err := l.decode(&event, encoding, stored); err != nil {
			return nil, err
		}

		found = append(found, event)
	}

	return found, Failure("read events", rows.Err())
}

// Envelopes returns up to limit events after a position, with only their Position, Previous, Last, Type and Key.
func (l *Log) Envelopes(ctx context.Context, after events.Position, limit int) ([]events.Event, error) {
	rows, _ := l.pool.Query(ctx, selectEnvelopes, after, limit)
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (event events.Event, err error) {
		err = row.Scan(&event.Position, &event.Previous, &event.Last, &event.Type,
			&event.Resource, &event.Namespace, &event.Name)

		return event, err
	})

	return found, Failure("read envelopes", err)
}

// Superseded returns each object that a span changed, at the version it had when the span began. The position
// is zero for one that did not exist then.
func (l *Log) Superseded(ctx context.Context, span Span) ([]events.Version, error) {
	rows, _ := l.pool.Query(ctx, selectSuperseded, span.After, span.Through, span.Resource, span.Namespace)
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (version events.Version, err error) {
		err = row.Scan(&version.Key.Resource, &version.Key.Namespace, &version.Key.Name, &version.Position)

		return version, err
	})

	return found, Failure("read superseded versions", err)
}
