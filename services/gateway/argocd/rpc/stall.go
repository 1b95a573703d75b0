package rpc

import (
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"
)

// strideBytes is how much of a reply a client has to take within the server's patience.
const strideBytes = 256 << 10

const defaultPatience = time.Minute

// reader is the client's end of a reply. Writing to one that has stopped reading fails in the end, so that it does not
// keep a goroutine, a cursor and a snapshot for ever. One that is merely slow is waited for.
type reader struct {
	http.ResponseWriter

	patience time.Duration
	renewed  time.Time
}

func watchOver(response *echo.Response, patience time.Duration) *reader {
	watched := &reader{ResponseWriter: response.Writer, patience: patience}
	response.Writer = watched

	return watched
}

func (r *reader) Write(data []byte) (written int, err error) {
	for stride := range slices.Chunk(data, strideBytes) {
		r.renew()

		count, err := r.ResponseWriter.Write(stride)
		if written += count; err != nil {
			return written, err
		}
	}

	return written, nil
}

// FlushError is what an [http.ResponseController] looks for.
func (r *reader) FlushError() error {
	r.renew()

	return http.NewResponseController(r.ResponseWriter).Flush()
}

// Unwrap leads an [http.ResponseController] to the connection.
func (r *reader) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// renew moves the deadline only now and then, since HTTP/2 takes another goroutine to do it.
func (r *reader) renew() {
	if now := time.Now(); now.Sub(r.renewed) > r.patience/10 {
		r.renewed = now
		r.setDeadline(now.Add(r.patience))
	}
}

// resting lifts the deadline while a stream has nothing to send. HTTP/2 would end the stream at it all the same.
func (r *reader) resting(send sender) sender {
	return func(replies ...[][]byte) error {
		defer r.setDeadline(time.Time{})

		err := send(replies...)
		r.renewed = time.Time{}

		return err
	}
}

func (r *reader) setDeadline(deadline time.Time) {
	// This fails only if the connection is closed, and then so does the next write.
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(deadline)
}
