package pipeline

import (
	"bufio"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/labstack/echo/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/document"
)

// compressAbove is the size from which compressing a reply saves more time than it takes.
const compressAbove = 128 << 10

// bufferBytes leaves a cork room for what TLS and chunking add.
const bufferBytes = corkBytes - 4<<10

var (
	buffers     = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferBytes) }}
	compressors = sync.Pool{New: func() any {
		compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an unknown level

		return compressor
	}}
)

// Send answers with one body, given in parts so that stored bytes need not be copied first.
func Send(c echo.Context, code int, mediaType string, parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}

	response := c.Response()
	response.Header().Set("Content-Type", mediaType)
	response.Header().Set("Content-Length", strconv.Itoa(size))
	response.WriteHeader(code)

	if t, direct := response.Writer.(*ticket); direct && t.socket != nil && size >= bufferedBytes && size <= strideBytes {
		return t.sendWhole(size, parts)
	}

	for _, part := range parts {
		if _, err := response.Write(part); err != nil {
			return err
		}
	}

	return nil
}

// Stream answers 200 with whatever write produces, without holding it all. If the reply will be large and the
// client can take it, it is compressed. If there is no room for it, nothing is sent and the error is a 429.
func Stream(c echo.Context, mediaType string, expectedBytes int, write func(*bufio.Writer) error) error {
	if err := Reserve(c, min(expectedBytes, StreamBytes)); err != nil {
		return err
	}

	response := c.Response()
	response.Header().Set("Content-Type", mediaType)

	if expectedBytes < compressAbove || !strings.Contains(c.Request().Header.Get("Accept-Encoding"), "gzip") {
		return Buffered(response, write)
	}

	response.Header().Set("Content-Encoding", "gzip")
	response.Header().Add("Vary", "Accept-Encoding")

	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)

	compressor.Reset(response)

	if err := Buffered(compressor, write); err != nil {
		return err
	}

	return compressor.Close()
}

// Buffered lends write a buffer in front of out. The buffer remembers the first failure, so write need not
// check for any.
func Buffered(out io.Writer, write func(*bufio.Writer) error) error {
	buffer := buffers.Get().(*bufio.Writer)
	buffer.Reset(out)

	defer func() {
		buffer.Reset(nil)
		buffers.Put(buffer)
	}()

	if err := write(buffer); err != nil {
		return err
	}

	return buffer.Flush()
}

// SendFailure answers with an error, in whatever body the dialect gives it.
func SendFailure[Body any](c echo.Context, code int, status metav1.Status, body Body) error {
	if details := status.Details; details != nil && details.RetryAfterSeconds > 0 {
		c.Response().Header().Set("Retry-After", strconv.Itoa(int(details.RetryAfterSeconds)))
	}

	encoded, err := document.Encode(body)
	if err != nil {
		return err
	}

	c.Response().Header().Del("Content-Encoding")

	return Send(c, code, document.JSON, encoded, []byte("\n"))
}

// SendValue answers 200 with a value as a line of JSON.
func SendValue[Value any](c echo.Context, value Value) error {
	encoded, err := document.Encode(value)
	if err != nil {
		return err
	}

	return Send(c, http.StatusOK, document.JSON, encoded, []byte("\n"))
}
