package wire

import (
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/decklog/decklog/kinds/argocd/message"
)

// pageBytes is how much of a list is joined and encoded at a time. It stays in a core's cache meanwhile.
const pageBytes = 128 << 10

var joined = sync.Pool{New: func() any { return new([]byte) }}

// AppendReply appends the protobuf of decklog's own JSON, which comes in parts. A long list is encoded on every core,
// since lists that follow each other in protobuf are one.
func (s *Shape) AppendReply(out []byte, parts [][]byte) ([]byte, error) {
	pages := message.Pages(parts, pageBytes)

	// Protobuf is the shorter, but for rare messages.
	if out = slices.Grow(out, message.Size(parts)); len(pages) == 1 {
		return s.appendPages(out, pages)
	}

	var (
		shares            = slices.Collect(slices.Chunk(pages, len(pages)/runtime.GOMAXPROCS(0)+1))
		encoded, failures = make([][]byte, len(shares)), make([]error, len(shares))

		working sync.WaitGroup
	)

	for i := 1; i < len(shares); i++ {
		working.Go(func() { encoded[i], failures[i] = s.appendPages(make([]byte, 0, len(shares[i])*pageBytes), shares[i]) })
	}

	out, failures[0] = s.appendPages(out, shares[0])
	working.Wait()

	for _, share := range encoded {
		out = append(out, share...)
	}

	return out, errors.Join(failures...)
}

func (s *Shape) appendPages(out []byte, pages [][][]byte) ([]byte, error) {
	input := joined.Get().(*[]byte)
	defer joined.Put(input)

	for _, page := range pages {
		*input = (*input)[:0]
		for _, part := range page {
			*input = append(*input, part...)
		}

		e := encoder{scanner: scanner{input: *input}, out: out}
		if err := e.message(s); err != nil {
			return nil, err
		}

		out = e.out
	}

	return out, nil
}
