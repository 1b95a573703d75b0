package kube

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// stream carries a watch's events to its client.
type stream interface {
	// send has write produce each of count events, and delivers them.
	send(count int, write func(out *bufio.Writer, i int) error) error
	close()
}

// errHungUp wraps a failure to deliver, after which there is nobody to tell.
var errHungUp = errors.New("the client has gone")

// openStream begins the reply. The context ends when the client goes. It returns nil if the WebSocket handshake
// was refused, which has then been answered.
func (r *request) openStream() (context.Context, stream) {
	request, response := r.Request(), r.Response()

	if !r.IsWebSocket() {
		response.Header().Set("Content-Type", document.JSON)
		response.WriteHeader(http.StatusOK)
		response.Flush()

		return request.Context(), lines{response}
	}

	// A browser insists that one of its protocols is chosen, and the token must not be echoed.
	offered := slices.DeleteFunc(pipeline.WebSocketProtocols(request), func(name string) bool {
		return strings.HasPrefix(name, pipeline.BearerProtocol)
	})

	connection, err := websocket.Accept(response.Writer, request, &websocket.AcceptOptions{Subprotocols: offered})
	if err != nil {
		return nil, nil
	}

	ctx := connection.CloseRead(request.Context())

	return ctx, messages{ctx, connection}
}

// lines is a stream of one JSON document a line. Events that are ready together leave in one write.
type lines struct{ response *echo.Response }

func (l lines) send(count int, write func(*bufio.Writer, int) error) error {
	if count == 0 {
		return nil
	}

	err := pipeline.Buffered(l.response, func(out *bufio.Writer) error {
		for i := range count {
			if err := write(out, i); err != nil {
				return err
			}
		}

		return nil
	})
	if err == nil {
		err = http.NewResponseController(l.response.Writer).Flush()
	}

	return hungUp(err)
}

func (lines) close() {}

// messages is a stream of one WebSocket text message an event.
type messages struct {
	ctx        context.Context //nolint:containedctx // it is the connection's lifetime
	connection *websocket.Conn
}

func (m messages) send(count int, write func(*bufio.Writer, int) error) error {
	for i := range count {
		message, err := collect(func(out *bufio.Writer) error { return write(out, i) })
		if err == nil {
			err = m.deliver(message)
		}

		if err != nil {
			return hungUp(err)
		}
	}

	return nil
}

// deliver has a deadline of its own, since the server no longer looks after a connection that has been taken over.
func (m messages) deliver(message []byte) error {
	ctx, cancel := context.WithTimeout(m.ctx, pipeline.Patience)
	defer cancel()

	return m.connection.Write(ctx, websocket.MessageText, message)
}

func (m messages) close() { _ = m.connection.Close(websocket.StatusNormalClosure, "") }

func hungUp(err error) error {
	if err == nil {
		return nil
	}

	return fmt.Errorf("%w: %w", errHungUp, err)
}
