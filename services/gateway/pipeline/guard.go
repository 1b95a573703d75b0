package pipeline

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"
)

const (
	// Patience is how long a client may take over each strideBytes of a reply.
	Patience    = time.Minute
	strideBytes = 256 << 10
	// bufferedBytes is the size up to which net/http sends a reply, with its headers, in one piece.
	bufferedBytes = 3 << 10
	// looksPerPatience is how often a long request is looked at in that time.
	looksPerPatience = 6

	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 128 << 10
	// maxFrameBytes is the buffer that each HTTP/2 connection can make the server keep.
	maxFrameBytes = 64 << 10
	// drainTimeout is how long a reply over HTTP/1.1 waits for the rest of a body that nobody wanted.
	drainTimeout = 2 * time.Second
)

// guard gives each request a ticket.
type guard struct {
	next             http.Handler
	patience         time.Duration
	users, strangers *budget
	tickets          sync.Pool
}

// Guard bounds what a server spends on its clients. Every route of a [Pipeline] must be behind it.
func Guard(server *http.Server, patience time.Duration) {
	server.Handler = &guard{
		next: server.Handler, patience: patience, users: newBudget(1), strangers: newBudget(strangersFraction),
	}
	server.ReadHeaderTimeout, server.WriteTimeout, server.IdleTimeout = headerTimeout, patience, idleTimeout
	server.MaxHeaderBytes, server.ConnContext = maxHeaderBytes, withSocket
	// A stream's own deadline cannot end it while its whole connection is stuck.
	server.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: maxFrameBytes, WriteByteTimeout: patience}
}

func (g *guard) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	t, reused := g.tickets.Get().(*ticket)
	if !reused {
		t = &ticket{guard: g}
	}

	t.begin(writer, request)
	defer t.end()

	g.next.ServeHTTP(t, request)
}

// ticket is one request's place in the gateway, and the client's end of its reply.
//
// The server gives each request a write deadline. A watchdog keeps moving that on for as long as the request is not
// stuck in one write, so a client that is merely slow is waited for, and one that has stopped reading is dropped.
// To move it around each write would take a message to another goroutine under HTTP/2.
type ticket struct {
	http.ResponseWriter
	admission
	received

	guard *guard
	// socket is nil under HTTP/2, where the connection is not one request's to hold up.
	socket *corkable
	// steps counts the beginnings and ends of writes, so it is odd during one.
	steps    atomic.Uint32
	watchdog *time.Timer

	// mutex keeps the watchdog off a request that has ended.
	mutex     sync.Mutex
	stepsSeen uint32
}

func ticketOf(c echo.Context) *ticket {
	for writer := c.Response().Writer; ; {
		if found, ok := writer.(*ticket); ok {
			return found
		}

		writer = writer.(interface{ Unwrap() http.ResponseWriter }).Unwrap()
	}
}

func (t *ticket) begin(writer http.ResponseWriter, request *http.Request) {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	t.ResponseWriter, t.unread = writer, request.ContentLength != 0 && request.ProtoMajor == 1
	t.steps.Store(0)

	if request.ProtoMajor == 1 {
		t.socket, _ = request.Context().Value(socketKey{}).(*corkable)
	}

	if interval := t.guard.patience / looksPerPatience; t.watchdog == nil {
		t.watchdog = time.AfterFunc(interval, t.look)
	} else {
		t.watchdog.Reset(interval)
	}
}

func (t *ticket) end() {
	t.leave()

	t.mutex.Lock()
	t.watchdog.Stop()
	t.ResponseWriter, t.socket, t.received, t.stepsSeen = nil, nil, received{}, 0
	t.mutex.Unlock()

	t.guard.tickets.Put(t)
}

func (t *ticket) look() {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	if t.ResponseWriter == nil {
		return
	}

	if steps := t.steps.Load(); steps%2 == 0 || steps != t.stepsSeen {
		t.stepsSeen = steps
		// This fails only if the connection is closed, and then so does the next write.
		_ = http.NewResponseController(t.ResponseWriter).SetWriteDeadline(time.Now().Add(t.guard.patience))
	}

	t.watchdog.Reset(t.guard.patience / looksPerPatience)
}

func (t *ticket) WriteHeader(code int) {
	// net/http reads what is left of a body before it answers, for however long that takes.
	if t.unread {
		t.setReadDeadline(time.Now().Add(drainTimeout))
	}

	t.ResponseWriter.WriteHeader(code)
}

func (t *ticket) Write(data []byte) (written int, err error) {
	for stride := range slices.Chunk(data, strideBytes) {
		err = t.step(len(stride), func() error {
			count, err := t.ResponseWriter.Write(stride)
			written += count

			return err
		})
		if err != nil {
			break
		}
	}

	return written, err
}

// sendWhole writes all of a reply that fits one stride, in one call to the kernel.
func (t *ticket) sendWhole(size int, parts [][]byte) error {
	return t.step(size, func() error {
		for _, part := range parts {
			if _, err := t.ResponseWriter.Write(part); err != nil {
				return err
			}
		}

		return http.NewResponseController(t.ResponseWriter).Flush()
	})
}

// step is one write, as the watchdog counts them.
func (t *ticket) step(size int, write func() error) error {
	t.steps.Add(1)
	defer t.steps.Add(1)

	if size < bufferedBytes {
		return write()
	}

	return t.socket.gather(write)
}

// FlushError is what an [http.ResponseController] looks for.
func (t *ticket) FlushError() error {
	t.steps.Add(1)
	defer t.steps.Add(1)

	return http.NewResponseController(t.ResponseWriter).Flush()
}

// Unwrap leads an [http.ResponseController] to the connection.
func (t *ticket) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func (t *ticket) setReadDeadline(deadline time.Time) {
	// This fails only if the connection is closed, and then so does the next read.
	_ = http.NewResponseController(t.ResponseWriter).SetReadDeadline(deadline)
}
