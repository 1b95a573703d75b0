package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/projections/history"
)

// callTimeout is longer than a gateway waits for the outcome of a write.
const callTimeout = time.Minute

// client calls the API of a target.
type client struct {
	server *url.URL
	http   http.Client
	advice string
	// namespace is that of the kubeconfig's context.
	namespace string
}

func (o *clientOptions) dial() (*client, error) {
	found, err := o.findTarget()
	if err != nil {
		return nil, err
	}
	if o.as.UserName != "" || o.as.Groups != nil {
		found.config.Impersonate = o.as
	}
	transport, err := rest.TransportFor(found.config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(found.config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	// A redirect would carry the token, and any password in the body, to wherever it points.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{
		server: server, http: http.Client{Transport: transport, CheckRedirect: stay},
		advice: found.advice, namespace: found.namespace,
	}, nil
}

// open sends a request to path, which is escaped already and may have a query. Any status is a response.
func (c *client) open(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	address := strings.TrimSuffix(c.server.String(), "/") + path
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("make a request: %w", err)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w\n%s", c.server, err, c.advice)
	}
	return response, nil
}

// call returns the body of a reply that reports success. What decklog refuses is a [refusal].
func (c *client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.await(ctx, method, path, body)
}

// await is call for work that may take any time.
func (c *client) await(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	response, err := c.open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, c.explain(readRefusal(response))
	}
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("read the reply of %s: %w", c.server, err)
	}
	if len(reply) > 0 && !json.Valid(reply) {
		return nil, fmt.Errorf("%s is not decklog: its reply is not JSON.\n%s", c.server, c.advice)
	}
	return reply, nil
}

func (c *client) notDecklog(path string) error {
	return fmt.Errorf("%s is not decklog: it does not serve %s.\n%s", c.server, path, c.advice)
}

// explain adds advice where the fault may be in the choice of server or credentials, and not in the request.
func (c *client) explain(refused refusal) error {
	switch {
	case refused.code == http.StatusUnauthorized:
		return fmt.Errorf("%s refuses these credentials: %w.\n"+
			"Log in again, or run `decklog admin reset` on the server's machine.\n%s", c.server, refused, c.advice)
	case refused.message == "":
		return fmt.Errorf("%s answers %w, and may not be decklog.\n%s", c.server, refused, c.advice)
	default:
		return refused
	}
}

// send is call with a body of JSON.
func send[Body any](ctx context.Context, c *client, method, path string, body Body) ([]byte, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	return c.call(ctx, method, path, encoded)
}

// refusal is an HTTP status that reports a failure, and the message if the body is a Kubernetes Status.
type refusal struct {
	code    int
	message string
}

func readRefusal(response *http.Response) refusal {
	var status metav1.Status
	_ = json.NewDecoder(io.LimitReader(response.Body, maxComplaint)).Decode(&status) // The code is enough without it.
	return refusal{code: response.StatusCode, message: status.Message}
}

func (r refusal) Error() string {
	status := strconv.Itoa(r.code) + " " + http.StatusText(r.code)
	if r.message == "" {
		return status
	}
	return status + ": " + printable(r.message)
}

func isRefused(err error, codes ...int) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && slices.Contains(codes, refused.code)
}

// printable spells out whatever in a server's text could command a terminal or fake a line of a table.
var printable = history.Printable
