// Package gateway serves the APIs. Each dialect has a package of its own below this one, and translates
// requests, replies and errors; none stores anything.
package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/agents"
	"github.com/decklog/decklog/services/gateway/argocd"
	"github.com/decklog/decklog/services/gateway/artifacts"
	"github.com/decklog/decklog/services/gateway/console"
	"github.com/decklog/decklog/services/gateway/harness"
	"github.com/decklog/decklog/services/gateway/history"
	"github.com/decklog/decklog/services/gateway/imports"
	"github.com/decklog/decklog/services/gateway/kube"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/gateway/oapi"
	"github.com/decklog/decklog/services/gateway/pipeline"
	"github.com/decklog/decklog/services/gateway/webhook"
	"github.com/decklog/decklog/services/health"
)

// Config is what a gateway works with.
type Config struct {
	Listener net.Listener
	// Certificate is asked at each handshake, so that it can be replaced.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// Administrator is enrolled at start, unless those very credentials have been before.
	Administrator login.Administrator
	Login         login.Config
	// Key seals what a login leaves with the browser, so that any gateway can finish what another began.
	Key *seal.Key
	// Version is decklog's own.
	Version string
	// Probes is started with the gateway's checks.
	Probes *health.Probes
	// DrainDelay is how long the gateway goes on serving once it is unready, for load balancers to notice.
	DrainDelay time.Duration

	Log   *log.Log
	Store *state.Store
	Bus   *bus.Bus
}

// drainTimeout lets every write in flight reach its deadline.
const drainTimeout = events.Lifetime + time.Second

// Run serves until ctx has ended and the drain delay has passed. Then it ends the watches, and waits for other requests.
func Run(ctx context.Context, config Config) error {
	if err := config.Login.Validate(); err != nil {
		return err
	}

	listener, err := pipeline.LimitConnections(config.Listener)
	if err != nil {
		return err
	}

	started, stopping := make(chan struct{}), make(chan struct{})
	config.Probes.Start(ctx, checks(config, started)...)

	go func() {
		if login.AwaitEnrolment(ctx, config.Store, config.Bus, config.Administrator) == nil {
			close(started)
		}
	}()

	// Requests need the switchboard for as long as they drain.
	switchboard := agents.New(config.Log, config.Store, config.Bus)
	serving, served := context.WithCancel(context.WithoutCancel(ctx))

	defer served()

	go switchboard.Run(serving)
	go imports.Run(ctx, imports.Config{Log: config.Log, Store: config.Store, Bus: config.Bus, Builders: switchboard})

	server := &http.Server{ //nolint:gosec // pipeline.Guard sets the time limits
		Handler:   routes(config, switchboard, started, stopping), //nolint:contextcheck // each request brings its own
		TLSConfig: &tls.Config{GetCertificate: config.Certificate, MinVersion: tls.VersionTLS12},
		// net/http would answer "OPTIONS *" itself, without asking for a token.
		DisableGeneralOptionsHandler: true,
		// These are failed handshakes, which anyone who can connect could fill the log with.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}

	pipeline.Guard(server, pipeline.Patience)

	failed := make(chan error, 1)

	go func() { failed <- server.ServeTLS(listener, "", "") }()

	select {
	case err := <-failed:
		return fmt.Errorf("serve: %w", err)
	case <-ctx.Done():
	}

	time.Sleep(config.DrainDelay)
	close(stopping)

	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()

	if server.Shutdown(draining) != nil {
		return server.Close()
	}

	return nil
}

func routes(config Config, switchboard *agents.Switchboard, started, stopping <-chan struct{}) http.Handler {
	router := echo.New()
	router.HTTPErrorHandler = sendError
	router.Pre(observe(), rootPaths, pipeline.Travel)
	router.Use(recoverPanics)

	front := &pipeline.Pipeline{
		Store: config.Store, Bus: config.Bus, Started: started, Serves: switchboard.Serves, Ask: switchboard.Ask,
		AskBuilder: switchboard.AskBuilder,
	}

	registerProbes(router, config.Probes, config.Version)
	registerMetrics(router, front)
	logins := login.Register(router, front, config.Key, config.Login)
	argocd.Register(router, front, argocd.Config{
		Log: config.Log, Logins: logins, Build: build(config.Version), Stopping: stopping,
	})
	harness.Register(router, front, harness.Config{Log: config.Log, Stopping: stopping})
	switchboard.Register(router, front, stopping)
	webhook.Register(router, front)
	artifacts.Register(router, front, artifact.NewStore(config.Log), stopping)
	history.Register(router, front, config.Log, stopping)
	console.Register(router, front, config.Log, config.Key)

	objects := kube.Config{Version: kubernetesVersion(config.Version), Stopping: stopping}

	oapi.Register(router, front, objects)
	kube.Register(router, front, objects)

	return router
}

// sendError renders the errors that no dialect has claimed as a Kubernetes Status.
func sendError(err error, c echo.Context) {
	status := pipeline.Status(c.Request().Context(), err)

	if c.Response().Committed {
		// Breaking the connection is the only way left to say that the reply is incomplete.
		panic(http.ErrAbortHandler)
	}

	_ = pipeline.SendFailure(c, int(status.Code), status, status)
}

// rootPaths makes a path of a target such as "*", which no route could match, so that it is authenticated too.
func rootPaths(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if target := c.Request().URL; !strings.HasPrefix(target.Path, "/") {
			target.Path, target.RawPath = "/"+target.Path, ""
		}

		return next(c)
	}
}

func recoverPanics(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()

		return next(c)
	}
}
