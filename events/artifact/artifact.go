// Package artifact keeps in Postgres what is uploaded for an object and is no event, such as a build's log.
//
// An artifact is a run of bytes that only grows. It is found by its owner's uid, so a later object of the same name
// starts with none. It is stored as chunks, each compressed and then sealed, since logs hold secrets.
package artifact

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/klauspost/compress/s2"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
)

// ErrNotFound means that nothing has been uploaded under a name, or that it has been removed since.
var ErrNotFound = errors.New("no such artifact")

const (
	chunkBytes = 256 << 10
	// A reader holds one page at a time. A page has room for the largest chunk, so none comes back empty.
	pageBytes  = 4 * chunkBytes
	pageChunks = 1000
)

// Store is every artifact. It is safe for concurrent use.
type Store struct {
	pool   *pgxpool.Pool
	record *log.Log
}

// NewStore returns the artifacts in the log's database. They never queue in front of a commit.
func NewStore(record *log.Log) *Store {
	return &Store{pool: record.ForThePast().Pool(), record: record}
}

// Owner is the object that an artifact belongs to.
type Owner struct {
	events.Key

	UID string
}

// Artifact is an artifact as it stood when it was looked up.
type Artifact struct {
	Size int64

	store     *Store
	id        int64
	namespace string
	chunks    int
}

// Chunk is bytes that arrived together.
type Chunk struct {
	// Time is when they were stored, by Postgres's clock.
	Time time.Time
	Data []byte
}

// querier is the pool, or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, arguments ...any) (pgx.Rows, error)
}

// Find returns an owner's artifact, or [ErrNotFound].
func (s *Store) Find(ctx context.Context, owner Owner, name string) (*Artifact, error) {
	const find = `select id, size from artifacts where uid = $1 and name = $2 and resource = $3 and namespace = $4`

	found := &Artifact{store: s, namespace: owner.Namespace}

	err := s.pool.QueryRow(ctx, find, owner.UID, name, owner.Resource, owner.Namespace).Scan(&found.id, &found.Size)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, log.Failure("find an artifact", err)
	}

	return found, nil
}

// Read yields the bytes from one offset up to another, which must not be beyond the size. It holds no connection
// while its caller has a chunk.
func (a *Artifact) Read(ctx context.Context, from, to int64) iter.Seq2[Chunk, error] {
	return a.read(ctx, a.store.pool, from, to)
}

func (a *Artifact) read(ctx context.Context, database querier, from, to int64) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		for from < to {
			page, err := a.page(ctx, database, from, to)
			if err != nil {
				yield(Chunk{}, err)

				return
			}

			for _, row := range page {
				data, err := a.open(row)
				if err != nil {
					yield(Chunk{}, err)

					return
				}

				start := row.Finish - int64(len(data))
				if start > from {
					yield(Chunk{}, fmt.Errorf("artifact %d lacks the bytes from %d to %d", a.id, from, start))

					return
				}

				if !yield(Chunk{Time: row.Time, Data: data[from-start : min(to, row.Finish)-start]}, nil) || row.Finish >= to {
					return
				}

				from = row.Finish
			}
		}
	}
}

type storedChunk struct {
	Finish int64
	Time   time.Time
	Body   []byte
}

func (a *Artifact) page(ctx context.Context, database querier, from, to int64) ([]storedChunk, error) {
	const page = `
		select finish, time, body from artifact_chunks
		where artifact = $1 and finish > $2 and finish <= $3 order by finish limit $4`

	rows, _ := database.Query(ctx, page, a.id, from, min(from+pageBytes, to+chunkBytes), pageChunks) // rows has the error

	chunks, err := pgx.CollectRows(rows, pgx.RowToStructByPos[storedChunk])
	if err == nil && len(chunks) == 0 {
		return nil, ErrNotFound
	}

	return chunks, log.Failure("read an artifact", err)
}

func (a *Artifact) seal(key *seal.Key, data []byte, finish int64) []byte {
	return key.Seal(s2.EncodeSnappy(nil, data), a.chunkContext(finish))
}

func (a *Artifact) open(chunk storedChunk) ([]byte, error) {
	data, err := a.store.record.Key().Open(chunk.Body, a.chunkContext(chunk.Finish))
	if err == nil {
		data, err = s2.Decode(nil, data)
	}

	if err != nil {
		return nil, fmt.Errorf("read artifact %d up to byte %d: %w", a.id, chunk.Finish, err)
	}

	return data, nil
}

// chunkContext keeps a chunk from opening at another offset, in another artifact or in another project.
func (a *Artifact) chunkContext(finish int64) []byte {
	return fmt.Appendf(nil, "artifact\x00%d\x00%s\x00%d", a.id, a.namespace, finish)
}
