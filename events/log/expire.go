package log

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
)

const (
	// expiryStretch is how many events a step passes, of any resource.
	expiryStretch = 2000

	// Time never decreases along the log, so the events that are old enough come first, and no more than one other is read.
	selectAged = `
		with recursive aged (position, previous, resource, type, step) as (
			select coalesce(max(reached), 0), 0::bigint, '' collate "C", '', 0 from expiry
			union all
			select e.position, e.previous, e.resource, e.type, step + 1 from aged, lateral (
				select * from events where position > aged.position order by position limit 1
			) as e
			where e.time <= now() - $1::interval and step < $2
		)
		select position, previous, resource, type from aged where step > 0 order by step`

	// A body that another process has expired or erased meanwhile is left as it is.
	expireBodies = `
		update events e set encoding = r.form, body = r.body, size = 0
		from unnest($1::bigint[], $2::text[], $3::bytea[]) as r (position, form, body)
		where e.position = r.position and e.position = any($1) and encoding = '` + encodingSnappy + `'`

	advanceExpiry = `
		insert into expiry (reached) values ($1)
		on conflict (only_row) do update set reached = greatest(expiry.reached, $1)`
)

// Expire destroys the bodies of [events.Fleeting] resources that have been out of date for [events.Retention], and
// leaves each event its digest. It passes each event once, records nothing in the log, and may run in any number of
// processes at once.
func (l *Log) Expire(ctx context.Context, digest Digester) error {
	for {
		due, reached, err := l.nextDue(ctx)
		if err != nil || reached == 0 {
			return err
		}

		if err := l.expire(ctx, due, digest); err != nil {
			return err
		}

		if _, err := l.pool.Exec(ctx, advanceExpiry, reached); err != nil {
			return Failure("note how far bodies have expired", err)
		}
	}
}

// outdating is a body, and the event that put it out of date.
type outdating struct{ body, by events.Position }

// nextDue passes the next events that are old enough. It returns the bodies that they outdated, and the last one's position.
func (l *Log) nextDue(ctx context.Context) (due []outdating, reached events.Position, err error) {
	var event events.Event

	rows, _ := l.pool.Query(ctx, selectAged, events.Retention, expiryStretch)
	_, err = pgx.ForEachRow(rows, []any{&event.Position, &event.Previous, &event.Resource, &event.Type}, func() error {
		for _, body := range [...]events.Position{event.Previous, event.Position} {
			if body != 0 && event.Outdates(event.Key, body) {
				due = append(due, outdating{body, event.Position})
			}
		}

		return nil
	})

	return due, event.Position, Failure("look for bodies that have expired", err)
}

func (l *Log) expire(ctx context.Context, due []outdating, digest Digester) error {
	positions := make([]events.Position, len(due))
	for i := range due {
		positions[i] = due[i].body
	}

	for len(due) > 0 {
		page, err := l.At(ctx, positions...)
		if err != nil {
			return err
		}

		var (
			left  remnants
			batch pgx.Batch
		)

		for i := range page {
			if page[i].ErasedBy == 0 {
				left.add(&page[i], encodingExpired, digest(&page[i]), due[i].by)
			}
		}

		batch.Queue(PreferIndexes)
		batch.Queue(takeErasureLock)
		batch.Queue(expireBodies, left.position, left.encoding, left.body)

		if err := l.pool.SendBatch(ctx, &batch).Close(); err != nil {
			return Failure("expire bodies", err)
		}

		due, positions = due[len(page):], positions[len(page):]
	}

	return nil
}
