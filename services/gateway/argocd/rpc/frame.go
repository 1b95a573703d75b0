package rpc

import (
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
)

const (
	// pageBytes is how much of a list is encoded at a time. It stays in a core's cache meanwhile.
	pageBytes = 256 << 10
	// prefixBytes is the length of what comes before a message: a flag, and the message's length.
	prefixBytes = 5
)

// piece is the protobuf of one page.
type piece struct {
	encoded []byte
	err     error
}

var pieces = sync.Pool{New: func() any { return new(piece) }}

// writeFrame writes a reply as one message of gRPC. A long list is encoded on every core, a page at a time, and is
// never joined: in protobuf, lists that follow each other are one.
func writeFrame(out io.Writer, shape *wire.Shape, reply [][]byte) (err error) {
	encoded := encodePages(shape, message.Pages(reply, pageBytes))

	defer func() {
		for _, piece := range encoded {
			pieces.Put(piece)
		}
	}()

	size := -prefixBytes
	for _, piece := range encoded {
		size, err = size+len(piece.encoded), errors.Join(err, piece.err)
	}

	if err != nil {
		return err
	}

	binary.BigEndian.PutUint32(encoded[0].encoded[1:], uint32(size)) //nolint:gosec // far less than 4 GiB is in memory

	for _, piece := range encoded {
		if _, err := out.Write(piece.encoded); err != nil {
			return err
		}
	}

	return nil
}

// encodePages leaves room for the prefix in the first piece.
func encodePages(shape *wire.Shape, pages [][][]byte) []*piece {
	var (
		encoded = make([]*piece, len(pages))
		taken   atomic.Int64
		helpers sync.WaitGroup
	)

	work := func() {
		for i := int(taken.Add(1)) - 1; i < len(pages); i = int(taken.Add(1)) - 1 {
			next := pieces.Get().(*piece)
			if next.encoded = next.encoded[:0]; i == 0 {
				next.encoded = append(next.encoded, make([]byte, prefixBytes)...)
			}

			next.encoded, next.err = shape.AppendReply(next.encoded, pages[i])
			encoded[i] = next
		}
	}

	for range min(len(pages), runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}

	work()
	helpers.Wait()

	return encoded
}
