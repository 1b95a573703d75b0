package delta

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

const (
	// block is the shortest stretch that is looked for.
	block = 16
	// overlap is how far a match may take over from those before it. In repetitive JSON the first matches after a change
	// are short ones from the wrong place, until something unique shows the right one.
	overlap = 256
	// The first nearLooks for a block go no further than near bytes beyond the last match.
	nearLooks, near = 16, 256
)

// Base is a body in two parts, so that whoever keeps something else between them need not copy it. Only Rest is searched.
type Base struct{ Head, Rest []byte }

// match says that a stretch of the new body is in the base.
type match struct{ at, from, size int }

// between returns a delta from base to body, in time that is linear in their sizes. It gives up, and returns nil, once
// that is sure to be much longer than limit.
func between(base Base, body []byte, limit int) Delta {
	head := commonPrefix(base.Head, body)
	body = body[head:]

	matches := findMatches(base.Rest, body, limit)
	if matches == nil {
		return nil
	}

	out, covered := writer{done: make(Delta, 0, 64)}, 0
	out.take(0, head)

	for _, next := range matches {
		out.add(body[covered:next.at])
		out.take(len(base.Head)+next.from, next.size)
		covered = next.at + next.size
	}

	return out.flush()
}

// findMatches returns them in order. The last ends where the body does, even if it is empty.
func findMatches(base, body []byte, limit int) []match {
	var (
		prefix  = commonPrefix(base, body)
		suffix  = commonSuffix(base[prefix:], body[prefix:])
		end     = len(body) - suffix
		matches = append(make([]match, 0, 8), match{size: prefix})
		source  = finder{base: base[:len(base)-suffix], from: prefix}
	)

	for at, covered, unmatched := prefix, prefix, 0; at+block <= end; {
		last := matches[len(matches)-1]

		from := source.find(body[at:at+block], last.from+last.size)
		if from < 0 {
			// Steps grow in new text. Odd ones meet the start of a block sooner or later.
			if at += (at-covered)/32 | source.leastStep(); unmatched+at-covered > 2*limit {
				return nil
			}

			continue
		}

		back := commonSuffix(base[:from], body[max(covered-overlap, 0):at])
		found := match{at - back, from - back, back + commonPrefix(base[from:], body[at:end])}
		matches, unmatched = place(matches, found), unmatched+max(found.at-covered, 0)
		at, covered = found.at+found.size, found.at+found.size
	}

	return append(matches, match{end, len(base) - suffix, suffix})
}

// finder looks for blocks in a base. Most writes change a few short values, and for those it is enough to look just
// beyond the last match. Only a write that takes more looks than that pays for an index.
type finder struct {
	base   []byte
	from   int
	looks  int
	blocks index
}

// find returns where the base has a block, or -1.
func (f *finder) find(wanted []byte, after int) int {
	if f.looks++; f.looks <= nearLooks {
		after = min(after, len(f.base))
		if found := bytes.Index(f.base[after:min(after+near, len(f.base))], wanted); found >= 0 {
			return after + found
		}

		return -1
	}

	if f.blocks == nil {
		f.blocks = indexOf(f.base, f.from)
	}

	if found := int(f.blocks[f.blocks.slot(wanted)]); bytes.HasPrefix(f.base[found:], wanted) {
		return found
	}

	return -1
}

// leastStep is long while a block is found wherever it begins.
func (f *finder) leastStep() int {
	if f.blocks == nil {
		return block - 1
	}

	return 1
}

// place adds a match, at the expense of any that it overlaps.
func place(matches []match, found match) []match {
	for len(matches) > 0 {
		last := &matches[len(matches)-1]
		if last.at < found.at {
			last.size = min(last.size, found.at-last.at)

			break
		}

		matches = matches[:len(matches)-1]
	}

	return append(matches, found)
}

// index holds, by a hash of its content, where a block of the base may begin.
type index []int32

func indexOf(base []byte, from int) index {
	blocks := make(index, (len(base)-from)/block*2+1)

	// Of equal blocks the first is kept, since a run of them matches for longest from there.
	for at := len(base) - block; at >= from; at -= block {
		blocks[blocks.slot(base[at:])] = int32(at) //nolint:gosec // a body has a few megabytes at most
	}

	return blocks
}

func (x index) slot(text []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15

	hash := (bits.RotateLeft64(binary.LittleEndian.Uint64(text)*odd, 32) ^ binary.LittleEndian.Uint64(text[8:])) * odd
	slot, _ := bits.Mul64(hash, uint64(len(x)))

	return slot
}

// strides are the steps in which bytes are compared, since the library does that many at a time.
var strides = [...]int{512, 32, 1}

func commonPrefix(a, b []byte) (size int) {
	for _, stride := range strides {
		for size+stride <= min(len(a), len(b)) && bytes.Equal(a[size:size+stride], b[size:size+stride]) {
			size += stride
		}
	}

	return size
}

func commonSuffix(a, b []byte) (size int) {
	for _, stride := range strides {
		for min(len(a), len(b)) >= stride && bytes.Equal(a[len(a)-stride:], b[len(b)-stride:]) {
			a, b, size = a[:len(a)-stride], b[:len(b)-stride], size+stride
		}
	}

	return size
}
