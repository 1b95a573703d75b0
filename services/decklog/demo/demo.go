// Package demo acts out a short history through the public API, for a newcomer to explore.
//
// It only creates objects, or changes those that it has created. Its actors are impersonated, so it makes no user, token
// or binding but those that open its projects to the agent, and each event also names whoever ran it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The namespaces that the demo makes. Its other objects are in these or, if they are Argo CD's, in argocd.
const (
	Shop    = "demo-shop"
	Billing = "demo-billing"
)

const (
	// finished is an annotation of [Shop] that the last step sets, to the position that [Outcome] gives.
	finished = "decklog.io/demo-before-deletion"

	namespaces = "/api/v1/namespaces"
	argo       = "/apis/argoproj.io/v1alpha1/namespaces/argocd"
)

// ErrNotFound is what an [API] returns for a 404.
var ErrNotFound = errors.New("not found")

// Request is a call of the API. The header is added to the caller's credentials.
type Request struct {
	Method, Path string
	Header       http.Header
	Body         []byte
}

// API sends a request, and returns the body of a reply that reports success.
type API func(context.Context, Request) ([]byte, error)

// Outcome is what there is to know about a history that has been acted out.
type Outcome struct {
	// BeforeDeletion is a position at which the deleted application still stood.
	BeforeDeletion string
}

// Find returns the outcome of an earlier run, or nil if the way is clear. It is an error if a name is taken otherwise.
func Find(ctx context.Context, api API) (*Outcome, error) {
	var taken []string

	for _, path := range []string{
		namespaces + "/" + Shop, namespaces + "/" + Billing, argo + "/appprojects/demo",
		applications + "/" + storefront, applications + "/" + invoices, applications + "/" + search,
	} {
		body, err := api(ctx, Request{Method: http.MethodGet, Path: path})
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		if position := gjson.GetBytes(body, "metadata.annotations."+gjson.Escape(finished)); position.Exists() {
			return &Outcome{BeforeDeletion: position.String()}, nil
		}
		parts := strings.Split(path, "/")
		taken = append(taken, strings.Join(parts[len(parts)-2:], "/"))
	}
	if taken != nil {
		return nil, fmt.Errorf("wrote nothing, since the demo needs names that are taken: %s. "+
			"If a demo that was cut short left them, delete them and run it again", strings.Join(taken, ", "))
	}
	return nil, nil //nolint:nilnil // There being no earlier run is the usual case.
}

// Run acts the history out, and tells of each part as it is done.
func Run(ctx context.Context, api API, out io.Writer) (*Outcome, error) {
	repository, err := newRepository()
	if err != nil {
		return nil, fmt.Errorf("make the git repository: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("serve the git repository: %w", err)
	}
	server := &http.Server{Handler: repository.routes(), ReadHeaderTimeout: time.Minute}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // It ends when it is closed.

	p := &play{
		stage: &stage{ctx: ctx, api: api, out: out}, repository: repository,
		repositoryURL: "http://" + listener.Addr().String() + repositoryPath,
	}
	p.setUp()
	p.deploy()
	p.release()
	p.misconfigure()
	p.rotateSecret()
	outcome := &Outcome{BeforeDeletion: p.deleteApplication()}

	p.as(platform, "note that the demo is complete").
		patchf(namespaces+"/"+Shop, `metadata: {annotations: {%s: %q}}`, finished, outcome.BeforeDeletion)
	return outcome, p.failure
}
