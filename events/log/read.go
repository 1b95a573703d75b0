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

// The mark is sought as the last event up to there. Given an equality, Postgres plans to scan a log that is small, and
// keeps that plan while it grows.
const selectHead = `
	select coalesce((select max(position) from events), 0),
	       $1::bigint > 0 and not coalesce(
	       	(select position = $1 and command = $2 from events where position <= $1 order by position desc limit 1), false)`

// headTimeout keeps refusals prompt when Postgres hangs rather than fails.
const headTimeout = 2 * time.Second

// Head returns the end of the log. It covers every write that was acknowledged before the call. It fails
// with [ErrSchema] or [ErrRestored] if the database has become unfit to use.
func (l *Log) Head(ctx context.Context, known Mark) (Head, error) {
	ctx, cancel := context.WithTimeout(ctx, headTimeout)
	defer cancel()

	var (
		head  Head
		found fitness
	)

	err := l.pool.QueryRow(ctx, selectHead+selectFitness, known.Position, [16]byte(known.Command)).
		Scan(&head.Position, &head.Rewound, &found.schema, &found.settled)
	if err == nil {
		return head, l.vet(ctx, known, head, found)
	}

	if ctx.Err() == nil {
		// When Postgres restarts, every pooled connection is dead. Find that out once.
		l.pool.Reset()
		l.past.Reset()
	}

	return head, Failure("look up the head", err)
}

// Span selects the events of a scope whose positions are above After, up to and including Through.
type Span struct {
	events.Scope

	After, Through events.Position
}

const (
	eventColumns = `position, previous, cause, time, command, last, type, resource, namespace, name, uid, actor,
		impersonator, reason, encoding, body`
	inSpan = `position > $1 and position <= $2 and $3 in ('', resource) and $4 in ('', namespace)`

	// Whatever reads bodies stops after 4 MiB of them, counted as they are once decoded.
	selectWithinBudget = `
		select ` + storedColumns + `
		from (select *, sum(size) over (order by place) - size as bytes_before from candidates) as e
		where bytes_before < 4194304 order by place`

	selectPage = `
		with candidates as (select *, position as place from events where ` + inSpan + ` order by position limit 1000)` +
		selectWithinBudget

	selectAt = `
		with candidates as (
			select * from unnest($1::bigint[]) with ordinality as wanted (position, place) join events using (position)
		)` + selectWithinBudget

	selectTimeAfter = `select time from events where position > $1 order by position limit 1`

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

// At returns the events at the given positions, in the order given: at least the first, and as many as make up
// a page. It is an error if one is missing.
func (l *Log) At(ctx context.Context, positions ...events.Position) ([]events.Event, error) {
	found, err := l.query(ctx, selectAt, positions)
	if err != nil {
		return nil, err
	}

	for i, position := range positions[:min(len(positions), max(len(found), 1))] {
		if i == len(found) || found[i].Position != position {
			return nil, fmt.Errorf("the log lacks event %d", position)
		}
	}

	return found, nil
}

// TimeAfter returns the time of the first event after a position.
func (l *Log) TimeAfter(ctx context.Context, position events.Position) (when time.Time, err error) {
	err = l.pool.QueryRow(ctx, selectTimeAfter, position).Scan(&when)

	return when, Failure("read the time of an event", err)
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
