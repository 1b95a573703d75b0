package log

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
)

// Postgres cannot skip through an index by itself, so these queries recurse: one descent for each step.
const (
	selectLastWholeCommand = `
		select coalesce((select position from events where position <= $1 and last order by position desc limit 1), 0)`

	// Time never decreases along the log, so bisecting positions needs no index of its own.
	selectPositionAt = `
		with recursive bounds (low, high) as (
			select 0::bigint, $2::bigint
			union all
			select case when reached then middle else low end, case when reached then high else middle - 1 end
			from bounds,
			     lateral (select high - (high - low) / 2 as middle) as halfway,
			     lateral (select coalesce(
			     	(select time <= $1 from events where position <= middle order by position desc limit 1), true) as reached) as probe
			where low < high
		)
		select max(low) from bounds`

	selectNth = `select position, command from events order by position offset $1::bigint - 1 limit 1`

	selectGaps = `
		select (select max(position) from events where position < jump.position), position
		from events jump where resource = '` + events.Recoveries + `'`

	selectResources = `
		with recursive found (resource) as (
			select min(resource) from events
			union all
			select (select min(resource) from events where resource > found.resource) from found where resource is not null
		)
		select resource from found where resource is not null`

	// It continues a query that has the key as k, and the position as $1. Only events_by_object can serve a
	// comparison of rows, whereas equalities can lead Postgres through a whole namespace.
	standingPosition = `
		coalesce((
			select position from (
				select resource, namespace, name, position, type from events
				where (resource, namespace, name, position) <= (k.resource, k.namespace, k.name, $1)
				order by resource desc, namespace desc, name desc, position desc limit 1
			) as e where (e.resource, e.namespace, e.name) = (k.resource, k.namespace, k.name) and type <> 'Deleted'
		), 0)`

	selectStandingOne = `
		select ` + standingPosition + ` from (values ($2::text, $3::text, $4::text)) as k (resource, namespace, name)`

	selectStanding = `
		with recursive keys (resource, namespace, name, step) as (
			select $2::text collate "C", $4::text collate "C", $5::text collate "C", 0
			union all
			select next.*, step + 1 from keys, lateral (
				select resource, namespace, name from events e
				where (e.resource, e.namespace, e.name) > (keys.resource, keys.namespace, keys.name)
				order by resource, namespace, name limit 1
			) as next
			where next.resource = $2 and $3 in ('', next.namespace) and step < 1000
		)
		select namespace, name, ` + standingPosition + ` from keys k where step > 0 order by step`
)

// LastWholeCommand returns the end of the last whole command at or before a position, or zero.
func (l *Log) LastWholeCommand(ctx context.Context, position events.Position) (end events.Position, err error) {
	err = l.pool.QueryRow(ctx, selectLastWholeCommand, position).Scan(&end)

	return end, Failure("find the end of a command", err)
}

// PositionAt returns where the log ended at a time, looking no further than head.
func (l *Log) PositionAt(ctx context.Context, when time.Time, head events.Position) (events.Position, error) {
	var position events.Position
	if err := l.pool.QueryRow(ctx, selectPositionAt, when, head).Scan(&position); err != nil {
		return 0, Failure("find the position of a time", err)
	}

	return l.LastWholeCommand(ctx, position)
}

// Nth returns the mark of the log's nth event, counting from one, or none if it is shorter. It walks that far.
func (l *Log) Nth(ctx context.Context, n uint64) (mark Mark, err error) {
	err = l.pool.QueryRow(ctx, selectNth, n).Scan(&mark.Position, (*[16]byte)(&mark.Command))
	if errors.Is(err, pgx.ErrNoRows) {
		return Mark{}, nil
	}

	return mark, Failure("count events", err)
}

// Resources returns, sorted, every resource that has ever had an object.
func (l *Log) Resources(ctx context.Context) ([]string, error) {
	rows, _ := l.pool.Query(ctx, selectResources)
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])

	return found, Failure("list resources", err)
}

// StandingOne returns the version that an object had at a position, or zero if it did not exist then.
func (l *Log) StandingOne(ctx context.Context, key events.Key, at events.Position) (version events.Position, err error) {
	err = l.pool.QueryRow(ctx, selectStandingOne, at, key.Resource, key.Namespace, key.Name).Scan(&version)

	return version, Failure("find a past version", err)
}

// Standing returns the next keys that a resource has ever had in a namespace, or in all, each with the version
// that it had at a position, or zero. It returns none once there are no more.
func (l *Log) Standing(
	ctx context.Context, namespace string, after events.Key, at events.Position,
) ([]events.Version, error) {
	rows, _ := l.pool.Query(ctx, selectStanding, at, after.Resource, namespace, after.Namespace, after.Name)
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (version events.Version, err error) {
		version.Key.Resource = after.Resource
		err = row.Scan(&version.Key.Namespace, &version.Key.Name, &version.Position)

		return version, err
	})

	return found, Failure("list past versions", err)
}

// Gap is a stretch of positions that a recovery has jumped over: those above After, and below Before.
type Gap struct{ After, Before events.Position }

// Gaps are all those of a log.
type Gaps []Gap

// Gaps returns the log's.
func (l *Log) Gaps(ctx context.Context) (Gaps, error) {
	rows, _ := l.pool.Query(ctx, selectGaps)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Gap])

	return found, Failure("list the recoveries", err)
}

// Count returns how many events there are up to one at a position.
func (g Gaps) Count(position events.Position) int64 {
	count := position

	for _, gap := range g {
		if gap.Before <= position {
			count -= gap.Before - gap.After - 1
		}
	}

	return int64(count)
}
