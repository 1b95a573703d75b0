package pipeline

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
)

const (
	// BodyPatience is how long a client may take over each bodyStrideBytes of a body.
	BodyPatience    = 10 * time.Second
	bodyStrideBytes = 64 << 10
	// yamlWeight is how many times as much memory YAML takes to read as JSON does.
	yamlWeight = 4
)

var (
	errTooLarge = apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", document.MaxBytes))
	errEncoded  = refuse.With(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"a request's body cannot be compressed: send it without a Content-Encoding")
)

// received is the reading of a request's body.
type received struct {
	source   io.Reader
	patience time.Duration
	// credit is how much more may be read before the deadline moves.
	credit int
	// unread means that some of a body is still on a connection that the reply has to share.
	unread bool
	// digest is that of the body as it was sent, if the request has an idempotency key.
	digest hash.Hash
}

// bodyReader shows a ticket as the reader of its request's body.
type bodyReader ticket

// OpenBody returns the request's body, for a caller that bounds its size. Its errors are API errors, or [io.EOF].
func OpenBody(c echo.Context, patience time.Duration) (io.Reader, error) {
	request, t := c.Request(), ticketOf(c)

	if coding := request.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, errEncoded
	}

	t.source, t.patience, t.credit = request.Body, patience, 0

	// A dialect may have put an edited body in place of the one that was sent, and be reading that.
	if t.digest == nil && request.Header[keyHeader] != nil {
		t.digest = sha256.New()
		t.source = io.TeeReader(t.source, t.digest)
	}

	return (*bodyReader)(t), nil
}

func (b *bodyReader) Read(into []byte) (int, error) {
	if b.credit <= 0 {
		b.credit = bodyStrideBytes
		(*ticket)(b).setReadDeadline(time.Now().Add(b.patience))
	}

	count, err := b.source.Read(into)
	b.credit -= count

	switch {
	case err == nil:
		return count, nil
	case errors.Is(err, io.EOF):
		// Left in place, the deadline would cancel a request that is still being worked on.
		(*ticket)(b).setReadDeadline(time.Time{})
		b.unread = false

		return count, io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		return count, apierrors.NewBadRequest(
			fmt.Sprintf("the request body came too slowly: each %d bytes may take %s", bodyStrideBytes, b.patience))
	default:
		return count, apierrors.NewBadRequest("cannot read the request body: " + err.Error())
	}
}

// Body reads the request's body, and returns it with its media type. No Content-Type means JSON.
func (c *Call) Body() (mediaType string, body []byte, err error) { return ReadBody(c) }

// ReadBody is [Call.Body] for a request that needs no token.
func ReadBody(c echo.Context) (mediaType string, body []byte, err error) {
	mediaType = document.JSON
	if header := c.Request().Header.Get("Content-Type"); header != "" && header != mediaType {
		if mediaType, _, err = mime.ParseMediaType(header); err != nil {
			mediaType = header
		}
	}

	body, err = readWhole(c)
	if err == nil && len(body) > smallBytes && strings.HasSuffix(mediaType, "yaml") && !document.LooksLikeJSON(body) {
		err = ticketOf(c).coverBody(yamlWeight * len(body))
	}

	return mediaType, body, err
}

// readWhole takes room for a body before it reads it, or as it grows if its length was not declared.
func readWhole(c echo.Context) (body []byte, err error) {
	const leastRoom = 512

	declared := c.Request().ContentLength
	if declared > document.MaxBytes {
		return nil, errTooLarge
	}

	reader, err := OpenBody(c, BodyPatience)

	for err == nil {
		if len(body) == cap(body) {
			room := min(max(int(declared), 2*len(body), leastRoom), document.MaxBytes) + 1
			if err := ticketOf(c).coverBody(room); err != nil {
				return nil, err
			}

			body = slices.Grow(body, room-len(body))
		}

		var count int

		count, err = reader.Read(body[len(body):cap(body)])
		if body = body[:len(body)+count]; len(body) > document.MaxBytes {
			return nil, errTooLarge
		}
	}

	if !errors.Is(err, io.EOF) {
		return nil, err
	}

	return body, nil
}
