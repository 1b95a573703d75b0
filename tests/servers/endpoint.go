package servers

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"

	"k8s.io/client-go/tools/clientcmd"
)

// Endpoint is a running server, as one user reaches it: its administrator, unless it came from [Endpoint.Member].
type Endpoint struct {
	URL        string
	Token      string
	CAFile     string
	Kubeconfig string
	TLS        *tls.Config

	client      *http.Client
	memberToken func(context.Context) (string, error)
}

// Request is one call to an Endpoint. Both media types default to JSON.
type Request struct {
	Method      string
	Path        string // with the query, if any
	ContentType string
	Accept      string
	Cookie      string
	Body        []byte
	// Compressed asks for gzip, and leaves the reply as it comes.
	Compressed bool
}

// Reply is a whole response.
type Reply struct {
	Code   int
	Header http.Header
	Body   []byte
}

func (r Request) String() string {
	return r.Method + " " + r.Path
}

// LoadEndpoint reads the current context of a kubeconfig that embeds its token and CA.
func LoadEndpoint(kubeconfig, caFile string) (*Endpoint, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", kubeconfig, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(config.CAData) {
		return nil, fmt.Errorf("%s embeds no CA certificate", kubeconfig)
	}
	trust := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}
	transport := &http.Transport{TLSClientConfig: trust.Clone(), MaxIdleConnsPerHost: 16}
	return &Endpoint{
		URL: config.Host, Token: config.BearerToken, CAFile: caFile, Kubeconfig: kubeconfig, TLS: trust,
		client: &http.Client{Transport: transport},
	}, nil
}

// Open sends a request and leaves the body, which may be a stream, for the caller to close.
func (e *Endpoint) Open(ctx context.Context, r Request) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, e.URL+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	request.Header = e.Header(r)
	response, err := e.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	return response, nil
}

// Header returns the headers with which r is sent.
func (e *Endpoint) Header(r Request) http.Header {
	header := http.Header{
		"Authorization": {"Bearer " + e.Token},
		"Accept":        {"application/json"},
		// Names the field manager of writes that name none.
		"User-Agent": {"decklog-tests"},
	}
	if r.Accept != "" {
		header.Set("Accept", r.Accept)
	}
	if r.Compressed {
		header.Set("Accept-Encoding", "gzip")
	}
	if r.Cookie != "" {
		header.Set("Cookie", r.Cookie)
	}
	if r.ContentType != "" {
		header.Set("Content-Type", r.ContentType)
	} else if r.Body != nil {
		header.Set("Content-Type", "application/json")
	}
	return header
}

// Do sends a request and reads the reply, whatever its status.
func (e *Endpoint) Do(ctx context.Context, r Request) (Reply, error) {
	response, err := e.Open(ctx, r)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Reply{}, fmt.Errorf("%s: read the reply: %w", r, err)
	}
	return Reply{Code: response.StatusCode, Header: response.Header, Body: body}, nil
}

// Expect sends a request and returns the reply's body, or an error if its status is not code.
func (e *Endpoint) Expect(ctx context.Context, code int, r Request) ([]byte, error) {
	reply, err := e.Do(ctx, r)
	if err != nil {
		return nil, err
	}
	if reply.Code != code {
		return nil, fmt.Errorf("%s: got %d, want %d: %.1000s", r, reply.Code, code, reply.Body)
	}
	return reply.Body, nil
}

// Answers returns nil if a GET of path succeeds.
func (e *Endpoint) Answers(ctx context.Context, path string) error {
	_, err := e.Expect(ctx, http.StatusOK, Request{Method: http.MethodGet, Path: path})
	return err
}
