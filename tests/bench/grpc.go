package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/http"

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
	// frameBytes is the largest frame that grpc-go takes.
	frameBytes = 16 << 10
	// headerTableBytes is where HTTP/2 starts.
	headerTableBytes = 4096
)

// grpcConnection is one client of gRPC, with one call at a time. As a [connection] does, it runs on the caller's
// goroutine: grpc-go would cost the generator more than a get costs the server.
type grpcConnection struct {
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

// encodeGRPC returns the block of headers, after its length, and then the body. The block indexes nothing, so that it
// suits any connection.
func encodeGRPC(endpoint *servers.Endpoint, r servers.Request) wireRequest {
	var block bytes.Buffer
	headers := hpack.NewEncoder(&block)
	for _, header := range [][2]string{
		{":method", r.Method},
		{":scheme", "https"},
		{":authority", address(endpoint)},
		{":path", r.Path},
		{"content-type", grpcType},
		{"te", "trailers"},
		{"token", endpoint.Token},
	} {
		_ = headers.WriteField(hpack.HeaderField{Name: header[0], Value: header[1], Sensitive: true}) // a Buffer never fails
	}
	length := binary.BigEndian.AppendUint16(nil, uint16(block.Len())) //nolint:gosec // a few hundred bytes
	return append(append(length, block.Bytes()...), r.Body...)
}

// overGRPC starts HTTP/2 on a connection. What it writes leaves with the first call.
func overGRPC(c *connection) *grpcConnection {
	requests := bufio.NewWriterSize(c.socket, frameBytes)
	frames := http2.NewFramer(requests, c.replies)
	frames.ReadMetaHeaders = hpack.NewDecoder(headerTableBytes, nil)
	frames.SetReuseFrames()

	// The buffer reports a failure when it is flushed.
	_, _ = requests.WriteString(http2.ClientPreface)
	_ = frames.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window},
		http2.Setting{ID: http2.SettingMaxFrameSize, Val: frameBytes})
	_ = frames.WriteWindowUpdate(0, window)
	return &grpcConnection{connection: c, requests: requests, frames: frames, stream: 1}
}

// exchange makes a call, which must succeed, and copies the reply to sink with its prefix.
func (c *grpcConnection) exchange(request wireRequest, _ int, sink io.Writer) error {
	if c.taken > window/2 {
		_ = c.frames.WriteWindowUpdate(0, c.taken)
		c.taken = 0
	}
	body := 2 + binary.BigEndian.Uint16(request)
	_ = c.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: c.stream, BlockFragment: request[2:body], EndHeaders: true})
	_ = c.frames.WriteData(c.stream, true, request[body:])
	c.stream += 2

	err := c.requests.Flush()
	for ended := false; err == nil && !ended; {
		ended, err = c.readFrame(sink)
	}
	if err != nil {
		return fmt.Errorf("call through gRPC: %w", err)
	}
	return nil
}

func (c *grpcConnection) readFrame(sink io.Writer) (ended bool, err error) {
	read, err := c.frames.ReadFrame()
	switch frame := read.(type) {
	case *http2.DataFrame:
		c.taken += frame.Length
		_, err = sink.Write(frame.Data())
		if frame.StreamEnded() {
			err = cmp.Or(err, io.ErrUnexpectedEOF)
		}
	case *http2.MetaHeadersFrame:
		ended = frame.StreamEnded()
		if ended && !succeeded(frame.Fields) {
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

func succeeded(trailers []hpack.HeaderField) bool {
	for _, trailer := range trailers {
		if trailer.Name == "grpc-status" {
			return trailer.Value == "0"
		}
	}
	return false
}
