package builder

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/decklog/decklog/kinds"
)

const (
	// logPace keeps a build that prints without a break for half a day within an artifact's number of chunks.
	logPace       = 500 * time.Millisecond
	maxPieceBytes = 1 << 20
	endingBytes   = 4 << 10

	cutNotice = "\n[The log is too long, and is cut here.]\n"
)

// buildLog uploads what is written to it, in order, and never keeps a writer waiting. While no gateway answers it holds
// the bytes, which an artifact's size bounds.
type buildLog struct {
	mutex   sync.Mutex
	pending []byte
	size    int
	// recent is the end of what was written, whether or not the log had room for it.
	recent []byte

	written, closing, closed chan struct{}
	// close returns once all has been uploaded, or never will be.
	close func()
}

// upload appends to an artifact. After an error nothing more is sent, since it would leave a gap.
type upload func(ctx context.Context, offset int64, text []byte) error

func openLog(ctx context.Context, send upload) *buildLog {
	l := &buildLog{written: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() {
		close(l.closing)
		<-l.closed
	})

	go l.keepUploading(ctx, send)

	return l
}

func (l *buildLog) Write(text []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()

	if l.recent = append(l.recent, text...); len(l.recent) > 2*endingBytes {
		l.recent = bytes.Clone(l.recent[len(l.recent)-endingBytes:])
	}

	switch room := kinds.MaxLogBytes - len(cutNotice) - l.size; {
	case len(text) <= room:
		l.pending, l.size = append(l.pending, text...), l.size+len(text)
	case room >= 0:
		l.pending, l.size = append(append(l.pending, text[:room]...), cutNotice...), kinds.MaxLogBytes
	}

	select {
	case l.written <- struct{}{}:
	default:
	}

	return len(text), nil
}

// ending returns the last lines. It leaves out one that has lost its beginning.
func (l *buildLog) ending() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()

	if len(l.recent) == l.size {
		return string(l.recent)
	}

	_, whole, _ := bytes.Cut(l.recent, []byte("\n"))

	return string(whole)
}

func (l *buildLog) keepUploading(ctx context.Context, send upload) {
	defer close(l.closed)

	for offset, last := int64(0), false; !last; {
		select {
		case <-l.written:
		case <-l.closing:
			last = true
		}

		for text := l.take(); len(text) > 0; {
			piece := text[:min(len(text), maxPieceBytes)]
			if send(ctx, offset, piece) != nil {
				return
			}

			offset, text = offset+int64(len(piece)), text[len(piece):]
		}

		select {
		case <-time.After(logPace):
		case <-l.closing:
		}
	}
}

func (l *buildLog) take() (text []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()

	text, l.pending = l.pending, nil

	return text
}
