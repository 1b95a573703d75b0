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

// Submit sends a command and waits for its outcome, at most until its deadline.
func (b *Bus) Submit(ctx context.Context, command *events.Command) (outcome *events.Outcome, err error) {
	telemetry.Sending(ctx, command.ID)

	if tracer := telemetry.Tracer(); tracer != nil {
		var span trace.Span

		ctx, span = tracer.Start(ctx, "submit", trace.WithSpanKind(trace.SpanKindProducer), telemetry.About(command))

		defer func() {
			result := resultOf(outcome, err)
			if result != accepted && result != refused {
				span.SetStatus(codes.Error, result)
			}

			span.SetAttributes(attribute.String("decklog.result", result))
			span.End()
		}()
	}

	commandsInFlight.Inc()
	defer commandsInFlight.Dec()

	outcome, err = b.submit(ctx, command)
	result := resultOf(outcome, err)
	commandsSent.WithLabelValues(result).Inc()

	switch {
	case result == unknown && ctx.Err() == nil:
		slog.WarnContext(ctx, "a command went unanswered", telemetry.CommandKey, command.ID, "error", err)
	case result == failed:
		slog.WarnContext(ctx, "a handler could not settle a command", telemetry.CommandKey, command.ID,
			"code", outcome.Refusal.Code)
	}

	return outcome, err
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
