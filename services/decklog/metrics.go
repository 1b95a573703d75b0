package main

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/cert"

	"github.com/decklog/decklog/events/telemetry"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/health"
	"github.com/decklog/decklog/services/projector"
)

// lagTimeout keeps a scrape prompt when Postgres hangs.
const lagTimeout = 2 * time.Second

var (
	buildMetric = prometheus.NewDesc("decklog_build_info", "Always 1.", []string{"service", "version"}, nil)
	readyMetric = prometheus.NewDesc("decklog_ready", "Whether a readiness check passes.", []string{"check"}, nil)

	expiryMetric = prometheus.NewDesc("decklog_certificate_expiry_timestamp_seconds",
		"When a certificate that clients rely on expires.", []string{"certificate"}, nil)

	headMetric  = prometheus.NewDesc("decklog_log_head", "The position of the log's last event.", nil, nil)
	stateMetric = prometheus.NewDesc("decklog_state_position", "The position that this process's state reflects.", nil, nil)
	lagMetric   = prometheus.NewDesc("decklog_projection_lag_positions",
		"How far a projection is behind the log's head.", []string{"projection"}, nil)
	lagTimeMetric = prometheus.NewDesc("decklog_projection_lag_seconds",
		"The age of the first event that a projection lacks.", []string{"projection"}, nil)
)

// gauges is a collector of what is looked up at each scrape. It leaves out what it cannot find out.
type gauges func(ctx context.Context, set setGauge)

type setGauge func(metric *prometheus.Desc, value float64, labels ...string)

// Describe names no metric, since which there are depends on what answers.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	g(context.Background(), func(metric *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
	})
}

func reportProcess(service string, probes *health.Probes) {
	telemetry.Registry.MustRegister(gauges(func(ctx context.Context, set setGauge) {
		set(buildMetric, 1, service, version())
		for _, result := range probes.Run(ctx) {
			if result.Err == nil {
				set(readyMetric, 1, result.Name)
			} else {
				set(readyMetric, 0, result.Name)
			}
		}
	}))
}

// reportCertificate gives the last expiry among the authorities, since an old one is kept beside its successor.
func reportCertificate(keeper *credentials.Keeper) {
	telemetry.Registry.MustRegister(gauges(func(_ context.Context, set setGauge) {
		if served, err := keeper.Certificate(nil); err == nil {
			set(expiryMetric, float64(served.Leaf.NotAfter.Unix()), "serving")
		}
		if authorities, err := cert.ParseCertsPEM(keeper.Trust().Authorities); err == nil {
			last := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
			set(expiryMetric, float64(last.NotAfter.Unix()), "authority")
		}
	}))
}

// reportLog must follow loadState, in a process that has the state.
func (b *backend) reportLog() {
	telemetry.Registry.MustRegister(gauges(func(ctx context.Context, set setGauge) {
		if b.store != nil {
			set(stateMetric, float64(b.store.Current().Position))
		}

		ctx, cancel := context.WithTimeout(ctx, lagTimeout)
		defer cancel()
		lags, err := projector.Lags(ctx, b.log)
		if err != nil {
			return // The check of the database says so.
		}
		set(headMetric, float64(lags[0].Head))
		for _, lag := range lags {
			set(lagMetric, float64(max(lag.Head-lag.Reached, 0)), lag.Projection)
			set(lagTimeMetric, lag.Seconds, lag.Projection)
		}
	}))
}
