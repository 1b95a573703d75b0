package telemetry

import (
	"context"
	"fmt"
	"log/slog"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog/events"
)

// ParentHeader is where W3C Trace Context names the caller's span. Its tracestate and baggage are free text, and
// are not taken.
const ParentHeader = "traceparent"

// tracer is nil while tracing is off. It is set before any service starts.
var tracer trace.Tracer

// Tracing says where a process sends its spans.
type Tracing struct {
	// Endpoint is the URL of a collector that takes OTLP over gRPC.
	Endpoint string
	// Ratio is the share of traces that are kept, of those that begin here. A caller's choice is followed.
	Ratio float64
	// Service and Version name the process.
	Service, Version string
}

// StartTracing turns tracing on. Spans are sent in the background, and dropped if the collector falls behind.
func StartTracing(ctx context.Context, config Tracing) (flush func(context.Context) error, err error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("cannot export spans", "error", err) }))

	exporter, err := otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(config.Endpoint))
	if err != nil {
		return nil, fmt.Errorf("start tracing: %w", err)
	}

	provider := sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(exporter),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(config.Ratio))),
		sdktrace.WithResource(resource.NewSchemaless(
			attribute.String("service.name", config.Service), attribute.String("service.version", config.Version))),
	)
	tracer = provider.Tracer("github.com/decklog/decklog")

	return provider.Shutdown, nil
}

// Tracer returns nil while tracing is off, so that a hot path can skip even the making of a span's attributes.
func Tracer() trace.Tracer { return tracer }

// Parent returns the context's span as the value of a [ParentHeader], or "" if it has none.
func Parent(ctx context.Context) string {
	if tracer == nil {
		return ""
	}

	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)

	return carrier[ParentHeader]
}

// Under returns a context in which spans and log lines belong to a [Parent]. One that is malformed is ignored.
func Under(ctx context.Context, parent string) context.Context {
	if parent == "" {
		return ctx
	}

	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{ParentHeader: parent})
}

// About describes a command in a span.
func About(command *events.Command) trace.SpanStartOption {
	return trace.WithAttributes(
		attribute.String("decklog.command", command.ID.String()),
		attribute.String("decklog.action", string(command.Action)),
		attribute.String("decklog.resource", command.Target.Resource),
	)
}
