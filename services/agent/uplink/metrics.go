package uplink

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/decklog/decklog/events/telemetry"
)

var (
	agentConnected = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_agent_connected", Help: "1 while the agent has a line to a gateway.",
	})
	agentActing = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_agent_acting", Help: "1 while the agent holds its namespace's lease, and acts.",
	})
	builderConnected = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_builder_connected", Help: "1 while the builder has a line to a gateway.",
	})
	builderActing = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_builder_acting", Help: "1 while the builder holds its lease, and takes builds.",
	})
	repeats = telemetry.Metrics.NewCounter(prometheus.CounterOpts{
		Name: "decklog_agent_repeated_requests_total", Help: "Reports and manifests that had to be sent again.",
	})
)
