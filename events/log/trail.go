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

// Each breadth of trail has statements of its own, so that even a generic plan goes by the right index.
const (
	inTrail = `position > $1 and position <= $2 and ($6 = '' or $6 in (actor, impersonator))
		and (coalesce(cardinality($7::text[]), 0) = 0 or lower(type) = any($7)) and `
	ofObject    = inTrail + `resource = $3 and namespace = $4 and name = $5`
	ofNamespace = inTrail + `$3 in ('', resource) and namespace = $4 and $5 = ''`
	ofAll       = inTrail + `$3 in ('', resource) and $4 = '' and $5 = ''`
)

type trailStatements struct{ forward, backward, ends string }

func statementsWhere(condition string) trailStatements {
	return trailStatements{
		forward: `with candidates as (select *, position as place from events where ` + condition +
			` order by position limit 250)` + selectWithinBudget,
		backward: `with candidates as (select *, -position as place from events where ` + condition +
			` order by position desc limit 250)` + selectWithinBudget,
		// An object's first event in the span names the one before the span, unless it created the object.
		ends: `select resource, (min(array[position, previous]))[2], max(position) from events where ` + condition +
			` group by namespace, resource, name order by namespace, resource, name`,
	}
}

var objectTrail, namespaceTrail, wholeTrail = statementsWhere(ofObject), statementsWhere(ofNamespace), statementsWhere(ofAll)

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
	return []any{t.After, t.Through, t.Resource, t.Namespace, t.Name, t.User, t.Types}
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
