package builder

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/decklog/decklog/events/telemetry"
)

var (
	buildsWaiting = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_builder_waiting_builds", Help: "Builds that may start, and that no builder has claimed.",
	})
	buildsRunning = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_builder_running_builds", Help: "Builds that this builder holds.",
	})
	buildsEnded = telemetry.Metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "decklog_builder_builds_total", Help: "Builds that this builder has held, by how they ended for it.",
	}, []string{"outcome"})
	buildSeconds = telemetry.Metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "decklog_builder_build_duration_seconds", Help: "Time from a build's claim to its end.",
		Buckets: []float64{1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600},
	})
)
