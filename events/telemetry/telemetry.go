// Package telemetry is how a process reports on itself: metrics, traces, and the ids that tie a log line to a command.
//
// Nothing that a user wrote goes into a label or a span. Labels come from short, fixed lists, and a span holds ids,
// codes, and the names of routes, actions and resources. Names of objects and the words of a refusal can be secret.
package telemetry

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var (
	// Registry holds the process's metrics. It is not the default one, which libraries fill with their own.
	Registry = newRegistry()
	// Metrics declares metrics in the [Registry].
	Metrics = promauto.With(Registry)
	// LatencyBuckets run from a read from memory to a write that reaches its deadline.
	LatencyBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15}
)

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	return registry
}

// Counters declares a counter for each value of one label. All begin at zero, since a series that first appears at 1 has
// no rate, and would raise no alert.
func Counters(name, help, label string, values ...string) *prometheus.CounterVec {
	counters := Metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	for _, value := range values {
		counters.WithLabelValues(value)
	}

	return counters
}

// MetricsHandler answers a scrape. It asks for no credential.
func MetricsHandler() http.Handler {
	// Each scrape asks Postgres a question.
	const maxScrapes = 4

	return promhttp.HandlerFor(Registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		ErrorLog:            slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	})
}
