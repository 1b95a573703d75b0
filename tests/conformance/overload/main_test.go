package overload

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/decklog/decklog/tests/servers"
)

const (
	configMaps = "/api/v1/namespaces/default/configmaps"
	generated  = `{"metadata":{"generateName":"load-"}}`
)

// scene is one `decklog up`. Its administrator is the noisy user, and a member the quiet one.
type scene struct {
	*servers.Decklog

	noisy, quiet *client
}

func start(t *testing.T) *scene {
	t.Helper()
	if _, err := os.Stat("/proc/self/clear_refs"); err != nil {
		t.Skip("peak memory is read from Linux's /proc")
	}
	server := servers.DecklogFor(t)
	member, err := server.Member(t.Context(), t.TempDir(), "edit", "default")
	must(t, err)
	return &scene{server, connect(t, server.Endpoint), connect(t, member)}
}

// expectPeak checks the largest resident size since it was last called. The process holds every service and NATS.
func (s *scene) expectPeak(t *testing.T, capMiB uint64) {
	t.Helper()
	process, err := procfs.NewProc(s.ProcessIDs()[0])
	must(t, err)
	status, err := process.NewStatus()
	must(t, err)
	t.Logf("peak resident size: %d MiB", status.VmHWM>>20)
	if status.VmHWM>>20 > capMiB {
		t.Errorf("the cap is %d MiB", capMiB)
	}
	must(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", process.PID), []byte("5"), 0))
}

// client is one user, over HTTP/2 connections of its own.
type client struct {
	*servers.Endpoint

	transport *http.Transport
}

func connect(t *testing.T, endpoint *servers.Endpoint) *client {
	t.Helper()
	transport := &http.Transport{TLSClientConfig: endpoint.TLS.Clone(), ForceAttemptHTTP2: true, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	c := &client{endpoint, transport}
	c.expect(t, http.StatusOK, "GET /healthz", "") // Requests that find no connection would each open one.
	return c
}

// open sends a line such as "GET /api", with headers such as "Accept: text/plain".
func (c *client) open(ctx context.Context, line string, body io.Reader, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return nil, err
	}
	request.Header = c.Header(servers.Request{ContentType: "application/json"})
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return c.transport.RoundTrip(request)
}

// send returns a failure of the connection as a reply without a code. Trailers are among the headers.
func (c *client) send(ctx context.Context, line string, body io.Reader, headers ...string) servers.Reply {
	response, err := c.open(ctx, line, body, headers...)
	if err != nil {
		return servers.Reply{Body: []byte(err.Error())}
	}
	defer response.Body.Close()
	whole, err := io.ReadAll(response.Body)
	if err != nil {
		return servers.Reply{Body: []byte(err.Error())}
	}
	maps.Copy(response.Header, response.Trailer)
	return servers.Reply{Code: response.StatusCode, Header: response.Header, Body: whole}
}

func (c *client) expect(t *testing.T, code int, line, body string) {
	t.Helper()
	if got := c.send(t.Context(), line, strings.NewReader(body)); got.Code != code {
		t.Errorf("%.200s: got %d, want %d: %.300s", line, got.Code, code, got.Body)
	}
}

var must = servers.Must
