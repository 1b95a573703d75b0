package rpc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"github.com/klauspost/compress/gzip"
	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// grpcType begins the media types of gRPC and gRPC-Web.
const grpcType = "application/grpc"

// frame is a message that stays encoded, and frames the codec that leaves it so.
type (
	frame  []byte
	frames struct{}
)

func (frames) Name() string                     { return "proto" }
func (frames) Marshal(from any) ([]byte, error) { return *from.(*frame), nil }

func (frames) Unmarshal(data []byte, into any) error {
	*into.(*frame) = bytes.Clone(data)

	return nil
}

// inflater stops at the limit of a body. Connect's own would inflate the rest too, to say how large it was.
type inflater struct {
	gzip.Reader

	inflated int
}

func newInflater() connect.Decompressor { return new(inflater) }

func (i *inflater) Reset(source io.Reader) error {
	i.inflated = 0

	return i.Reader.Reset(source)
}

func (i *inflater) Read(into []byte) (int, error) {
	count, err := i.Reader.Read(into)
	if i.inflated += count; i.inflated > document.MaxBytes {
		return 0, connect.NewError(connect.CodeResourceExhausted,
			fmt.Errorf("once inflated, the request is larger than the limit of %d bytes", document.MaxBytes))
	}

	return count, err
}

// exchange is what connect's handler needs of the call that it is serving.
type exchange struct {
	context echo.Context
	call    *pipeline.Call
	err     error
}

type exchangeKey struct{}

// grpc serves every method as a stream of replies, which on the wire is no different from a single one.
func (m *method) grpc(procedure string) transport {
	handler := connect.NewServerStreamHandlerSimple(procedure, m.answer,
		connect.WithCodec(frames{}), connect.WithReadMaxBytes(document.MaxBytes),
		connect.WithCompression("gzip", newInflater, func() connect.Compressor { return gzip.NewWriter(io.Discard) }),
		// The argocd CLI cannot read a compressed frame of gRPC-Web, and the closing one is connect's.
		connect.WithCompressMinBytes(math.MaxInt))

	return func(c echo.Context, call *pipeline.Call) error {
		mediaType, body, err := pipeline.ReadBody(c)
		if err != nil {
			return err
		}

		if !strings.HasPrefix(mediaType, grpcType) {
			return echo.ErrUnsupportedMediaType
		}

		served := &exchange{context: c, call: call}
		request := c.Request().WithContext(context.WithValue(c.Request().Context(), exchangeKey{}, served))
		request.Body = io.NopCloser(bytes.NewReader(body))

		handler.ServeHTTP(c.Response(), request)

		return served.err
	}
}

func (m *method) answer(ctx context.Context, request *frame, stream *connect.ServerStream[frame]) error {
	served := ctx.Value(exchangeKey{}).(*exchange)

	if served.err = pipeline.Reserve(served.context, len(*request)); served.err != nil { // it may have been inflated
		return classify(served.context, served.err).overGRPC() //nolint:contextcheck // it is the same request's
	}

	served.err = m.run(served.context, served.call, *request, func(replies ...[][]byte) error {
		response := served.context.Response()

		var err error
		if !m.streams { // the whole of a reply is encoded before any is sent, since its length comes first
			err = pipeline.Reserve(served.context, message.Size(replies[0]))
		}

		for i := 0; i < len(replies) && err == nil; i++ {
			err = writeFrame(response, m.reply, replies[i])
		}

		// Connect would want each reply in one piece, and flush after each. Sending none has it flush, and tells it that
		// the headers have gone.
		if err == nil || response.Committed {
			err = cmp.Or(err, stream.Conn().Send(nil))
		}

		return err
	})
	if served.err == nil {
		return nil
	}

	return classify(served.context, served.err).overGRPC() //nolint:contextcheck // it is the same request's
}

// overGRPC keeps the message on one line: over gRPC-Web, the argocd CLI shows it without undoing its percent-encoding.
func (f failure) overGRPC() error {
	return connect.NewError(f.Code, errors.New(strings.ReplaceAll(f.Message, "\n", " ")))
}

var grpcErrors = connect.NewErrorWriter()

// renderGRPCErrors answers a call that failed before it reached connect's handler.
func renderGRPCErrors(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil || c.Response().Committed {
			return nil
		}

		if !grpcErrors.IsSupported(c.Request()) {
			return err
		}

		if err := grpcErrors.Write(c.Response(), c.Request(), classify(c, err).overGRPC()); err != nil {
			panic(http.ErrAbortHandler)
		}

		return nil
	}
}
