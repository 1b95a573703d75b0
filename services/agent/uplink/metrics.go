package uplink

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/decklog/decklog/events/telemetry"
)

var (
	connected = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_agent_connected", Help: "1 while the agent has a line to a gateway.",
	})
	acting = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_agent_acting", Help: "1 while the agent holds its namespace's lease, and acts.",
	})
	repeats = telemetry.Metrics.NewCounter(prometheus.CounterOpts{
		Name: "decklog_agent_repeated_requests_total", Help: "Reports and manifests that had to be sent again.",
	})
)
