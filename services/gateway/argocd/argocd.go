// Package argocd serves Argo CD's API, over the same objects as the Kubernetes API.
package argocd

import (
	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Config is what the services need beyond the pipeline.
type Config struct {
	Logins *login.Server
	Log    *log.Log
	// Build names decklog and its version, as the build metadata of a semantic version.
	Build string
	// Stopping is closed when streams are to end.
	Stopping <-chan struct{}
}

// Register adds every service.
func Register(router *echo.Echo, front *pipeline.Pipeline, config Config) {
	server := rpc.NewServer(router, front)
	server.Unserved("applicationsets", "stream/applicationsets", "certificates", "gpgkeys", "notifications")

	serveSettings(server, config.Build)
	serveSessions(server, config.Logins)
	serveProjects(server)
	serveRepositories(server)
	serveClusters(server)
	serveApplications(server, config.Log, config.Stopping)
	serveAccounts(server, config.Logins)
	serveRoleTokens(server)
}
