package traffic

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

// Target is an installation, as its administrator reaches it.
type Target struct {
	// Gateways are URLs, such as https://127.0.0.1:8443. A gateway that is restarted must come back at the same one.
	Gateways []string
	CAFile   string
	Token    string
}

// Client makes requests of a target. It repeats no write that may have arrived, unless that has a key.
type Client struct {
	Target

	calls, streams *http.Transport
}

// streamWindow is small, so that a gateway soon has to wait for a watcher that stops reading.
const streamWindow = 16 << 10

// Dial returns a client. It connects when it first needs to.
func (t Target) Dial() (*Client, error) {
	authority, err := os.ReadFile(t.CAFile)
	if err != nil {
		return nil, fmt.Errorf("read the gateways' authority: %w", err)
	}
	trust := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}
	if !trust.RootCAs.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s holds no certificate", t.CAFile)
	}
	return &Client{
		Target: t,
		calls: &http.Transport{
			TLSClientConfig: trust.Clone(), TLSHandshakeTimeout: callTimeout, MaxIdleConnsPerHost: 32, DisableCompression: true,
		},
		streams: &http.Transport{
			TLSClientConfig: trust, TLSHandshakeTimeout: callTimeout, ForceAttemptHTTP2: true, DisableCompression: true,
			HTTP2: &http.HTTP2Config{
				MaxReceiveBufferPerStream: streamWindow, SendPingTimeout: 3 * time.Second, PingTimeout: 3 * time.Second,
			},
		},
	}, nil
}

// Close ends the idle connections.
func (c *Client) Close() {
	c.calls.CloseIdleConnections()
	c.streams.CloseIdleConnections()
}

// request is what is sent for a call.
type request struct {
	gateway      int
	method, path string
	body         []byte
	// token is the administrator's if it is empty.
	token, reason string
	// keyed sends the reason as an Idempotency-Key too.
	keyed bool
}

// reply is a whole response.
type reply struct {
	code int
	// retryable means that it has Retry-After.
	retryable bool
	body      []byte
}

func (c *Client) open(ctx context.Context, transport *http.Transport, r request) (*http.Response, error) {
	sent, err := http.NewRequestWithContext(ctx, r.method, c.Gateways[r.gateway]+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, fmt.Errorf("make a request: %w", err)
	}
	if r.token == "" {
		r.token = c.Token
	}
	sent.Header = http.Header{"Authorization": {"Bearer " + r.token}, "User-Agent": {"traffic"}}
	if r.reason != "" {
		sent.Header.Set("Decklog-Reason", r.reason)
	}
	if r.keyed {
		sent.Header.Set("Idempotency-Key", r.reason)
	}
	if r.method == http.MethodPatch {
		sent.Header.Set("Content-Type", "application/merge-patch+json")
	} else if r.body != nil {
		sent.Header.Set("Content-Type", "application/json")
	}
	return transport.RoundTrip(sent)
}

func (c *Client) send(ctx context.Context, r request) (reply, error) {
	response, err := c.open(ctx, c.calls, r)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}, fmt.Errorf("read the reply: %w", err)
	}
	return reply{code: response.StatusCode, retryable: response.Header.Get("Retry-After") != "", body: body}, nil
}

// Read returns the body that a gateway serves at a path. It is not recorded.
func (c *Client) Read(ctx context.Context, gateway int, path string) ([]byte, error) {
	answer, err := c.send(ctx, request{gateway: gateway, method: http.MethodGet, path: path})
	if err != nil {
		return nil, fmt.Errorf("get %s from gateway %d: %w", path, gateway, err)
	}
	if answer.code != http.StatusOK {
		return nil, fmt.Errorf("get %s from gateway %d: %d %.300s", path, gateway, answer.code, answer.body)
	}
	return answer.body, nil
}
