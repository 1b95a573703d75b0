package artifact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events/log"
)

// MaxChunks bounds the rows of an artifact that is uploaded a few bytes at a time.
const MaxChunks = 100_000

// Why an append is refused. Nothing of it is then stored.
var (
	ErrGap           = errors.New("the offset is beyond the end of the artifact")
	ErrDiffers       = errors.New("the artifact already holds other bytes at that offset")
	ErrTooManyChunks = fmt.Errorf("an artifact may be uploaded in at most %d pieces", MaxChunks)
)

// Append makes an owner's artifact hold data at an offset, and creates it if need be. Whatever part of data is there
// already is passed over, so a repeat is harmless. It returns the artifact's size, with a refusal too.
func (s *Store) Append(ctx context.Context, owner Owner, name string, offset int64, data []byte) (int64, error) {
	// The update changes nothing. It is there to lock the row, so that appends take turns.
	const claim = `
		insert into artifacts (resource, namespace, object, uid, name) values ($1, $2, $3, $4, $5)
		on conflict (uid, name) do update set size = artifacts.size returning id, size, chunks`

	tx, err := s.pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return 0, log.Failure("append to an artifact", err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // it fails once the transaction has committed

	a := &Artifact{store: s, namespace: owner.Namespace}

	err = tx.QueryRow(ctx, claim, owner.Resource, owner.Namespace, owner.Name, owner.UID, name).Scan(&a.id, &a.Size, &a.chunks)
	if err != nil {
		return 0, log.Failure("append to an artifact", err)
	}

	if data, err = a.unstored(ctx, tx, offset, data); err != nil {
		return a.Size, err
	}

	if err := a.extend(ctx, tx, data); err != nil {
		return a.Size, err
	}

	return a.Size, log.Failure("append to an artifact", tx.Commit(ctx))
}

// unstored returns the part of data that lies beyond the artifact's end, if the rest is what the artifact holds.
func (a *Artifact) unstored(ctx context.Context, database querier, offset int64, data []byte) ([]byte, error) {
	if offset > a.Size {
		return nil, ErrGap
	}

	for chunk, err := range a.read(ctx, database, offset, min(a.Size, offset+int64(len(data)))) {
		if err != nil {
			return nil, err
		}

		var same bool
		if data, same = bytes.CutPrefix(data, chunk.Data); !same {
			return nil, ErrDiffers
		}
	}

	return data, nil
}

// extend adds data at the end, all or nothing. Its caller must be the only writer.
func (a *Artifact) extend(ctx context.Context, tx pgx.Tx, data []byte) error {
	const extend = `
		with grown as (update artifacts set size = $2, chunks = $3 where id = $1)
		insert into artifact_chunks (artifact, finish, body) select $1, * from unnest($4::bigint[], $5::bytea[])`

	key, err := a.store.record.KeyFor(ctx, tx)
	if err != nil {
		return err
	}

	var (
		size     = a.Size
		finishes []int64
		bodies   [][]byte
	)

	for piece := range slices.Chunk(data, chunkBytes) {
		size += int64(len(piece))
		finishes, bodies = append(finishes, size), append(bodies, a.seal(key, piece, size))
	}

	chunks := a.chunks + len(bodies)
	if chunks > MaxChunks {
		return ErrTooManyChunks
	}

	if _, err := tx.Exec(ctx, extend, a.id, size, chunks, finishes, bodies); err != nil {
		return log.Failure("append to an artifact", err)
	}

	a.Size, a.chunks = size, chunks

	return nil
}

// Stage begins an artifact for an object that does not exist yet. Nobody can find it until [Artifact.Assign]. It
// goes with the object that it is staged under, or after [StagingTime].
func (s *Store) Stage(ctx context.Context, under Owner) (*Artifact, error) {
	const stage = `insert into artifacts (resource, namespace, object, uid) values ($1, $2, $3, $4) returning id`

	staged := &Artifact{store: s, namespace: under.Namespace}
	err := s.pool.QueryRow(ctx, stage, under.Resource, under.Namespace, under.Name, under.UID).Scan(&staged.id)

	return staged, log.Failure("stage an artifact", err)
}

// Extend adds data to a staged artifact.
func (a *Artifact) Extend(ctx context.Context, data []byte) error {
	tx, err := a.store.pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return log.Failure("append to an artifact", err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // it fails once the transaction has committed

	if err := a.extend(ctx, tx, data); err != nil {
		return err
	}

	return log.Failure("append to an artifact", tx.Commit(ctx))
}

// Assign gives a staged artifact, whole, to an owner in the namespace in which it was staged.
func (a *Artifact) Assign(ctx context.Context, owner Owner, name string) error {
	const assign = `update artifacts set resource = $2, object = $3, uid = $4, name = $5 where id = $1`

	result, err := a.store.pool.Exec(ctx, assign, a.id, owner.Resource, owner.Name, owner.UID, name)
	if err == nil && result.RowsAffected() == 0 {
		return ErrNotFound
	}

	return log.Failure("assign an artifact", err)
}

// Discard removes a staged artifact, unless it has been assigned.
func (a *Artifact) Discard(ctx context.Context) error {
	_, err := a.store.pool.Exec(ctx, `delete from artifacts where id = $1 and name is null`, a.id)

	return log.Failure("discard an artifact", err)
}
