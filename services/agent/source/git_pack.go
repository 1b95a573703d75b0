package source

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// packReader stores a pack's objects as they arrive. It checks each size before it makes room, which go-git's parser
// cannot be made to do: a few bytes of a delta can stand for gigabytes.
type packReader struct {
	*mirror

	limits   limits
	expanded int64
	stored   map[int64]plumbing.Hash // by offset

	// Deltas that came before their bases.
	early     map[base][]delta
	earlySize int64
}

// base is how a delta names the object that it changes: by one of the two.
type base struct {
	offset int64
	id     plumbing.Hash
}

type delta struct {
	offset  int64
	changes []byte
}

func (m *mirror) receive(ctx context.Context, pack io.Reader, limits limits) error {
	scanner := packfile.NewScanner(pack)

	_, count, err := scanner.Header()
	if err != nil {
		return fmt.Errorf("reading the pack: %w", err)
	}

	if int64(count) > int64(limits.objects) {
		return fmt.Errorf("%w: the pack has more than %d objects", ErrTooLarge, limits.objects)
	}

	p := &packReader{mirror: m, limits: limits, stored: map[int64]plumbing.Hash{}, early: map[base][]delta{}}

	for range count {
		if err := p.next(ctx, scanner); err != nil {
			return fmt.Errorf("reading the pack: %w", err)
		}
	}

	if _, err := scanner.Checksum(); err != nil {
		return fmt.Errorf("reading the pack: %w", err)
	}

	if len(p.early) > 0 {
		return fmt.Errorf("%w: the base of a delta", errMissing)
	}

	return nil
}

func (p *packReader) spend(size int64) error {
	if size < 0 || size > p.limits.file {
		return tooLarge("a file", p.limits.file)
	}

	if p.expanded += size; p.expanded > p.limits.expanded {
		return tooLarge("the size of all objects", p.limits.expanded)
	}

	return nil
}

func (p *packReader) next(ctx context.Context, scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}

	if err := p.spend(header.Length); err != nil {
		return err
	}

	var content bytes.Buffer
	if _, _, err := scanner.NextObject(&content); err != nil {
		return err
	}

	if !header.Type.IsDelta() {
		return p.store(ctx, header.Offset, header.Type, content.Bytes())
	}

	changed, from := delta{header.Offset, content.Bytes()}, base{header.OffsetReference, header.Reference}

	if id, found := p.stored[from.offset]; found {
		return p.apply(ctx, changed, id)
	}

	if p.has(from.id) {
		return p.apply(ctx, changed, from.id)
	}

	if p.earlySize += int64(content.Cap()); p.earlySize > p.limits.file {
		return tooLarge("the size of the deltas without a base", p.limits.file)
	}

	p.early[from] = append(p.early[from], changed)

	return nil
}

func (p *packReader) apply(ctx context.Context, d delta, to plumbing.Hash) error {
	// A delta begins with the sizes of its base and of its result.
	_, skip := binary.Uvarint(d.changes)
	size, length := binary.Uvarint(d.changes[max(skip, 0):])

	if skip <= 0 || length <= 0 {
		return packfile.ErrInvalidDelta
	}

	if err := p.spend(int64(size)); err != nil { //nolint:gosec // spend refuses what overflows
		return err
	}

	kind, content, err := p.read(to)
	if err != nil {
		return err
	}

	if content, err = packfile.PatchDelta(content, d.changes); err != nil {
		return err
	}

	return p.store(ctx, d.offset, kind, content)
}

func (p *packReader) store(ctx context.Context, offset int64, kind plumbing.ObjectType, content []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}

	id, err := p.write(kind, content)
	if err != nil {
		return err
	}

	p.stored[offset] = id

	for _, name := range []base{{offset: offset}, {id: id}} {
		waiting := p.early[name]
		delete(p.early, name)

		for _, d := range waiting {
			if err := p.apply(ctx, d, id); err != nil {
				return err
			}
		}
	}

	return nil
}
