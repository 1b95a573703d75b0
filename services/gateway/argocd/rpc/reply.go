package rpc

import (
	"bufio"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const eventStream = "text/event-stream"

// SendJSON answers a route of another dialect as a [Unary] method is answered over REST.
func SendJSON[Reply any](c echo.Context, reply message.JSON[Reply]) error {
	return sendWhole(c, reply)
}

// StreamJSON is the same for a [Stream]. An error that comes before the response has begun is the dialect's to word.
func StreamJSON[Reply any](c echo.Context, run func(deliver func(...message.JSON[Reply]) error) error) error {
	return stream(c, func(send sender) error { return run(delivering[Reply](send)) })
}

func delivering[Reply any](send sender) func(...message.JSON[Reply]) error {
	return func(replies ...message.JSON[Reply]) error {
		erased := make([][][]byte, len(replies))
		for i, reply := range replies {
			erased[i] = reply
		}

		return send(erased...)
	}
}

func sendWhole(c echo.Context, reply [][]byte) error {
	return pipeline.Stream(c, document.JSON, message.Size(reply), func(out *bufio.Writer) error {
		writeParts(out, "", reply, "")

		return nil
	})
}

// stream sends a line of JSON for each reply, or a server-sent event if the client asks for that. It returns only an
// error that comes before the response has begun. A later one ends the stream.
func stream(c echo.Context, run func(sender) error) error {
	mediaType, before, after, idle := document.JSON, "", "\n", ""
	if strings.Contains(c.Request().Header.Get("Accept"), eventStream) {
		mediaType, before, after, idle = eventStream, "data: ", " \n\n\n", ":\n"
	}

	response := c.Response()

	send := func(member string, replies ...[][]byte) error {
		if !response.Committed {
			response.Header().Set("Content-Type", mediaType)
			response.WriteHeader(http.StatusOK)
		}

		err := pipeline.Buffered(response, func(out *bufio.Writer) error {
			if len(replies) == 0 {
				out.WriteString(idle)
			}

			for _, reply := range replies {
				writeParts(out, before+`{"`+member+`":`, reply, "}"+after)
			}

			return nil
		})
		if err != nil {
			return err
		}

		return http.NewResponseController(response.Writer).Flush()
	}

	err := run(func(replies ...[][]byte) error { return send("result", replies...) })
	if err == nil || !response.Committed {
		return err
	}

	// If the client has gone, there is nobody to tell.
	if encoded, err := document.Encode(classify(c, err).inStream()); err == nil {
		_ = send("error", [][]byte{encoded})
	}

	return nil
}

// writeParts does not check its writes, since a bufio.Writer reports the first failure when it is flushed.
func writeParts(out *bufio.Writer, before string, parts [][]byte, after string) {
	out.WriteString(before)

	for _, part := range parts {
		out.Write(part)
	}

	out.WriteString(after)
}
