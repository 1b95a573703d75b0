package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/decklog/decklog/tests/servers"
)

const (
	grpcType = "application/grpc"
	// grpcPrefixBytes is the length of what comes before a message: a flag, and the message's length.
	grpcPrefixBytes = 5
	// window is the most that HTTP/2 lets a client take before it asks for more, less what it starts with.
	window = math.MaxInt32 - 65_535
	// frameBytes is the largest frame that grpc-go and client-go take.
	frameBytes = 16 << 10
	// headerTableBytes is where HTTP/2 starts.
	headerTableBytes = 4096
)

// http2Connection is one client of HTTP/2 or gRPC, with one call at a time. As a [connection] does, it runs on the
// caller's goroutine: net/http or grpc-go would cost the generator more than a get costs the server.
type http2Connection struct {
	*connection

	requests *bufio.Writer
	frames   *http2.Framer
	stream   uint32
	// taken counts the bytes since the server was last told to go on.
	taken uint32
}

func grpcCall(method string, message []byte) servers.Request {
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))) //nolint:gosec // a few kilobytes
	return servers.Request{Method: http.MethodPost, Path: method, ContentType: grpcType, Body: append(prefix, message...)}
}

// encodeHTTP2 returns the block of headers, after its length, and then the body. The block indexes nothing, so that it
// suits any connection.
func encodeHTTP2(endpoint *servers.Endpoint, r servers.Request) wireRequest {
	var block bytes.Buffer
	headers := hpack.NewEncoder(&block)
	fields := [][2]string{{":method", r.Method}, {":scheme", "https"}, {":authority", address(endpoint)}, {":path", r.Path}}
	if r.ContentType == grpcType {
		fields = append(fields, [][2]string{{"content-type", grpcType}, {"te", "trailers"}, {"token", endpoint.Token}}...)
	} else {
		for name, values := range endpoint.Header(r) {
			fields = append(fields, [2]string{strings.ToLower(name), values[0]})
		}
	}
	for _, header := range fields {
		_ = headers.WriteField(hpack.HeaderField{Name: header[0], Value: header[1], Sensitive: true}) // a Buffer never fails
	}
	length := binary.BigEndian.AppendUint16(nil, uint16(block.Len())) //nolint:gosec // a few hundred bytes
	return append(append(length, block.Bytes()...), r.Body...)
}

// startHTTP2 starts HTTP/2 on a connection. What it writes leaves with the first call.
func startHTTP2(c *connection) *http2Connection {
	requests := bufio.NewWriterSize(c.socket, frameBytes)
	frames := http2.NewFramer(requests, c.replies)
	frames.ReadMetaHeaders = hpack.NewDecoder(headerTableBytes, nil)
	frames.SetReuseFrames()

	// The buffer reports a failure when it is flushed.
	_, _ = requests.WriteString(http2.ClientPreface)
	_ = frames.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window},
		http2.Setting{ID: http2.SettingMaxFrameSize, Val: frameBytes})
	_ = frames.WriteWindowUpdate(0, window)
	return &http2Connection{connection: c, requests: requests, frames: frames, stream: 1}
}

// exchange makes a call, which must succeed, and copies the reply to sink. The request's body must fit in a frame.
func (c *http2Connection) exchange(request wireRequest, _ int, sink io.Writer) error {
	if c.taken > window/2 {
		_ = c.frames.WriteWindowUpdate(0, c.taken)
		c.taken = 0
	}
	body := 2 + binary.BigEndian.Uint16(request)
	bodiless := len(request) == int(body)
	_ = c.frames.WriteHeaders(http2.HeadersFrameParam{
		StreamID: c.stream, BlockFragment: request[2:body], EndHeaders: true, EndStream: bodiless,
	})
	if !bodiless {
		_ = c.frames.WriteData(c.stream, true, request[body:])
	}
	c.stream += 2

	err := c.requests.Flush()
	for ended := false; err == nil && !ended; {
		ended, err = c.readFrame(sink)
	}
	if err != nil {
		return fmt.Errorf("call through HTTP/2: %w", err)
	}
	return nil
}

func (c *http2Connection) readFrame(sink io.Writer) (ended bool, err error) {
	read, err := c.frames.ReadFrame()
	switch frame := read.(type) {
	case *http2.DataFrame:
		c.taken += frame.Length
		_, err = sink.Write(frame.Data())
		ended = frame.StreamEnded()
	case *http2.MetaHeadersFrame:
		ended = frame.StreamEnded()
		if slices.ContainsFunc(frame.Fields, reportsFailure) {
			err = fmt.Errorf("it ended with %v", frame.Fields)
		}
	case *http2.SettingsFrame:
		if !frame.IsAck() {
			err = c.frames.WriteSettingsAck()
		}
	case *http2.RSTStreamFrame, *http2.GoAwayFrame:
		err = fmt.Errorf("the server sent %v", frame)
	}
	return ended, err
}

func reportsFailure(field hpack.HeaderField) bool {
	return field.Name == "grpc-status" && field.Value != "0" || field.Name == ":status" && !strings.HasPrefix(field.Value, "2")
}
