package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// loadTimeout turns a server that hangs into an error. It covers a connection's whole life, since
// a deadline for each request would cost the generator time.
const loadTimeout = 15 * time.Minute

// wireRequest is a request as the bytes to send, built before any clock starts.
type wireRequest []byte

// connection is one client: HTTP/1.1 over TLS, on the caller's goroutine. The generator shares its
// cores with the server, and net/http's Transport would add two goroutines and their hand-offs.
type connection struct {
	socket  net.Conn
	replies *bufio.Reader
	release func() bool
}

func encode(endpoint *servers.Endpoint, r servers.Request) wireRequest {
	var wire bytes.Buffer
	fmt.Fprintf(&wire, "%s %s HTTP/1.1\r\nHost: %s\r\n", r.Method, r.Path, address(endpoint))
	_ = endpoint.Header(r).Write(&wire) // a Buffer never fails
	if r.Body != nil {
		fmt.Fprintf(&wire, "Content-Length: %d\r\n", len(r.Body))
	}
	wire.WriteString("\r\n")
	wire.Write(r.Body)
	return wire.Bytes()
}

func (w wireRequest) String() string {
	line, _, _ := bytes.Cut(w, []byte(" HTTP/1.1"))
	return string(line)
}

func address(endpoint *servers.Endpoint) string {
	return strings.TrimPrefix(endpoint.URL, "https://")
}

// caller is a connection in either protocol.
type caller interface {
	exchange(request wireRequest, want int, sink io.Writer) error
	close()
}

func encodeFor(endpoint *servers.Endpoint, r servers.Request, http2 bool) wireRequest {
	if http2 {
		return encodeHTTP2(endpoint, r)
	}
	return encode(endpoint, r)
}

func dialFor(ctx context.Context, endpoint *servers.Endpoint, http2 bool) (caller, error) {
	if !http2 {
		return dial(ctx, endpoint)
	}
	c, err := dial(ctx, endpoint, "h2")
	if err != nil {
		return nil, err
	}
	return startHTTP2(c), nil
}

// dial returns a connection whose handshake is done, and which ends with ctx.
func dial(ctx context.Context, endpoint *servers.Endpoint, protocols ...string) (*connection, error) {
	config := endpoint.TLS.Clone()
	config.NextProtos = protocols
	socket, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address(endpoint))
	if err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	if err := socket.SetDeadline(time.Now().Add(loadTimeout)); err != nil {
		return nil, fmt.Errorf("set a deadline: %w", err)
	}
	return &connection{
		socket:  socket,
		replies: bufio.NewReaderSize(socket, 32<<10),
		release: context.AfterFunc(ctx, func() { _ = socket.Close() }),
	}, nil
}

func (c *connection) close() {
	c.release()
	_ = c.socket.Close() // every reply that matters has been read
}

// open sends a request, checks the reply's status, and returns its body to be read to the end.
func (c *connection) open(request wireRequest, want int) (http.Header, io.Reader, error) {
	if _, err := c.socket.Write(request); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", request, err)
	}
	response, err := http.ReadResponse(c.replies, nil) //nolint:bodyclose // It holds nothing but the socket, which close ends.
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", request, err)
	}
	if response.StatusCode != want {
		explanation, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		return nil, nil, fmt.Errorf("%s: got %d, want %d: %s", request, response.StatusCode, want, explanation)
	}
	return response.Header, response.Body, nil
}

// exchange sends a request and copies the whole reply to sink.
func (c *connection) exchange(request wireRequest, want int, sink io.Writer) error {
	_, body, err := c.open(request, want)
	if err != nil {
		return err
	}
	if _, err := io.Copy(sink, body); err != nil {
		return fmt.Errorf("%s: read the reply: %w", request, err)
	}
	return nil
}
