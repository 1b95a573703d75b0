package bus

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/telemetry"
)

// The ways in which a command ends, for its sender.
const (
	accepted   = "accepted"
	refused    = "refused"
	failed     = "failed"
	overloaded = "overloaded"
	unsent     = "unsent"
	unknown    = "unknown"
)

var (
	commandsInFlight = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_commands_in_flight", Help: "Commands that this process has sent, and awaits the outcome of.",
	})
	commandsSent = telemetry.Counters("decklog_commands_total", "Commands that this process has issued, by what came of them.",
		"result", accepted, refused, failed, overloaded, unsent, unknown)
)

// observeSending begins the report on a command. The span is nil unless this process traces.
func observeSending(ctx context.Context, command *events.Command) (context.Context, trace.Span) {
	telemetry.Sending(ctx, command.ID)
	commandsInFlight.Inc()

	tracer := telemetry.Tracer()
	if tracer == nil {
		return ctx, nil
	}

	//nolint:spancheck // observeOutcome ends it
	return tracer.Start(ctx, "submit", trace.WithSpanKind(trace.SpanKindProducer), telemetry.About(command))
}

// observeOutcome ends the report that [observeSending] began.
func observeOutcome(ctx context.Context, span trace.Span, command *events.Command, outcome *events.Outcome, err error) {
	result := resultOf(outcome, err)
	commandsInFlight.Dec()
	commandsSent.WithLabelValues(result).Inc()

	switch {
	case result == unknown && ctx.Err() == nil:
		slog.WarnContext(ctx, "a command went unanswered", telemetry.CommandKey, command.ID, "error", err)
	case result == failed:
		slog.WarnContext(ctx, "a handler could not settle a command", telemetry.CommandKey, command.ID,
			"code", outcome.Refusal.Code)
	}

	if span == nil {
		return
	}

	if result != accepted && result != refused {
		span.SetStatus(codes.Error, result)
	}

	span.SetAttributes(attribute.String("decklog.result", result))
	span.End()
}

func resultOf(outcome *events.Outcome, err error) string {
	switch {
	case errors.Is(err, ErrUnknownOutcome):
		return unknown
	case errors.Is(err, ErrOverloaded):
		return overloaded
	case err != nil:
		return unsent
	case outcome.Refusal == nil:
		return accepted
	case outcome.Refusal.Code < http.StatusInternalServerError:
		return refused
	default:
		return failed
	}
}
