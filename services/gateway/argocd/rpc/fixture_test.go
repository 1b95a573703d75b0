package rpc_test

import (
	"cmp"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
	"github.com/decklog/decklog/services/gateway/pipeline"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	native      = "application/grpc"
	web         = "application/grpc-web+proto"
	anonymously = "Authorization:"
)

// note is the request and the reply of every method of the service under test.
type note struct {
	Text  string   `json:"text,omitzero"  wire:"1"`
	Count int64    `json:"count,omitzero" wire:"2"`
	Tags  []string `json:"tags,omitzero"  wire:"3"`
	// Fail is the message of an error to end with.
	Fail string `json:"fail,omitzero" wire:"4"`
}

func (n *note) failure() error {
	if n.Fail == "" {
		return nil
	}

	return apierrors.NewBadRequest(n.Fail)
}

type reply = message.JSON[note]

// server has a service of its own, behind a real pipeline. It has a client for each version of HTTP.
type server struct {
	http1, http2 *servicetest.Gateway
	// feed is what the method Follow sends, and ended gets the error that each such call ends with.
	feed  chan string
	ended chan error
}

func serve(t *testing.T, patience time.Duration) *server {
	t.Helper()

	cluster := servicetest.New(t)
	cluster.Handler()

	gateway, started, router := cluster.Gateway(), make(chan struct{}), echo.New()
	close(started)
	router.Pre(pipeline.Travel)

	s := &server{feed: make(chan string), ended: make(chan error, 1)}
	methods := rpc.NewServer(router, &pipeline.Pipeline{Store: gateway.Store, Bus: gateway.Bus, Started: started})
	s.register(methods)

	listening := httptest.NewUnstartedServer(router)
	listening.Config.Protocols = protocols(true, true)
	pipeline.Guard(listening.Config, patience)
	listening.Start()
	t.Cleanup(listening.Close)

	client := func(speaks *http.Protocols) *servicetest.Gateway {
		transport := &http.Transport{Protocols: speaks, DisableCompression: true}
		t.Cleanup(transport.CloseIdleConnections)

		return &servicetest.Gateway{Process: gateway.Process, URL: listening.URL, Token: gateway.Token, Transport: transport}
	}
	s.http1, s.http2 = client(protocols(true, false)), client(protocols(false, true))

	return s
}

func protocols(http1, http2 bool) *http.Protocols {
	spoken := new(http.Protocols)
	spoken.SetHTTP1(http1)
	spoken.SetUnencryptedHTTP2(http2)

	return spoken
}

func (s *server) register(methods *rpc.Server) {
	methods.Unserved("pens")

	rpc.Unary(methods, "test.Notes/Echo", func(call *pipeline.Call, request *note) (reply, error) {
		if call.Travels() {
			request.Count = int64(call.Position())
		}

		encoded, err := message.Encode(request)

		return encoded, cmp.Or(request.failure(), err)
	}, "GET /api/v1/notes/{text}", "PUT /api/v1/notes/{text} *", "POST /api/v1/notes/{text}/tags tags")

	rpc.Unary(methods, "test.Notes/List", func(_ *pipeline.Call, request *note) (message.JSON[message.List[note]], error) {
		items := make([]reply, request.Count)
		for i := range items {
			items[i] = reply{[]byte(`{"text":"` + request.Text + `","count":` + strconv.Itoa(i+1) + `}`)}
		}

		return message.ListOf(metav1.ListMeta{ResourceVersion: "7"}, items)
	}, "GET /api/v1/notes")

	rpc.Open(methods, "test.Notes/Who", func(_ echo.Context, call *pipeline.Call, _ *note) (reply, error) {
		if call == nil {
			return message.Encode(&note{Text: "nobody"})
		}

		return message.Encode(&note{Text: "somebody"})
	}, "GET /api/v1/who")

	rpc.Stream(methods, "test.Notes/Count", func(_ *pipeline.Call, request *note, send func(...reply) error) error {
		for i := range request.Count {
			if err := send(reply{[]byte(`{"count":` + strconv.FormatInt(i+1, 10) + `}`)}); err != nil {
				return err
			}
		}

		return request.failure()
	}, "GET /api/v1/stream/notes")

	rpc.Stream(methods, "test.Notes/Follow", func(call *pipeline.Call, _ *note, send func(...reply) error) (err error) {
		for err = send(); err == nil; {
			select {
			case text := <-s.feed:
				err = send(reply{[]byte(`{"text":"` + text + `"}`)})
			case <-call.Request().Context().Done():
				err = call.Request().Context().Err()
			}
		}

		s.ended <- err

		return err
	}, "GET /api/v1/stream/feed")
}

func framed(flag byte, payload []byte) string {
	return string(append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(payload))), payload...))
}

func frameOf(t *testing.T, sent string) string {
	t.Helper()

	encoded, err := wire.Of[note]().AppendRequest(nil, "", []byte(sent))
	servicetest.Check(t, err)

	return framed(0, encoded)
}

// open starts a call: gRPC over HTTP/2, or gRPC-Web over HTTP/1.1.
func (s *server) open(t *testing.T, mediaType, method, body string, headers ...string) *http.Response {
	t.Helper()

	client := s.http2
	if mediaType == web {
		client = s.http1
	}

	headers = append(headers, "Content-Type: "+mediaType, "Grpc-Accept-Encoding: gzip")

	return begin(t, client, client.Request(t, "POST /test.Notes/"+method, body, headers...))
}

func begin(t *testing.T, client *servicetest.Gateway, request *http.Request) *http.Response {
	t.Helper()

	response, err := client.Transport.RoundTrip(request)
	servicetest.Check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })

	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: got %s", request.URL.Path, response.Status)
	}

	return response
}

// outcome is a whole call: its replies as JSON, one after another, and its status.
type outcome struct{ replies, code, message string }

func (s *server) call(t *testing.T, mediaType, method, body string, headers ...string) (got outcome) {
	t.Helper()

	response := s.open(t, mediaType, method, body, headers...) //nolint:bodyclose // closed with the test
	rest, err := io.ReadAll(response.Body)
	servicetest.Check(t, err)

	shape, status := wire.Of[note](), response.Trailer
	if method == "List" {
		shape = wire.Of[message.List[note]]()
	}

	if len(rest) == 0 && response.Header.Get("Grpc-Status") != "" {
		status = response.Header
	}

	for len(rest) > 0 {
		flag, end := rest[0], 5+binary.BigEndian.Uint32(rest[1:])
		payload := rest[5:end]

		switch rest = rest[end:]; {
		case flag == 0:
			decoded, err := shape.JSON(payload)
			servicetest.Check(t, err)

			got.replies += string(decoded)
		case flag == 0x80 && mediaType == web && len(rest) == 0:
			status = http.Header{}

			for line := range strings.Lines(string(payload)) {
				name, value, _ := strings.Cut(line, ":")
				status.Set(name, strings.TrimSpace(value))
			}
		default:
			t.Fatalf("a frame has the flag %#x, with %d bytes after it", flag, len(rest))
		}
	}

	got.code = status.Get("Grpc-Status")
	got.message, err = url.PathUnescape(status.Get("Grpc-Message"))
	servicetest.Check(t, err)

	return got
}
