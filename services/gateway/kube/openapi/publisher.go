// Package openapi publishes the OpenAPI documents of the kinds that are served.
package openapi

import (
	"net/http"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/kube/discovery/offer"
)

// Publisher serves the documents.
type Publisher struct{ version string }

// New returns a publisher whose documents state the given version of the server.
func New(version string) *Publisher { return &Publisher{version: version} }

// Serve answers a GET below /openapi. No document is published yet.
func (*Publisher) Serve(_ http.ResponseWriter, _ *http.Request, _ []*kinds.Kind) error {
	return offer.NotFound()
}
