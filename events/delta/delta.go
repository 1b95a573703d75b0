// Package delta describes a body by how it differs from an earlier one, its base.
//
// A compressor with the base as its dictionary would do that too. But two of these deltas can be made into one without
// any of the bodies, which is what keeps a [Chain] short while only the latest body is at hand.
//
// A delta is a run of pieces, and is part of the stored format. Numbers are unsigned varints.
//
//	2×size,   then that many bytes    new text
//	2×size+1, then an offset          a stretch of the base
//
// So a zero byte adds nothing, and may serve as padding.
package delta

import (
	"encoding/binary"
	"errors"
	"math"
	"sort"
)

// ErrBroken means that a delta was not made for the base and the size that it is used with.
var ErrBroken = errors.New("the delta does not fit its base")

// Delta makes a body out of its base. It holds no text but that body's own.
type Delta []byte

// piece is text or, if that is nil, a stretch of the base.
type piece struct {
	text       []byte
	from, size int
	// end is where the piece ends in the result.
	end int
}

// pieces also returns the size of the result, which is negative if the delta is malformed.
func (d Delta) pieces() (found []piece, size int) {
	found = make([]piece, 0, 8)

	for len(d) > 0 {
		head := takeNumber(&d)
		next := piece{size: head >> 1}

		switch {
		case head < 0:
			return nil, -1
		case head&1 == 1:
			if next.from = takeNumber(&d); next.from < 0 {
				return nil, -1
			}
		case next.size > len(d):
			return nil, -1
		default:
			next.text, d = d[:next.size], d[next.size:]
		}

		size += next.size
		next.end = size
		found = append(found, next)
	}

	return found, size
}

// takeNumber takes one off the front of a delta, or returns -1.
func takeNumber(d *Delta) int {
	value, width := binary.Uvarint(*d)
	if width <= 0 || value > math.MaxInt32 {
		return -1
	}

	*d = (*d)[width:]

	return int(value)
}

// Apply returns the body that the delta makes of a base. It must come to the given size.
func (d Delta) Apply(base []byte, size int) ([]byte, error) {
	pieces, total := d.pieces()
	if total < 0 || total != size {
		return nil, ErrBroken
	}

	body := make([]byte, 0, size)

	for _, next := range pieces {
		switch {
		case next.text != nil:
			body = append(body, next.text...)
		case next.from+next.size > len(base):
			return nil, ErrBroken
		default:
			body = append(body, base[next.from:next.from+next.size]...)
		}
	}

	return body, nil
}

// then returns one delta that does what d and then later do. The base of later must be the result of d.
func (d Delta) then(later Delta) Delta {
	first, _ := d.pieces()
	second, _ := later.pieces()
	out := writer{done: make(Delta, 0, len(d)+len(later))}

	for _, wanted := range second {
		if wanted.text != nil {
			out.add(wanted.text)

			continue
		}

		from, end := wanted.from, wanted.from+wanted.size

		for i := sort.Search(len(first), func(i int) bool { return first[i].end > from }); from < end; i++ {
			source := first[i]
			skip, size := from-(source.end-source.size), min(end, source.end)-from

			if from += size; source.text != nil {
				out.add(source.text[skip : skip+size])
			} else {
				out.take(source.from+skip, size)
			}
		}
	}

	return out.flush()
}

// writer joins pieces that follow on from each other. At most one piece is waiting: text, or a stretch.
type writer struct {
	done       Delta
	text       []byte
	from, size int
}

func (w *writer) add(text []byte) {
	if len(text) > 0 && w.size > 0 {
		w.flush()
	}

	w.text = append(w.text, text...)
}

func (w *writer) take(from, size int) {
	if size > 0 && (w.size == 0 || from != w.from+w.size) {
		w.flush()
		w.from = from
	}

	w.size += size
}

//nolint:gosec // sizes and offsets are never negative
func (w *writer) flush() Delta {
	if len(w.text) > 0 {
		w.done = append(binary.AppendUvarint(w.done, uint64(len(w.text))<<1), w.text...)
	} else if w.size > 0 {
		w.done = binary.AppendUvarint(binary.AppendUvarint(w.done, uint64(w.size)<<1|1), uint64(w.from))
	}

	w.text, w.size = w.text[:0], 0

	return w.done
}
