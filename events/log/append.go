package log

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

// ErrRejected means that Postgres would not store some value of a batch. Nothing was committed, and trying the
// same batch again cannot help.
var ErrRejected = errors.New("the database cannot store this")

// Entry is everything that one command leaves in the log.
type Entry struct {
	Deadline time.Time
	Outcome  *events.Outcome
	Events   []events.Event
	// Quotes are the objects whose erasure is to destroy the outcome too.
	Quotes []events.Key
}

const (
	insertEvents = `
		insert into events (` + eventColumns + `, size)
		select * from unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::timestamptz[], $5::uuid[], $6::boolean[],
			$7::text[], $8::text[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[],
			$15::text[], $16::bytea[], $17::integer[])`

	// A key that is in the way belongs to no event: a restore has taken that one back.
	insertDataKeys = `
		insert into data_keys (position, data_key) select * from unnest($1::bigint[], $2::bytea[])
		on conflict (position) do update set data_key = excluded.data_key`

	// A commit that writes nothing waits for no standby. An outcome that was found on record may come from a
	// commit that never reached one, so the turn that repeats it must write.
	rewriteOutcomes = `update outcomes set deadline = deadline where command = any($1)`

	requireBefore = `select require_before($1)`

	insertOutcomes = `
		insert into outcomes (command, deadline, outcome, quotes)
		select * from unnest($1::uuid[], $2::timestamptz[], $3::bytea[], $4::bytea[])`
)

// maxKeyBytes lets every key fit in a Postgres index, whose entries end at 2,704 bytes. A longer one would stop
// the read models for good, since they may skip no event.
const maxKeyBytes = 2048

// Commit stores the entries, all or none, in one round trip unless there is an erasure. When it returns nil they are
// durable. After any error but [ErrRejected] they may be too: the next turn finds out, in [Turn.Settled].
func (t *Turn) Commit(ctx context.Context, entries []Entry) error {
	var (
		rows      eventRows
		earliest  time.Time
		commands  = make([][16]byte, len(entries))
		deadlines = make([]time.Time, len(entries))
		outcomes  = make([][]byte, len(entries))
		quotes    = make([][]byte, len(entries))
	)

	for i, entry := range entries {
		sealed, err := seal.Marshal(t.key, entry.Outcome, outcomeContext(entry.Outcome.Command))
		if err != nil {
			return fmt.Errorf("%w: %w", ErrRejected, err)
		}

		commands[i], deadlines[i], outcomes[i] = entry.Outcome.Command, entry.Deadline, sealed
		quotes[i] = quotesOf(entry.Quotes...)

		if len(entry.Events) > 0 && (earliest.IsZero() || entry.Deadline.Before(earliest)) {
			earliest = entry.Deadline
		}

		for j := range entry.Events {
			if key := entry.Events[j].Key; len(key.Resource)+len(key.Namespace)+len(key.Name) > maxKeyBytes {
				return fmt.Errorf("%w: a resource, namespace and name may take %d bytes together", ErrRejected, maxKeyBytes)
			}

			rows.add(t.key, &entry.Events[j])
		}
	}

	var batch pgx.Batch

	rows.queue(&batch)

	for _, erasure := range rows.erasures {
		if err := t.spare(ctx, &batch, erasure.Kept); err != nil {
			return err
		}
	}

	batch.Queue(insertOutcomes, commands, deadlines, outcomes, quotes)

	if len(t.found) > 0 {
		batch.Queue(rewriteOutcomes, t.found)
	}

	if !earliest.IsZero() {
		batch.Queue(requireBefore, earliest)
	}

	return t.commit(ctx, &batch)
}

func (t *Turn) commit(ctx context.Context, batch *pgx.Batch) error {
	batch.Queue(`commit`)

	return rejectionOr(sendCommit(ctx, t.connection, batch))
}

func rejectionOr(err error) error {
	if rejection, ok := errors.AsType[*pgconn.PgError](err); ok && isAboutValues(rejection) {
		return fmt.Errorf("%w: %s", ErrRejected, rejection.Message)
	}

	return Failure("commit", err)
}

// isAboutValues goes by SQLSTATE class: data exception, constraint violation, program limit.
func isAboutValues(rejection *pgconn.PgError) bool {
	class := rejection.Code[:2]

	return class == "22" || class == "23" || class == "54"
}

// eventRows holds events column by column, as one INSERT takes them.
type eventRows struct {
	position, previous, cause                                                        []int64
	time                                                                             []time.Time
	command                                                                          [][16]byte
	last                                                                             []bool
	eventType, resource, namespace, name, uid, actor, impersonator, reason, encoding []string
	body                                                                             [][]byte
	size                                                                             []int

	// These are the rows of data_keys.
	sealed  []int64
	dataKey [][]byte

	// These are the rows of pending_erasures.
	erasures []*events.Erasure
}

func (r *eventRows) add(key *seal.Key, event *events.Event) {
	encoding, body, dataKey := encode(key, event)
	if dataKey != nil {
		r.sealed, r.dataKey = append(r.sealed, int64(event.Position)), append(r.dataKey, dataKey)
	}

	if erasure := events.ErasureOf(event); erasure != nil {
		r.erasures = append(r.erasures, erasure)
	}

	r.position = append(r.position, int64(event.Position))
	r.previous = append(r.previous, int64(event.Previous))
	r.cause = append(r.cause, int64(event.Cause))
	r.time = append(r.time, event.Time)
	r.command = append(r.command, event.Command)
	r.last = append(r.last, event.Last)
	r.eventType = append(r.eventType, string(event.Type))
	r.resource = append(r.resource, event.Resource)
	r.namespace = append(r.namespace, event.Namespace)
	r.name = append(r.name, event.Name)
	r.uid = append(r.uid, event.UID)
	r.actor = append(r.actor, event.Actor.Name)
	r.impersonator = append(r.impersonator, event.Actor.Impersonator)
	r.reason = append(r.reason, event.Reason)
	r.encoding = append(r.encoding, encoding)
	r.body = append(r.body, body)
	r.size = append(r.size, len(event.Body))
}

func (r *eventRows) queue(batch *pgx.Batch) {
	batch.Queue(insertEvents, r.position, r.previous, r.cause, r.time, r.command, r.last, r.eventType, r.resource,
		r.namespace, r.name, r.uid, r.actor, r.impersonator, r.reason, r.encoding, r.body, r.size)

	if len(r.sealed) > 0 {
		batch.Queue(insertDataKeys, r.sealed, r.dataKey)
	}

	for _, erasure := range r.erasures {
		batch.Queue(insertErasure, erasure.Position, erasure.Resource, erasure.Namespace, erasure.Name, erasure.Through())
	}
}
