package log

import (
	"context"
	"errors"
	"fmt"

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
			update events e set encoding = r.form, body = r.body, size = 0
			from advanced, unnest($4::bigint[], $5::text[], $6::bytea[]) as r (position, form, body)
			where e.position = r.position and e.position = any($4) and ` + hasBody + `
			returning e.position
		)
		delete from data_keys where position = any(array(select position from erased))`

	storeWhole = `update events set encoding = $2, body = $3 where position = $1`

	// The comparison of rows is for events_by_object, as in a [Trail].
	selectExtent = `
		select count(*), count(*) filter (where ` + hasBody + `)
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

// spare has the version that an erasure keeps stored whole, in the commit that records the erasure. So from then on
// nothing that stays is built on what goes. That version may be in this very batch, which is therefore sent first.
func (t *Turn) spare(ctx context.Context, batch *pgx.Batch, kept events.Position) error {
	if err := t.connection.SendBatch(ctx, batch).Close(); err != nil {
		return rejectionOr(err)
	}

	*batch = pgx.Batch{}

	found, err := t.log.read(ctx, t.connection, 0, selectBases, []events.Position{kept})
	if err != nil && !errors.Is(err, ErrUnavailable) {
		return fmt.Errorf("%w: %w", ErrRejected, err)
	} else if err != nil || len(found) == 0 || found[0].Chain == nil {
		return err
	}

	found[0].Chain = nil
	encoding, body, dataKey := encode(t.key, &found[0])

	if batch.Queue(storeWhole, kept, encoding, body); dataKey != nil {
		batch.Queue(insertDataKeys, []events.Position{kept}, [][]byte{dataKey})
	}

	return nil
}

// Digester returns what stands for an event's body in the ledger.
type Digester func(*events.Event) [DigestSize]byte

// Erase destroys the bodies that the erasure at a position covers, and leaves each event its digest. It takes the newest
// first, so that no delta outlives its base. When it returns nil they are durably gone. It works a page at a time and
// outside the append lock, goes on from where an earlier call stopped, and may run in any number of processes at once.
func (l *Log) Erase(ctx context.Context, position events.Position, digest Digester) error {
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

func (l *Log) erasePage(ctx context.Context, erasure *events.Erasure, digest Digester) (more bool, err error) {
	var reached events.Position

	if err = l.pool.QueryRow(ctx, selectReached, erasure.Position).Scan(&reached); errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, Failure("find where an erasure stands", err)
	}

	trail := Trail{Name: erasure.Name}
	trail.Resource, trail.Namespace, trail.Through = erasure.Resource, erasure.Namespace, erasure.Through()

	if reached != 0 {
		trail.Through = reached - 1
	}

	page, err := l.Latest(ctx, trail)
	if err != nil || len(page) == 0 {
		return false, err
	}

	var (
		left  remnants
		batch pgx.Batch
	)

	for i := range page {
		if event := &page[i]; event.ErasedBy == 0 && erasure.Covers(event.Key, event.Position) {
			left.add(event, encodingErased, digest(event), erasure.Position)
		}
	}

	batch.Queue(PreferIndexes)
	batch.Queue(takeErasureLock)
	batch.Queue(eraseBodies, erasure.Position, reached, page[len(page)-1].Position, left.position, left.encoding, left.body)

	return true, Failure("erase bodies", l.pool.SendBatch(ctx, &batch).Close())
}
