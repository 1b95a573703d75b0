package servicetest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/services/gateway"
	"github.com/decklog/decklog/services/health"
)

// Gateway is a running gateway, and a client of it.
type Gateway struct {
	*Process

	URL, Token string
	CA         []byte
	// Transport speaks HTTP/2, and neither asks for nor undoes compression.
	Transport *http.Transport
}

// Gateway starts a gateway on a loopback port, and returns once the administrator's token works there. The
// first one needs a handler for that.
func (c *Cluster) Gateway() *Gateway {
	c.tb.Helper()

	started := c.StartingGateway()
	Poll(c.tb, "the gateway to start", func() bool { return started.Do(c.tb, "GET /api", "").Code == http.StatusOK })

	return started
}

// StartingGateway is [Cluster.Gateway] without the wait.
func (c *Cluster) StartingGateway() *Gateway {
	c.tb.Helper()

	listener, err := new(net.ListenConfig).Listen(c.tb.Context(), "tcp", "127.0.0.1:0")
	Check(c.tb, err)
	certificate, err := c.credentials.KeepIssued(nil)
	Check(c.tb, err)
	administrator, err := c.credentials.Administrator()
	Check(c.tb, err)
	authority, err := os.ReadFile(c.credentials.Path("ca.crt"))
	Check(c.tb, err)

	started := &Gateway{URL: "https://" + listener.Addr().String(), Token: administrator.Token, CA: authority}
	started.Transport = started.newTransport()
	started.Transport.ForceAttemptHTTP2 = true
	started.Process = c.Start(func(ctx context.Context, p *Process) error {
		return gateway.Run(ctx, gateway.Config{
			Listener: listener, Certificate: certificate.Certificate, Administrator: administrator, Version: "v0.0.0-test",
			Login: c.Login, Key: c.key, Probes: &health.Probes{},
			Log: p.Log, Store: p.Store, Bus: p.Bus,
		})
	})
	c.tb.Cleanup(started.Transport.CloseIdleConnections)

	return started
}

func (g *Gateway) newTransport() *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(g.CA)

	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, DisableCompression: true}
}

// OverHTTP1 returns another client of the same gateway.
func (g *Gateway) OverHTTP1(tb testing.TB) *Gateway {
	tb.Helper()

	client := *g
	client.Transport = g.newTransport()
	tb.Cleanup(client.Transport.CloseIdleConnections)

	return &client
}

// Request makes the administrator's request from a line such as "GET /api". Each header is a line such as
// "Accept: text/plain", and one without a value is removed. The body is JSON or, on a PATCH, a merge patch.
func (g *Gateway) Request(tb testing.TB, line, body string, headers ...string) *http.Request {
	tb.Helper()

	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	tb.Cleanup(cancel)

	method, path, _ := strings.Cut(line, " ")

	request, err := http.NewRequestWithContext(ctx, method, g.URL+path, strings.NewReader(body))
	Check(tb, err)
	request.Header.Set("Authorization", "Bearer "+g.Token)

	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	} else if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}

	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ":"); value == "" {
			request.Header.Del(name)
		} else {
			request.Header.Set(name, strings.TrimSpace(value))
		}
	}

	return request
}

// Reply is a whole response.
type Reply struct {
	Code     int
	Protocol string
	Header   http.Header
	Body     string
}

// Get returns the value at a path of a JSON body, in gjson's syntax.
func (r Reply) Get(path string) string { return gjson.Get(r.Body, path).String() }

// Version returns the resourceVersion of an object or a list.
func (r Reply) Version() string { return r.Get("metadata.resourceVersion") }

// Send returns the reply to a request. If there is none the test fails but goes on, so any goroutine may call it.
func (g *Gateway) Send(tb testing.TB, request *http.Request) Reply {
	tb.Helper()

	response, err := g.Transport.RoundTrip(request)
	if err != nil {
		tb.Errorf("%s %s: %v", request.Method, request.URL.RequestURI(), err)

		return Reply{}
	}
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	if err != nil {
		tb.Errorf("%s %s: %v", request.Method, request.URL.RequestURI(), err)
	}

	return Reply{Code: response.StatusCode, Protocol: response.Proto, Header: response.Header, Body: string(body)}
}

// Do sends what [Gateway.Request] makes.
func (g *Gateway) Do(tb testing.TB, line, body string, headers ...string) Reply {
	tb.Helper()

	return g.Send(tb, g.Request(tb, line, body, headers...))
}

// Expect is [Gateway.Do], and fails the test unless the reply has the given status.
func (g *Gateway) Expect(tb testing.TB, code int, line, body string, headers ...string) Reply {
	tb.Helper()

	reply := g.Do(tb, line, body, headers...)
	if reply.Code != code {
		tb.Errorf("%s %q: got %d, want %d: %.600s", line, headers, reply.Code, code, reply.Body)
	}

	return reply
}
