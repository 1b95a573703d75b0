package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/decklog/decklog/events/telemetry"
	"github.com/decklog/decklog/services/health"
)

const (
	headerTimeout = 10 * time.Second
	// flushTimeout is how long a process that is ending waits for a collector to take its last spans.
	flushTimeout = 3 * time.Second
)

// diagnostics is how a server is observed. All but the log is off unless it is asked for.
type diagnostics struct {
	logging

	healthListen, metricsListen, profileListen string
	tracing                                    telemetry.Tracing

	probes health.Probes
	stops  []func()
}

func (d *diagnostics) add(flags *pflag.FlagSet) {
	const open = " over HTTP, with no authentication; off if unset"

	d.logging.add(flags)
	flags.StringVar(&d.healthListen, "health-listen", "", "`address` for /livez and /readyz"+open)
	flags.StringVar(&d.metricsListen, "metrics-listen", "", "`address` for /metrics"+open)
	flags.StringVar(&d.profileListen, "profile-listen", "", "`address` for /debug/pprof/"+open)
	flags.StringVar(&d.tracing.Endpoint, "otlp-endpoint", "", "`URL` of a collector of traces, over gRPC; off if unset")
	flags.Float64Var(&d.tracing.Ratio, "trace-ratio", 1, "`share` of requests to trace, unless the client has chosen")
}

// start comes before all else, so that a process that waits for Postgres is seen as alive and not ready.
// Call stop whether or not it succeeds.
func (d *diagnostics) start(ctx context.Context, service string) error {
	if err := d.logging.start(); err != nil {
		return err
	}
	if err := d.startTracing(ctx, service); err != nil {
		return err
	}
	reportProcess(service, &d.probes)

	probes, metrics := http.NewServeMux(), http.NewServeMux()
	for path, answer := range d.probes.Routes() {
		probes.Handle("GET "+path, answer)
	}
	metrics.Handle("GET /metrics", telemetry.MetricsHandler())
	return errors.Join(
		d.serve(ctx, "health", d.healthListen, probes),
		d.serve(ctx, "metrics", d.metricsListen, metrics),
		d.serve(ctx, "profile", d.profileListen, profileRoutes()),
	)
}

func (d *diagnostics) stop() {
	for _, stop := range slices.Backward(d.stops) {
		stop()
	}
}

func (d *diagnostics) startTracing(ctx context.Context, service string) error {
	if ratio := d.tracing.Ratio; !(ratio >= 0 && ratio <= 1) {
		return fmt.Errorf("--trace-ratio takes a number from 0 to 1, not %v", ratio)
	}
	if d.tracing.Endpoint == "" {
		return nil
	}
	// The exporter would fall back on an address of its own.
	if to, err := url.Parse(d.tracing.Endpoint); err != nil || to.Port() == "" || to.Scheme != "http" && to.Scheme != "https" {
		return errors.New("--otlp-endpoint takes https://HOST:PORT, or http://HOST:PORT for no TLS")
	}

	d.tracing.Service, d.tracing.Version = "decklog-"+service, version()
	flush, err := telemetry.StartTracing(ctx, d.tracing)
	if err != nil {
		return err
	}
	d.stops = append(d.stops, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := flush(ctx); err != nil {
			slog.Warn("the last spans were not exported", "error", err)
		}
	})
	return nil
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

// serve serves in the background until stop. With no address it does nothing.
func (d *diagnostics) serve(ctx context.Context, purpose, address string, routes http.Handler) error {
	if address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--%s-listen: %w", purpose, err)
	}
	slog.Info("listening", "for", purpose, "address", listener.Addr().String())

	server := &http.Server{Handler: routes, ReadHeaderTimeout: headerTimeout}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("stopped listening", "for", purpose, "error", err)
		}
	}()
	d.stops = append(d.stops, func() { _ = server.Close() })
	return nil
}
