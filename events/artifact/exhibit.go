package artifact

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/s2"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

// ErrAltered means that what is stored under a digest does not have it.
var ErrAltered = errors.New("the stored bytes do not match the digest that the log has for them")

// Exhibit is bytes that an object's events name by digest. Unlike an [Artifact] it never changes, and outlives its object.
// Only an erasure of that object removes it.
type Exhibit struct {
	Of     events.Key
	Digest string

	head       events.Position
	compressed []byte
}

// DigestOf returns the name of an exhibit with this content.
func DigestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// NewExhibit prepares content for [Store.Keep]. An erasure after head will remove it.
func NewExhibit(of events.Key, content []byte, head events.Position) *Exhibit {
	return &Exhibit{Of: of, Digest: DigestOf(content), head: head, compressed: s2.EncodeSnappy(nil, content)}
}

// Keep stores exhibits durably, in one commit. One that is there already takes no more room.
func (s *Store) Keep(ctx context.Context, exhibits []*Exhibit) error {
	const keep = `
		insert into exhibits (resource, namespace, name, digest, position, body) values ($1, $2, $3, $4, $5, $6)
		on conflict (resource, namespace, name, digest) do update set position = greatest(exhibits.position, $5)`

	return log.Failure("keep an exhibit", pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted},
		func(tx pgx.Tx) error {
			key, err := s.record.KeyFor(ctx, tx)
			if err != nil {
				return err
			}

			var batch pgx.Batch

			batch.Queue(log.CommitDurably)

			for _, e := range exhibits {
				batch.Queue(keep, e.Of.Resource, e.Of.Namespace, e.Of.Name, e.Digest, e.head, key.Seal(e.compressed, e.context()))
			}

			return tx.SendBatch(ctx, &batch).Close()
		}))
}

// Exhibit returns an object's exhibit once it has checked the digest, or [ErrNotFound].
func (s *Store) Exhibit(ctx context.Context, of events.Key, digest string) ([]byte, error) {
	const find = `select body from exhibits where (resource, namespace, name, digest) = ($1, $2, $3, $4)`

	var body []byte

	err := s.pool.QueryRow(ctx, find, of.Resource, of.Namespace, of.Name, digest).Scan(&body)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, log.Failure("read an exhibit", err)
	}

	if body, err = s.record.Key().Open(body, (&Exhibit{Of: of, Digest: digest}).context()); err == nil {
		body, err = s2.Decode(nil, body)
	}

	if err != nil || DigestOf(body) != digest {
		return nil, ErrAltered
	}

	return body, nil
}

func (e *Exhibit) context() []byte {
	return fmt.Appendf(nil, "exhibit\x00%s\x00%s\x00%s\x00%s", e.Of.Resource, e.Of.Namespace, e.Of.Name, e.Digest)
}

// SealedExhibits lets a rotation of the sealing key reach the exhibits.
var SealedExhibits = log.SealedColumn{
	Name:  "exhibits.body",
	Page:  `select id, resource, namespace, name, digest, body from exhibits where id > $1 order by id limit 16`,
	Start: []any{0},
	Scan: func(row pgx.CollectableRow) (cell log.Cell, err error) {
		var (
			id int64
			e  Exhibit
		)

		err = row.Scan(&id, &e.Of.Resource, &e.Of.Namespace, &e.Of.Name, &e.Digest, &cell.Sealed)
		cell.Row, cell.Context = []any{id}, e.context()

		return cell, err
	},
	Replace: `update exhibits set body = $1 where id = $3 and substr(body, 1, length($2::bytea)) = $2`,
}
