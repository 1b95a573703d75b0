package log

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/delta"
)

// Every event that leaves this package has its whole body, or none. Those that are stored as deltas are made whole here.

// minChainedBytes is the size below which a delta saves less than it costs to look its base up.
const minChainedBytes = 1024

const (
	storedColumns = eventColumns + `, size,
		case when encoding like '%` + sealedSuffix + `' then (select data_key from data_keys k where k.position = e.position) end`

	// Each is sought as the last event up to there, for the same reason as in [selectHead].
	selectBases = `
		select ` + storedColumns + ` from unnest($1::bigint[]) as wanted,
		lateral (select * from events where position <= wanted order by position desc limit 1) as e`
)

// MayChain reports whether an event may be stored as a delta from its object's previous version. No body that expires
// may be a base.
func MayChain(event *events.Event, previousUID string, previousSealed bool) bool {
	return len(event.Body) >= minChainedBytes && event.UID == previousUID && event.Sealed == previousSealed &&
		!events.IsFleeting(event.Resource)
}

// querier is a pool, or the connection of a turn.
type querier interface {
	Query(ctx context.Context, query string, arguments ...any) (pgx.Rows, error)
}

// lostBaseError is the position of a base that has no body.
type lostBaseError events.Position

func (e lostBaseError) Error() string {
	return fmt.Sprintf("it is a delta from event %d, whose body is gone", events.Position(e))
}

func (l *Log) query(ctx context.Context, query string, arguments ...any) ([]events.Event, error) {
	for lost := lostBaseError(0); ; {
		found, err := l.read(ctx, l.pool, 0, query, arguments...)

		// An erasure may come between the reading of a delta and that of its base. It has then destroyed the delta too, or
		// stored it whole, so only damage fails twice in the same place.
		again, isLost := errors.AsType[lostBaseError](err)
		if !isLost || again == lost {
			return found, err
		}

		lost = again
	}
}

// read returns the events that a query selects, which are so many deltas away from those that were asked for. It takes one
// more query for each level of bases that is not among them.
func (l *Log) read(ctx context.Context, from querier, depth int, query string, arguments ...any) ([]events.Event, error) {
	found, sizes, err := l.scan(ctx, from, query, arguments...)
	if err != nil || len(sizes) == 0 {
		return found, err
	}

	atHand := make(map[int64]*events.Event, 2*len(found))
	for i := range found {
		atHand[int64(found[i].Position)] = &found[i]
	}

	var (
		deltas  []*events.Event
		lacking []int64
	)

	for i := range found {
		if chain := found[i].Chain; chain != nil {
			if deltas = append(deltas, &found[i]); atHand[chain.Base] == nil {
				lacking = append(lacking, chain.Base)
			}
		}
	}

	if len(lacking) > 0 && depth < delta.MaxDepth {
		slices.Sort(lacking)

		bases, err := l.read(ctx, from, depth+1, selectBases, slices.Compact(lacking))
		if err != nil {
			return nil, err
		}

		for i := range bases {
			atHand[int64(bases[i].Position)] = &bases[i]
		}
	}

	slices.SortFunc(deltas, func(a, b *events.Event) int { return int(a.Position - b.Position) })

	for _, event := range deltas {
		if err := complete(event, atHand[event.Chain.Base], sizes[event.Position]); err != nil {
			return nil, unreadable(event, err)
		}
	}

	return found, nil
}

// complete gives a delta its body. Whoever can write to Postgres must not get a Secret opened into another object.
func complete(event, base *events.Event, size int) (err error) {
	switch {
	case base == nil || base.Key != event.Key || base.UID != event.UID || base.Sealed != event.Sealed:
		return fmt.Errorf("it is a delta from event %d, which is no version that it may be built on", event.Chain.Base)
	case base.ErasedBy != 0:
		return lostBaseError(base.Position)
	case base.Chain.Depth() >= delta.MaxDepth:
		return fmt.Errorf("it is more than %d deltas away from a whole body", delta.MaxDepth)
	}

	event.Chain.BaseSize, event.Chain.Earlier = len(base.Body), base.Chain
	event.Body, err = event.Chain.Delta.Apply(base.Body, size)

	return err
}

// scan leaves each delta without a body, and returns the size that this is to have.
func (l *Log) scan(
	ctx context.Context, from querier, query string, arguments ...any,
) (found []events.Event, sizes map[events.Position]int, err error) {
	rows, err := from.Query(ctx, query, arguments...)
	if err != nil {
		return nil, nil, Failure("read events", err)
	}
	defer rows.Close()

	var (
		event         events.Event
		encoding      string
		body, dataKey []byte
		size          int
	)

	columns := []any{
		&event.Position, &event.Previous, &event.Cause, &event.Time, (*[16]byte)(&event.Command), &event.Last, &event.Type,
		&event.Resource, &event.Namespace, &event.Name, &event.UID, &event.Actor.Name, &event.Actor.Impersonator,
		&event.Reason, &encoding, &body, &size, &dataKey,
	}

	for sizes = map[events.Position]int{}; rows.Next(); found, event = append(found, event), (events.Event{}) {
		if err := rows.Scan(columns...); err != nil {
			return nil, nil, Failure("read events", err)
		}

		event.Time = event.Time.UTC()

		if err := l.decode(&event, encoding, body, dataKey); err != nil {
			return nil, nil, err
		}

		if event.Chain != nil {
			sizes[event.Position] = size
		}
	}

	return found, sizes, Failure("read events", rows.Err())
}
