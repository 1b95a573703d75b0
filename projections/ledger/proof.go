package ledger

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

// ErrOutOfRange means that a proof was asked for of something that the tree does not hold.
var ErrOutOfRange = errors.New("the ledger does not hold that")

// Inclusion proves that an event is in the tree of a size.
type Inclusion struct {
	Index int64 `json:"index"`
	Size  int64 `json:"size"`
	// Leaf is the event's encoding, whose hash the proof starts from.
	Leaf   []byte           `json:"leaf"`
	Hashes tlog.RecordProof `json:"hashes"`
}

// Consistency proves that the tree of one size is the beginning of the tree of another.
type Consistency struct {
	From   int64          `json:"from"`
	Size   int64          `json:"size"`
	Hashes tlog.TreeProof `json:"hashes"`
}

// ProveInclusion returns a proof that it has checked against the head.
func (l *Ledger) ProveInclusion(ctx context.Context, head *Head, position events.Position, size int64) (*Inclusion, error) {
	tree, err := l.treeOf(ctx, head, size)
	if err != nil {
		return nil, err
	}

	rows, err := l.readLeaves(ctx, selectByPosition, int64(position), int64(position))
	if err != nil {
		return nil, err
	}

	found, err := l.record.Page(ctx, log.Span{After: position - 1, Through: position})

	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0 && len(found) > 0 && position <= head.Position:
		return nil, fmt.Errorf("%w: event %d has no leaf", ErrInconsistent, position)
	case len(rows) == 0 || rows[0].Leaf >= size:
		return nil, fmt.Errorf("%w: none of its first %d events is at position %d", ErrOutOfRange, size, position)
	case len(found) == 0:
		return nil, fmt.Errorf("%w: the log has lost event %d", ErrInconsistent, position)
	}

	_, digest := head.keys.commit(&found[0])
	proof := &Inclusion{Index: rows[0].Leaf, Size: size, Leaf: encodeLeaf(&found[0], digest)}

	if proof.Hashes, err = tlog.ProveRecord(size, proof.Index, l.hashes(ctx)); err != nil {
		return nil, err
	}

	if tlog.CheckRecord(proof.Hashes, size, tree.Hash, proof.Index, tlog.RecordHash(proof.Leaf)) != nil {
		return nil, fmt.Errorf("%w: event %d, or the stored hashes, are not what was signed", ErrInconsistent, position)
	}

	return proof, nil
}

// ProveConsistency returns a proof that it has checked against the head.
func (l *Ledger) ProveConsistency(ctx context.Context, head *Head, from, size int64) (*Consistency, error) {
	tree, err := l.treeOf(ctx, head, size)
	if err != nil {
		return nil, err
	}

	_, proof, err := l.prefix(ctx, tree, from)

	return &Consistency{From: from, Size: size, Hashes: proof}, err
}

func (l *Ledger) treeOf(ctx context.Context, head *Head, size int64) (tlog.Tree, error) {
	tree, _, err := l.prefix(ctx, head.Tree, size)

	return tree, err
}

// prefix returns the tree of the first leaves of a trusted one, and the proof that it is that.
func (l *Ledger) prefix(ctx context.Context, whole tlog.Tree, size int64) (tlog.Tree, tlog.TreeProof, error) {
	if size == whole.N {
		return whole, tlog.TreeProof{}, nil
	} else if size < 1 || size > whole.N {
		return tlog.Tree{}, nil, fmt.Errorf("%w: the size %d is not from 1 to %d", ErrOutOfRange, size, whole.N)
	}

	root, err := tlog.TreeHash(size, l.hashes(ctx))
	if err != nil {
		return tlog.Tree{}, nil, err
	}

	proof, err := tlog.ProveTree(whole.N, size, l.hashes(ctx))
	if err == nil && tlog.CheckTree(proof, whole.N, whole.Hash, size, root) != nil {
		err = errDamaged
	}

	return tlog.Tree{N: size, Hash: root}, proof, err
}
