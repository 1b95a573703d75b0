package log

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/decklog/decklog/events/seal"
)

// The row of sealing_key is the authority on which key seals. Whatever stores sealed bytes reads it in the same
// transaction, under a lock that a rotation waits for: the append lock, or else that of the row. So however long a
// process has stalled, it cannot leave something under a former key behind the back of [Log.Reseal].
//
// key_holders only keeps a rotation from disturbing anyone. Nothing that is stored depends on it.

var (
	// ErrWrongKey means that the database needs a sealing key that this process does not have.
	ErrWrongKey = errors.New("seal.key lacks a key that this database is sealed under")
	// ErrSwitched means that another rotation has overtaken this one.
	ErrSwitched = errors.New("the database has been switched to another key meanwhile")
)

// HolderTimeout is how long a process counts as running after its last [Log.Hold].
const HolderTimeout = 10 * time.Second

const (
	selectSealing = `select fingerprint, former, switches from sealing_key`

	upsertHolder = `
		with held as (
			insert into key_holders (process, name, held, sealing, seen) values ($1, $2, $3, $4, now())
			on conflict (process) do update set (held, sealing, seen) = ($3, $4, now())
		) ` + selectSealing

	selectHolders = `select process, name, held, sealing from key_holders where seen > now() - $1::interval order by name`
	deleteHolders = `delete from key_holders where process = $1 or seen < now() - interval '1 hour'`

	switchKey = `
		update sealing_key set fingerprint = $1, former = array_remove(former || fingerprint, $1), switches = switches + 1
		where switches = $2`
)

// Sealing says which keys the database needs, by their fingerprints.
type Sealing struct {
	// Current seals whatever is written.
	Current string
	// Former are those that rows may still be sealed under.
	Former []string

	switches int64
}

// Needed lists them all.
func (s Sealing) Needed() []string { return append([]string{s.Current}, s.Former...) }

// Apply makes key seal as the database does, or fails with [ErrWrongKey].
func (s Sealing) Apply(key *seal.Key) error {
	held := key.Fingerprints()
	for _, needed := range s.Needed() {
		if !slices.Contains(held, needed) {
			return lacking(key, needed)
		}
	}

	key.Use(s.Current)

	return nil
}

func lacking(key *seal.Key, needed string) error {
	return fmt.Errorf("%w (it has %s, but not %s): restore the original seal.key, or copy the one that a rotation wrote",
		ErrWrongKey, key.Fingerprints(), needed)
}

func scanSealing(row pgx.Row) (sealing Sealing, err error) {
	err = row.Scan(&sealing.Current, &sealing.Former, &sealing.switches)
	if errors.Is(err, pgx.ErrNoRows) {
		return sealing, fmt.Errorf("%w: it has no sealing key yet; run `decklog init`", ErrSchema)
	}

	return sealing, Failure("read sealing_key", err)
}

func checkKey(ctx context.Context, pool *pgxpool.Pool, key *seal.Key) error {
	sealing, err := scanSealing(pool.QueryRow(ctx, selectSealing))
	if err != nil {
		return err
	}

	return sealing.Apply(key)
}

// Sealing returns the keys that the database needs now.
func (l *Log) Sealing(ctx context.Context) (Sealing, error) {
	return scanSealing(l.pool.QueryRow(ctx, selectSealing))
}

// KeyFor returns the key with which a transaction must seal what it stores. No switch can pass that transaction.
func (l *Log) KeyFor(ctx context.Context, tx pgx.Tx) (*seal.Key, error) {
	sealing, err := scanSealing(tx.QueryRow(ctx, selectSealing+` for share`))
	if err != nil {
		return nil, err
	}

	key, err := l.only(sealing.Current)

	return key, Failure("seal", err)
}

func (l *Log) only(fingerprint string) (*seal.Key, error) {
	if key := l.key.Only(fingerprint); key != nil {
		return key, nil
	}

	return nil, lacking(l.key, fingerprint)
}

// Holder is a running process.
type Holder struct {
	Process uuid.UUID
	// Name is for people.
	Name string
	// Held are the keys in its file.
	Held []string
	// Sealing is the one with which it seals what it sends.
	Sealing string
}

// Hold records what a process has, and returns what the database needs.
func (l *Log) Hold(ctx context.Context, holder Holder) (Sealing, error) {
	return scanSealing(l.pool.QueryRow(ctx, upsertHolder, [16]byte(holder.Process), holder.Name, holder.Held, holder.Sealing))
}

// Release records that a process has stopped, and forgets those that died long ago.
func (l *Log) Release(ctx context.Context, process uuid.UUID) error {
	_, err := l.pool.Exec(ctx, deleteHolders, [16]byte(process))

	return Failure("release the keys", err)
}

// Holders lists the running processes.
func (l *Log) Holders(ctx context.Context) ([]Holder, error) {
	rows, _ := l.pool.Query(ctx, selectHolders, HolderTimeout)
	holders, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (holder Holder, err error) {
		err = row.Scan((*[16]byte)(&holder.Process), &holder.Name, &holder.Held, &holder.Sealing)

		return holder, err
	})

	return holders, Failure("list the running processes", err)
}

// Switch durably makes one of the log's keys the one that seals, unless there has been a switch since from was read.
func (l *Log) Switch(ctx context.Context, from Sealing, fingerprint string) error {
	if _, err := l.only(fingerprint); err != nil {
		return err
	}

	return l.updateSealing(ctx, "switch the key", switchKey, fingerprint, from.switches)
}

func (l *Log) updateSealing(ctx context.Context, doing, statement string, arguments ...any) error {
	var (
		batch   pgx.Batch
		updated bool
	)

	batch.Queue(statement, arguments...).Exec(func(tag pgconn.CommandTag) error {
		updated = tag.RowsAffected() > 0

		return nil
	})

	if err := l.Persist(ctx, &batch); err != nil || updated {
		return Failure(doing, err)
	}

	return ErrSwitched
}
