package log

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
)

// ErrRestored means that the database has been put back to an earlier state. To use it as it is would give out
// positions a second time, and let in whoever has been shut out since.
var ErrRestored = errors.New("the database was restored, or has lost commits, and `decklog recover` has not finished on it")

const (
	// selectFitness continues the look-up of the head, so that no request is served and no batch committed without it.
	// Both of its parts go by an index, which matters where a scan is ruled out.
	selectFitness = `,
		(select version_id from goose_db_version order by id desc limit 1),
		exists (select from residence
			where only_row and held_at is null and events_table = 'events'::regclass and written_by = xmin)`

	selectUnaccounted = `
		select $1::bigint > 0 and not exists (select from events where position = $1 and command = $2)
		   and not exists (select from events where resource = '` + events.Recoveries + `' and position > $1)`

	hold = `
		update residence set held_at = coalesce(held_at, (select max(position) from events), 0) returning held_at`
	release = `
		update residence set held_at = null, events_table = 'events'::regclass, written_by = pg_current_xact_id()::xid`
)

// fitness is what can make a database unusable while a process is connected to it.
type fitness struct {
	schema  int
	settled bool
}

// vet returns an error if the log must not be used, going by one look-up of the head.
func (l *Log) vet(ctx context.Context, known Mark, head Head, found fitness) error {
	switch err := compareSchema(found.schema); {
	case err != nil || l.recovering:
		return err
	case !found.settled:
		return ErrRestored
	case !head.Rewound || !l.refusesRewinds:
		return nil
	}

	err := l.AccountsFor(ctx, known)
	if errors.Is(err, ErrRestored) {
		// Processes that have not read as far, or that start later, cannot tell by themselves.
		return errors.Join(err, Failure("hold the database", l.pool.QueryRow(ctx, hold).Scan(nil)))
	}

	return err
}

// RefuseRewinds has the log hold the database until it is recovered, if it ever lacks the mark of a caller of
// [Log.Head] or [Log.Begin]. Without that they only report the rewind. Call it before the log is shared.
func (l *Log) RefuseRewinds() { l.refusesRewinds = true }

// AccountsFor returns [ErrRestored] unless the log has a mark, or a later recovery which explains why it does not.
func (l *Log) AccountsFor(ctx context.Context, mark Mark) error {
	var unaccounted bool

	err := l.pool.QueryRow(ctx, selectUnaccounted, mark.Position, [16]byte(mark.Command)).Scan(&unaccounted)
	if err != nil || !unaccounted {
		return Failure("look for an event", err)
	}

	return fmt.Errorf("%w: it no longer has event %d", ErrRestored, mark.Position)
}

// Quarantine has every other process refuse the database until [Log.EndQuarantine], even if this one dies. It returns where
// the log ended when it was first held. Call it before the log is shared.
func (l *Log) Quarantine(ctx context.Context) (since events.Position, err error) {
	l.recovering = true

	var batch pgx.Batch

	batch.Queue(CommitDurably)
	batch.Queue(hold).QueryRow(func(row pgx.Row) error { return row.Scan(&since) })
	err = l.pool.SendBatch(ctx, &batch).Close()

	return since, Failure("hold the database", err)
}

// EndQuarantine opens the database to services, where it now is.
func (l *Log) EndQuarantine(ctx context.Context) error {
	var batch pgx.Batch

	batch.Queue(CommitDurably)
	batch.Queue(release)

	return Failure("release the database", l.pool.SendBatch(ctx, &batch).Close())
}
