package handler

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/telemetry"
)

var (
	batchSizes = telemetry.Metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "decklog_batch_commands", Help: "Commands in each batch that this handler has committed.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 10),
	})
	commitTimes = telemetry.Metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "decklog_commit_duration_seconds", Help: "Time from asking for the append lock until a batch is durable.",
		Buckets: telemetry.LatencyBuckets,
	})
	commitFailures = telemetry.Metrics.NewCounter(prometheus.CounterOpts{
		Name: "decklog_commit_failures_total", Help: "Turns at the log that ended in an error.",
	})
)

// startSpan returns nil unless both the sender and this process trace.
func (j *job) startSpan(ctx context.Context, name string, options ...trace.SpanStartOption) trace.Span {
	tracer := telemetry.Tracer()
	if tracer == nil || j.Trace == "" {
		return nil
	}

	options = append(options, trace.WithSpanKind(trace.SpanKindConsumer), telemetry.About(j.Command))
	_, span := tracer.Start(telemetry.Under(ctx, j.Trace), name, options...) //nolint:spancheck // the caller ends it

	return span //nolint:spancheck // the caller ends it
}

// observeTurn reports on a turn at the log that has just ended. The answers are to the first jobs of the batch.
func observeTurn(ctx context.Context, began time.Time, batch []*job, answers []bus.Answer, err error) {
	if err != nil {
		commitFailures.Inc()
	} else {
		batch = batch[:len(answers)]
		batchSizes.Observe(float64(len(batch)))
		commitTimes.Observe(time.Since(began).Seconds())
	}

	if telemetry.Tracer() != nil {
		traceTurn(ctx, began, batch, answers)
	}

	if slog.Default().Enabled(ctx, slog.LevelDebug) {
		for _, answer := range answers {
			logAnswer(ctx, answer)
		}
	}
}

// traceTurn gives each command a span of its own, since those of one batch belong to different traces.
func traceTurn(ctx context.Context, began time.Time, batch []*job, answers []bus.Answer) {
	for i, job := range batch {
		span := job.startSpan(ctx, "commit",
			trace.WithTimestamp(began), trace.WithAttributes(attribute.Int("decklog.batch", len(batch))))
		if span == nil {
			continue
		}

		if i < len(answers) {
			span.SetAttributes(attribute.Int64("decklog.position", int64(answers[i].Outcome.Through)))
		} else {
			span.SetStatus(codes.Error, "the turn failed")
		}

		span.End()
	}
}

func logAnswer(ctx context.Context, answer bus.Answer) {
	command, code := answer.Delivery.Command, int32(http.StatusOK)
	if refusal := answer.Outcome.Refusal; refusal != nil {
		code = refusal.Code
	}

	slog.DebugContext(telemetry.Under(ctx, answer.Delivery.Trace), "settled a command", telemetry.CommandKey, command.ID,
		"action", command.Action, "resource", command.Target.Resource, "code", code, "position", answer.Outcome.Through)
}
