package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"
)

const (
	readinessTimeout = 2 * time.Second
	headerTimeout    = 10 * time.Second
)

// health answers probes from the moment that the process starts, so that one
// that is waiting for Postgres is seen as alive and not ready.
type health struct {
	// backend is nil until the service has started.
	backend atomic.Pointer[backend]
}

func (h *health) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := h.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return routes
}

func (h *health) ready(ctx context.Context) error {
	b := h.backend.Load()
	if b == nil {
		return errors.New("starting")
	}
	ctx, cancel := context.WithTimeout(ctx, readinessTimeout)
	defer cancel()
	return b.ready(ctx)
}

// profileRoutes leaves out /debug/pprof/cmdline, since arguments may hold passwords.
func profileRoutes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
	routes.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return routes
}

// serveHTTP serves in the background until stop. With no address it does nothing.
func serveHTTP(ctx context.Context, purpose, address string, routes http.Handler) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--%s-listen: %w", purpose, err)
	}
	slog.Info("listening", "for", purpose, "address", listener.Addr().String())

	server := &http.Server{Handler: routes, ReadHeaderTimeout: headerTimeout}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("stopped listening", "for", purpose, "error", err)
		}
	}()
	return func() { _ = server.Close() }, nil
}
