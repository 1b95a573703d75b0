package argocd

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/decklog/decklog/tests/servers"
)

// outcome is how a call ended. Of a stream, only the first reply is read.
type outcome struct {
	Code    codes.Code
	Message string
	// Reply is JSON, less what is empty.
	Reply any
}

// client calls one server in each of the three ways.
type client struct {
	*schema

	server *servers.Decklog
	native *grpc.ClientConn
}

// transport makes a call in one of them.
type transport func(t *testing.T, m method, request proto.Message) outcome

func connect(t *testing.T) *client {
	t.Helper()
	c := &client{schema: loadSchema(t), server: start(t)}
	var err error
	c.native, err = grpc.NewClient(strings.TrimPrefix(c.server.URL, "https://"),
		grpc.WithTransportCredentials(credentials.NewTLS(c.server.TLS)), grpc.WithNoProxy())
	must(t, err)
	t.Cleanup(func() { must(t, c.native.Close()) })
	return c
}

func (c *client) transports() map[string]transport {
	return map[string]transport{"grpc": c.overGRPC, "grpc-web": c.overGRPCWeb, "rest": c.overREST}
}

func (c *client) method(t *testing.T, name string) method {
	t.Helper()
	for _, m := range c.methods() {
		if strings.HasSuffix(m.FullMethod, "."+name) {
			return m
		}
	}
	t.Fatalf("the reference has no method %s", name)
	return method{}
}

// overGRPC uses grpc-go, as Argo CD's clients do.
func (c *client) overGRPC(t *testing.T, m method, request proto.Message) outcome {
	t.Helper()
	ctx, reply := metadata.AppendToOutgoingContext(bounded(t), "token", c.server.Token), c.empty(m.Response)
	stream, err := c.native.NewStream(ctx, &grpc.StreamDesc{ServerStreams: m.ServerStreaming}, m.FullMethod)
	must(t, err)
	must(t, stream.SendMsg(request))
	if err := stream.RecvMsg(reply); err != nil {
		return outcome{Code: status.Code(err), Message: status.Convert(err).Message()}
	}
	return outcome{Reply: withoutEmpty(c.asJSON(t, reply))}
}

// overGRPCWeb reads as the argocd CLI does: an error in the headers, or else frames up to a closing one.
func (c *client) overGRPCWeb(t *testing.T, m method, request proto.Message) outcome {
	t.Helper()
	message, err := proto.Marshal(request)
	must(t, err)
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	response, err := c.server.Open(bounded(t),
		servers.Request{Method: http.MethodPost, Path: m.FullMethod, ContentType: "application/grpc-web+proto", Body: framed})
	must(t, err)
	defer response.Body.Close()
	same(t, "the HTTP status", response.StatusCode, http.StatusOK)

	if code, _ := strconv.ParseUint(response.Header.Get("Grpc-Status"), 10, 32); code != 0 {
		text, err := url.PathUnescape(response.Header.Get("Grpc-Message"))
		must(t, err)
		return outcome{Code: codes.Code(code), Message: text}
	}
	reply := c.empty(m.Response)
	must(t, proto.Unmarshal(readFrame(t, response.Body, 0), reply))
	if !m.ServerStreaming {
		same(t, "the closing frame", string(readFrame(t, response.Body, 0x80)), "grpc-status: 0\r\n")
	}
	return outcome{Reply: withoutEmpty(c.asJSON(t, reply))}
}

func readFrame(t *testing.T, from io.Reader, flag byte) []byte {
	t.Helper()
	var prefix [5]byte
	_, err := io.ReadFull(from, prefix[:])
	must(t, err)
	same(t, "a frame's flag", prefix[0], flag)
	payload := make([]byte, binary.BigEndian.Uint32(prefix[1:]))
	_, err = io.ReadFull(from, payload)
	must(t, err)
	return payload
}

// overREST uses the method's first binding. What is neither in the path nor in the body goes in the query.
func (c *client) overREST(t *testing.T, m method, request proto.Message) outcome {
	t.Helper()
	binding, fields := m.HTTP[0], at[object](c.asJSON(t, request.ProtoReflect()))
	sent, query := servers.Request{Method: binding.Method, ContentType: "application/json"}, url.Values{}

	sent.Path = regexp.MustCompile(`\{[^}]+\}`).ReplaceAllStringFunc(binding.Path, func(braced string) string {
		value := at[any](fields, strings.Split(strings.Trim(braced, "{=*}"), ".")...)
		return url.PathEscape(asText(t, value))
	})
	if binding.Body == "*" {
		sent.Body, fields = encode(t, fields), nil
	} else if binding.Body != "" {
		sent.Body = encode(t, fields[binding.Body])
		delete(fields, binding.Body)
	}
	addToQuery(t, query, "", fields)
	sent.Path += "?" + query.Encode()

	response, err := c.server.Open(bounded(t), sent)
	must(t, err)
	defer response.Body.Close()

	var reply object
	must(t, json.NewDecoder(response.Body).Decode(&reply))
	switch {
	case response.StatusCode == http.StatusOK && m.ServerStreaming:
		return outcome{Reply: withoutEmpty(reply["result"])}
	case response.StatusCode == http.StatusOK:
		return outcome{Reply: withoutEmpty(reply)}
	case m.ServerStreaming:
		return outcome{Code: codes.Code(at[float64](reply, "error", "grpc_code")), Message: at[string](reply, "error", "message")}
	default:
		same(t, "the error", reply["error"], reply["message"])
		return outcome{Code: codes.Code(at[float64](reply, "code")), Message: at[string](reply, "message")}
	}
}

func addToQuery(t *testing.T, query url.Values, name string, value any) {
	t.Helper()
	switch typed := value.(type) {
	case object:
		for inner, member := range typed {
			addToQuery(t, query, strings.TrimPrefix(name+"."+inner, "."), member)
		}
	case []any:
		for _, item := range typed {
			addToQuery(t, query, name, item)
		}
	default:
		query.Add(name, asText(t, value))
	}
}

func asText(t *testing.T, value any) string {
	t.Helper()
	return cmp.Or(at[string](value), string(encode(t, value)))
}
