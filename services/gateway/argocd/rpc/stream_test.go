package rpc_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/services/servicetest"
)

func TestStreamsOverREST(t *testing.T) {
	t.Parallel()

	const (
		first, second = `{"result":{"count":1}}`, `{"result":{"count":2}}`
		failure       = `{"error":{"grpc_code":3,"http_code":400,"message":"no","http_status":"Bad Request"}}`
		events        = "text/event-stream"
	)

	s := serve(t, time.Minute)

	for _, test := range []struct {
		query, accept   string
		status          int
		mediaType, want string
	}{
		{"count=2", "", 200, "application/json", first + "\n" + second + "\n"},
		{"count=1&fail=no", "", 200, "application/json", first + "\n" + failure + "\n"},
		{"count=1&fail=no", events, 200, events, "data: " + first + " \n\n\ndata: " + failure + " \n\n\n"},
		{"fail=no", events, 400, "application/json", failure + "\n"},
	} {
		got := s.http1.Expect(t, test.status, "GET /api/v1/stream/notes?"+test.query, "", "Accept:"+test.accept)
		if got.Body != test.want || got.Header.Get("Content-Type") != test.mediaType {
			t.Errorf("%+v: got %q as %s", test, got.Body, got.Header.Get("Content-Type"))
		}
	}
}

// followers open the method Follow in each way that there is.
func (s *server) followers(t *testing.T) map[string]func() *http.Response {
	t.Helper()

	const line = "GET /api/v1/stream/feed"

	return map[string]func() *http.Response{
		"gRPC":               func() *http.Response { return s.open(t, native, "Follow", frameOf(t, `{}`)) },
		"gRPC-Web":           func() *http.Response { return s.open(t, web, "Follow", frameOf(t, `{}`)) },
		"REST over HTTP/1.1": func() *http.Response { return begin(t, s.http1, s.http1.Request(t, line, "")) },
		"REST over HTTP/2":   func() *http.Response { return begin(t, s.http2, s.http2.Request(t, line, "")) },
	}
}

func TestAQuietStreamLastsUntilItsClientLeaves(t *testing.T) {
	t.Parallel()

	const patience = 2 * time.Second

	s := serve(t, patience)

	for name, follow := range s.followers(t) { //nolint:bodyclose // closed with the test
		response := follow()

		select {
		case err := <-s.ended:
			t.Fatalf("%s: the stream ended with %v", name, err)
		case <-time.After(patience + patience/4):
			s.feed <- "later!"
		}

		if got, err := bufio.NewReader(response.Body).ReadString('!'); err != nil || !strings.HasSuffix(got, "later!") {
			t.Errorf("%s: got %q and %v", name, got, err)
		}

		servicetest.Check(t, response.Body.Close())

		if servicetest.Receive(t, s.ended) == nil {
			t.Errorf("%s: the stream ended without a cause", name)
		}
	}
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()

	s, text := serve(t, time.Second), strings.Repeat("x", 1<<20)

	for name, follow := range s.followers(t) { //nolint:bodyclose // closed with the test
		follow() //nolint:bodyclose // closed with the test

		for timeout, ended := time.After(servicetest.Patience/2), false; !ended; {
			select {
			case s.feed <- text:
			case <-s.ended:
				ended = true
			case <-timeout:
				t.Fatalf("%s: the server is still waiting for the client", name)
			}
		}
	}
}
