// Package argocd serves Argo CD's API, over the same objects as the Kubernetes API.
package argocd

import (
	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Register adds every service.
func Register(router *echo.Echo, front *pipeline.Pipeline) {
	server := rpc.NewServer(router, front)

	serveApplications(server)
}

var opening = []byte("{")

// shown returns a stored object as Argo CD sends one, without apiVersion and kind.
func shown[T any](record *kinds.Record) message.JSON[T] {
	return message.JSON[T]{opening, record.Untyped()}
}
