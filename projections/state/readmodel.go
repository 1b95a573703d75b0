package state

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/events/log"
)

// ErrSuperseded means that a generation has been dropped in favour of a later one.
var ErrSuperseded = errors.New("another rebuild has replaced this generation of the read model")

// ErrTruncated means that the log ends before the read model does.
var ErrTruncated = errors.New("the log has lost event")

// Generation is one copy of the read model in Postgres.
type Generation int64

const (
	// eventsPerStep is more than a command can write, so every step takes at least one whole command.
	eventsPerStep = 5000

	insertGeneration = `insert into state_generations (active) values ($1) on conflict do nothing returning generation`
	selectActive     = `select generation from state_generations where active`
	selectCheckpoint = `select checkpoint, checksum from state_generations where generation = $1`

	// One statement, which does nothing unless the checkpoint is where the step began. So any number of
	// projectors can race, and one that stalls holds no lock.
	applyStep = `
		with advanced as (
			update state_generations set checkpoint = $3, checksum = $4
			where generation = $1 and checkpoint = $2 returning generation
		), changed as (
			select generation, resource, namespace, name, position
			from advanced, unnest($5::text[], $6::text[], $7::text[], $8::bigint[]) as c (resource, namespace, name, position)
		), removed as (
			delete from state_objects o using changed c
			where c.position = 0
			  and (o.generation, o.resource, o.namespace, o.name) = (c.generation, c.resource, c.namespace, c.name)
		)
		insert into state_objects select * from changed where position > 0
		on conflict (generation, resource, namespace, name) do update set position = excluded.position`

	lockGenerations = `lock table state_generations in exclusive mode`
	dropEarlier     = `delete from state_generations where generation < $1 or (active and generation > $1)`
	activate        = `update state_generations set active = true where generation = $1`
	dropOrphans     = `delete from state_objects where generation not in (select generation from state_generations)`

	selectReadModel = `
		select checkpoint, checksum,
		       array(select position from state_objects o where o.generation = g.generation order by position)
		from state_generations g where active`
)

// Active returns the generation that processes load from, and starts an empty one if there is none.
func Active(ctx context.Context, record *log.Log) (generation Generation, err error) {
	for {
		err = record.Pool().QueryRow(ctx, selectActive).Scan(&generation)
		if errors.Is(err, pgx.ErrNoRows) {
			err = record.Pool().QueryRow(ctx, insertGeneration, true).Scan(&generation)
		}

		if !errors.Is(err, pgx.ErrNoRows) {
			return generation, log.Failure("find the active read model", err)
		}
	}
}

// NewGeneration starts an empty generation beside the active one.
func NewGeneration(ctx context.Context, record *log.Log) (generation Generation, err error) {
	err = record.Pool().QueryRow(ctx, insertGeneration, false).Scan(&generation)

	return generation, log.Failure("start a read model", err)
}

// Project folds the next events into a generation. It returns the position reached, and whether more were waiting.
func Project(ctx context.Context, record *log.Log, generation Generation) (reached events.Position, more bool, err error) {
	var (
		checkpoint events.Position
		checksum   int64
	)

	err = record.Pool().QueryRow(ctx, selectCheckpoint, generation).Scan(&checkpoint, &checksum)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, false, ErrSuperseded
	} else if err != nil {
		return 0, false, log.Failure("read the checkpoint", err)
	}

	next, err := record.Envelopes(ctx, checkpoint, eventsPerStep)
	more = len(next) == eventsPerStep

	for len(next) > 0 && !next[len(next)-1].Last {
		next = next[:len(next)-1]
	}

	if err != nil || len(next) == 0 {
		return checkpoint, false, err
	}

	reached = next[len(next)-1].Position
	rows := foldRows(next)
	checksum += rows.checksum + checkpointDigest(reached) - checkpointDigest(checkpoint)

	failpoint.Reach(failpoint.BeforeProjection)

	var batch pgx.Batch

	batch.Queue(log.PreferIndexes)
	batch.Queue(applyStep, generation, checkpoint, reached, checksum,
		rows.resource, rows.namespace, rows.name, rows.position)

	return reached, more, log.Failure("update the read model", record.Pool().SendBatch(ctx, &batch).Close())
}

// digest is what a row adds to its generation's checksum, which wraps around. The bits are mixed so that errors
// do not cancel out. Zero, which stands for no row, adds nothing.
func digest(position events.Position) int64 {
	const multiplier = 0x5851f42d4c957f2d

	mixed := int64(position) * multiplier

	return (mixed ^ mixed>>32) * multiplier
}

// checkpointDigest ties a checksum to the checkpoint at which it holds.
func checkpointDigest(checkpoint events.Position) int64 { return digest(-checkpoint) }

// rows is what a run of events does to the read model. A position of zero removes the row.
type rows struct {
	resource, namespace, name []string
	position                  []int64
	checksum                  int64
}

func foldRows(run []events.Event) (result rows) {
	seen := make(map[events.Key]bool, len(run))

	for i := range slices.Backward(run) {
		event := &run[i]

		var position events.Position
		if leavesObject(event) {
			position = event.Position
		}

		result.checksum += digest(position) - digest(event.Previous)

		if !seen[event.Key] {
			seen[event.Key] = true
			result.resource = append(result.resource, event.Resource)
			result.namespace = append(result.namespace, event.Namespace)
			result.name = append(result.name, event.Name)
			result.position = append(result.position, int64(position))
		}
	}

	return result
}

// Activate switches to a generation, and drops the one that it replaces and any that an earlier rebuild left.
func Activate(ctx context.Context, record *log.Log, generation Generation) error {
	err := pgx.BeginFunc(ctx, record.Pool(), func(tx pgx.Tx) error {
		var batch pgx.Batch

		batch.Queue(lockGenerations)
		batch.Queue(selectCheckpoint, generation).QueryRow(func(row pgx.Row) error { return row.Scan(nil, nil) })
		batch.Queue(dropEarlier, generation)
		batch.Queue(activate, generation)

		return tx.SendBatch(ctx, &batch).Close()
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrSuperseded
	}

	if err == nil {
		_, err = record.Pool().Exec(ctx, dropOrphans)
	}

	return log.Failure("switch the read model", err)
}
