package artifacts

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/events/artifact"
)

// timestampLayout is the kubelet's, whose width is fixed.
const timestampLayout = "2006-01-02T15:04:05.000000000Z "

var errLimitReached = errors.New("limitBytes have been sent")

// lineWriter writes chunks as the lines that a caller asked for. A line's time is that of its first byte.
type lineWriter struct {
	response   *echo.Response
	out        *bufio.Writer
	since      time.Time
	timestamps bool
	// room is how many more bytes may be written.
	room int64
	// midLine means that the last chunk ended inside a line, and skipping that this line is left out.
	midLine, skipping bool
}

func newLineWriter(response *echo.Response, options logOptions) *lineWriter {
	return &lineWriter{
		response: response, out: bufio.NewWriter(response),
		since: options.since, timestamps: options.timestamps, room: ptr.Deref(options.limitBytes, math.MaxInt64),
	}
}

func (w *lineWriter) write(chunk artifact.Chunk) error {
	if !w.timestamps && w.since.IsZero() {
		w.midLine = !bytes.HasSuffix(chunk.Data, []byte("\n"))

		return w.put(chunk.Data)
	}

	var stamp []byte
	if w.timestamps {
		stamp = chunk.Time.UTC().AppendFormat(nil, timestampLayout)
	}

	for line := range bytes.Lines(chunk.Data) {
		prefix := stamp
		if w.midLine {
			prefix = nil
		} else {
			w.skipping = chunk.Time.Before(w.since)
		}

		if w.midLine = line[len(line)-1] != '\n'; w.skipping {
			continue
		}

		if err := cmp.Or(w.put(prefix), w.put(line)); err != nil {
			return err
		}
	}

	return nil
}

// writeLine writes a whole line, having ended any that was left open.
func (w *lineWriter) writeLine(at time.Time, line string) error {
	if w.midLine {
		line = "\n" + line
	}

	return w.write(artifact.Chunk{Time: at, Data: []byte(line + "\n")})
}

func (w *lineWriter) put(data []byte) error {
	written, err := w.out.Write(data[:min(int64(len(data)), w.room)])
	if w.room -= int64(written); w.room == 0 {
		return errLimitReached
	}

	return err
}

func (w *lineWriter) flush() error {
	return cmp.Or(w.out.Flush(), http.NewResponseController(w.response.Writer).Flush())
}

// startOfTail returns the offset at which an artifact's last lines begin, and how many of them it lacks. It reads
// backwards, no further than that.
func startOfTail(ctx context.Context, log *artifact.Artifact, lines int64) (offset, lacking int64, err error) {
	const windowBytes = 256 << 10

	if lines == 0 || log.Size == 0 {
		return log.Size, lines, nil
	}

	var window []byte

	// The last byte belongs to the last line, whether or not it ends it.
	for end := log.Size - 1; end > 0; end -= windowBytes {
		start := max(end-windowBytes, 0)
		window = window[:0]

		for chunk, err := range log.Read(ctx, start, end) {
			if err != nil {
				return 0, 0, err
			}

			window = append(window, chunk.Data...)
		}

		for i := bytes.LastIndexByte(window, '\n'); i >= 0; i = bytes.LastIndexByte(window[:i], '\n') {
			if lines--; lines == 0 {
				return start + int64(i) + 1, 0, nil
			}
		}
	}

	return 0, lines - 1, nil
}
