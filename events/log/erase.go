package log

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
)

// DigestSize is that of what an erased event keeps in place of its body.
const DigestSize = 32

const (
	// A row that is in the way belongs to no event: a restore has taken that one back.
	insertErasure = `
		insert into pending_erasures (position, resource, namespace, name, through) values ($1, $2, $3, $4, $5)
		on conflict (position) do update set (resource, namespace, name, through, reached) = ($2, $3, $4, $5, 0)`

	selectErasures = `select position from pending_erasures order by position`
	selectReached  = `select reached from pending_erasures where position = $1`
	deleteErasure  = `delete from pending_erasures where position = $1`

	deleteExhibits = `delete from exhibits where (resource, namespace, name) = ($1, $2, $3) and position < $4`

	// Two erasures of one object may be pending, and would lock its rows in any order. The keys spell "deck" and "era".
	takeErasureLock = `select pg_advisory_xact_lock(1684366187, 6648417)`

	// One statement, which does nothing unless the erasure is where the step began.
	eraseBodies = `
		with advanced as (
			update pending_erasures set reached = $3 where position = $1 and reached = $2 returning 1
		), erased as (
			update events e set encoding = r.encoding, body = r.body, size = 0
			from advanced, unnest($4::bigint[], $5::text[], $6::bytea[]) as r (position, encoding, body)
			where e.position = r.position and e.position = any($4)
			  and e.encoding in ('` + encodingSnappy + `', '` + encodingSealed + `')
			returning e.position
		)
		delete from data_keys where position = any(array(select position from erased))`

	// The comparison of rows is for events_by_object, as in a [Trail].
	selectExtent = `
		select count(*), count(*) filter (where encoding in ('` + encodingSnappy + `', '` + encodingSealed + `'))
		from events
		where (resource, namespace, name, position) > ($1, $2, $3, 0)
		  and (resource, namespace, name, position) <= ($1, $2, $3, $4)`
)

// Extent counts the events of one key.
type Extent struct {
	Events int64
	// Intact is how many of them still have their bodies.
	Intact int64
}

// Extent returns that of a key, up to and including a position.
func (l *Log) Extent(ctx context.Context, key events.Key, through events.Position) (extent Extent, err error) {
	err = l.pool.QueryRow(ctx, selectExtent, key.Resource, key.Namespace, key.Name, through).
		Scan(&extent.Events, &extent.Intact)

	return extent, Failure("count an object's events", err)
}

// PendingErasures returns the positions of the erasures that are on record and have bodies left to destroy.
func (l *Log) PendingErasures(ctx context.Context) ([]events.Position, error) {
	rows, _ := l.pool.Query(ctx, selectErasures)
	found, err := pgx.CollectRows(rows, pgx.RowTo[events.Position])

	return found, Failure("list the pending erasures", err)
}

// Erase destroys the bodies that the erasure at a position covers, oldest first, and leaves each event its digest.
// When it returns nil they are durably gone. It works a page at a time and outside the append lock, goes on from
// where an earlier call stopped, and may run in any number of processes at once.
func (l *Log) Erase(ctx context.Context, position events.Position, digest func(*events.Event) [DigestSize]byte) error {
	// What is destroyed goes by the event, for which the ledger vouches, and not by the row.
	recorded, err := l.Page(ctx, Span{After: position - 1, Through: position})
	if err != nil {
		return err
	}

	var erasure *events.Erasure
	if len(recorded) > 0 {
		erasure = events.ErasureOf(&recorded[0])
	}

	for more := erasure != nil; more; {
		if more, err = l.erasePage(ctx, erasure, digest); err != nil {
			return err
		}
	}

	// This commit waits for the disk, and so for the steps before it.
	var batch pgx.Batch

	if erasure != nil {
		batch.Queue(deleteExhibits, erasure.Resource, erasure.Namespace, erasure.Name, position)
		batch.Queue(emptyQuoting, quotesOf(erasure.Key))
	}

	batch.Queue(deleteErasure, position)

	return Failure("finish an erasure", l.Persist(ctx, &batch))
}

func (l *Log) erasePage(
	ctx context.Context, erasure *events.Erasure, digest func(*events.Event) [DigestSize]byte,
) (more bool, err error) {
	trail := Trail{Name: erasure.Name}
	trail.Resource, trail.Namespace, trail.Through = erasure.Resource, erasure.Namespace, erasure.Through()

	if err = l.pool.QueryRow(ctx, selectReached, erasure.Position).Scan(&trail.After); errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, Failure("find where an erasure stands", err)
	}

	page, err := l.Earliest(ctx, trail)
	if err != nil || len(page) == 0 {
		return false, err
	}

	var (
		positions []events.Position
		encodings []string
		remnants  [][]byte
		batch     pgx.Batch
	)

	for i := range page {
		if event := &page[i]; event.ErasedBy == 0 && erasure.Covers(event.Key, event.Position) {
			encoding, remnant := encodeErased(event, digest(event), erasure.Position)
			positions, encodings, remnants = append(positions, event.Position), append(encodings, encoding), append(remnants, remnant)
		}
	}

	batch.Queue(PreferIndexes)
	batch.Queue(takeErasureLock)
	batch.Queue(eraseBodies, erasure.Position, trail.After, page[len(page)-1].Position, positions, encodings, remnants)

	return true, Failure("erase bodies", l.pool.SendBatch(ctx, &batch).Close())
}
