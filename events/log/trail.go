package log

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
)

// Trail selects the events of one object, of a namespace or of the whole log.
type Trail struct {
	Span

	// Name needs a Resource. With it, an empty Namespace is that of a cluster-scoped object.
	Name string
	// User, if set, must be the actor or the impersonator.
	User string
	// Types, if any, are in lower case.
	Types []string
}

const (
	// An object's events are walked one descent at a time, by a comparison of rows that only events_by_object can
	// serve. Given equalities, Postgres takes events_by_namespace whenever it thinks that the namespace is small.
	afterPlace  = `(select * from events where (resource, namespace, name, position) > ($3, $4, $5, `
	ascending   = `) order by resource, namespace, name, position limit 1)`
	beforePlace = `(select * from events where (resource, namespace, name, position) <= ($3, $4, $5, `
	descending  = `) order by resource desc, namespace desc, name desc, position desc limit 1)`
	ofObject    = ` as e where (e.resource, e.namespace, e.name) = ($3, $4, $5) and e.position > $1 and e.position <= $2`

	walkForward = `with recursive walk as (select e.* from ` + afterPlace + `$1` + ascending + ofObject + `
		union all select e.* from walk, lateral ` + afterPlace + `walk.position` + ascending + ofObject + `)
		select * from walk`
	walkBackward = `with recursive walk as (select e.* from ` + beforePlace + `$2` + descending + ofObject + `
		union all select e.* from walk, lateral ` + beforePlace + `walk.position - 1` + descending + ofObject + `)
		select * from walk`

	scan = `select * from events where position > $1 and position <= $2 and $5 = ''`
	// Only events_by_namespace has the order of namespace and position. Given an equality, Postgres would drop the first,
	// and go through the whole log for any namespace that has many events, however long ago they were.
	inNamespace    = ` and namespace = any(array[$4::text])`
	inAnyNamespace = ` and $4 = ''`

	whoAndWhat = `($6 = '' or $6 in (actor, impersonator))
		and (coalesce(cardinality($7::text[]), 0) = 0 or lower(type) = any($7))`
	byWhomAndWhat = ` as trail where ` + whoAndWhat
)

type trailStatements struct{ forward, backward, ends, glance string }

func pageOf(source, order, place string) string {
	return `with candidates as (select *, ` + place + ` as place from (` + source + `)` + byWhomAndWhat + order +
		` limit 250)` + selectWithinBudget
}

// An object's first event in the span names the one before the span, unless it created the object.
func endsOf(source string) string {
	return `select resource, (min(array[position, previous]))[2], max(position) from (` + source + `)` + byWhomAndWhat +
		` group by namespace, resource, name order by namespace, resource, name`
}

// Each walk stops at the first event that it finds, so what lies between the ends costs nothing.
const endsOfObject = `select first.resource, first.previous, last.position
	from (select * from (` + walkForward + `)` + byWhomAndWhat + ` limit 1) as first,
	     (select * from (` + walkBackward + `)` + byWhomAndWhat + ` limit 1) as last`

func scanning(where, forward, backward string) trailStatements {
	source := scan + where + ` and $3 in ('', resource)`

	return trailStatements{
		forward:  pageOf(source, forward, `position`),
		backward: pageOf(source, backward, `-position`),
		ends:     endsOf(source),
		// It leaves out no resource, so that its limit counts every row that is read.
		glance: glanceOf(scan+where+backward, scanStretch),
	}
}

var (
	// A walk yields its events in order. Sorting them would have it go all the way for each page.
	objectTrail = trailStatements{
		pageOf(walkForward, ``, `position`), pageOf(walkBackward, ``, `-position`), endsOfObject,
		glanceOf(walkBackward, walkStretch),
	}
	namespaceTrail = scanning(inNamespace, ` order by namespace, position`, ` order by namespace desc, position desc`)
	wholeTrail     = scanning(inAnyNamespace, ` order by position`, ` order by position desc`)
)

func (t Trail) statements() trailStatements {
	switch {
	case t.Name != "":
		return objectTrail
	case t.Namespace != "":
		return namespaceTrail
	default:
		return wholeTrail
	}
}

func (t Trail) arguments() []any {
	arguments := []any{t.After, t.Through, t.Resource, t.Namespace, t.Name, t.User, t.Types}
	if t.Name != "" {
		return arguments
	}

	// A scan is planned each time. A generic plan takes every span for a short one, and so may read all of it and sort.
	return append([]any{pgx.QueryExecModeCacheDescribe}, arguments...)
}

// Earliest returns the first events of a trail, oldest first, and none once it is exhausted.
func (l *Log) Earliest(ctx context.Context, trail Trail) ([]events.Event, error) {
	return l.query(ctx, trail.statements().forward, trail.arguments()...)
}

// Latest returns the last events of a trail, newest first, and none once it is exhausted.
func (l *Log) Latest(ctx context.Context, trail Trail) ([]events.Event, error) {
	return l.query(ctx, trail.statements().backward, trail.arguments()...)
}

// Ends are the two events between which a trail took an object.
type Ends struct {
	Resource string
	// Before is the object's last event before the trail, or zero if it did not exist then.
	Before, Last events.Position
}

// Ends returns those of each object in a trail, ordered by namespace, resource and name.
func (l *Log) Ends(ctx context.Context, trail Trail) ([]Ends, error) {
	rows, _ := l.pool.Query(ctx, trail.statements().ends, trail.arguments()...)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Ends])

	return found, Failure("read what a span changed", err)
}

const selectEndOfCommand = `select position from events where position >= $1 and last order by position limit 1`

// EndOfCommand returns the last position of the command that wrote an event.
func (l *Log) EndOfCommand(ctx context.Context, position events.Position) (end events.Position, err error) {
	err = l.pool.QueryRow(ctx, selectEndOfCommand, position).Scan(&end)

	return end, Failure("find the end of a command", err)
}
