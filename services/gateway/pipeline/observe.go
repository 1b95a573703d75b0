package pipeline

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/decklog/decklog/events/telemetry"
)

// CommandHeader names, in the reply to a write, the last command that was issued for it. Its events have the same id.
const CommandHeader = "Decklog-Command"

const (
	watchVerb = "watch"
	// statusAbandoned keeps a request whose client has gone out of the server's failures. It is never sent.
	statusAbandoned = 499
)

var (
	requestTimes = telemetry.Metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "decklog_request_duration_seconds", Help: "Time from a request's arrival to the end of its reply.",
		Buckets: telemetry.LatencyBuckets,
	}, []string{"dialect", "verb", "code"})
	watchers = telemetry.Metrics.NewGauge(prometheus.GaugeOpts{
		Name: "decklog_watchers", Help: "Open watches and other streams, in every dialect.",
	})

	// A client may make up any method, and a label must not follow it.
	verbOfMethod = map[string]string{
		http.MethodGet: "get", http.MethodHead: "get", http.MethodPost: "post", http.MethodPut: "put",
		http.MethodPatch: "patch", http.MethodDelete: "delete",
	}
)

// observation is what is learned of a request on its way. Only the request's own goroutine writes to it.
type observation struct {
	began time.Time
	verb  string
	// code stands for that of the response, if the failure travels in some other way.
	code     int
	watching bool
	// span is nil unless the request is traced.
	span trace.Span
}

type observationKey struct{}

// Observe measures, traces and logs each request. It must come before all other middleware, and dialectOf is asked
// once the request has been routed.
func Observe(dialectOf func(echo.Context) string, traced func(*http.Request) bool) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			request := c.Request()
			seen := &observation{began: time.Now(), verb: VerbOf(request.Method)}
			ctx := context.WithValue(request.Context(), observationKey{}, seen)

			// Reads are most of the traffic, and are spared the cost.
			if request.Method != http.MethodGet {
				ctx = followCommands(ctx, c.Response())
			}

			if tracer := telemetry.Tracer(); tracer != nil && traced(request) {
				ctx = telemetry.Under(ctx, request.Header.Get(telemetry.ParentHeader))
				//nolint:spancheck // seen.end ends it
				ctx, seen.span = tracer.Start(ctx, "request", trace.WithSpanKind(trace.SpanKindServer))
			}

			c.SetRequest(request.WithContext(ctx))

			// A reply that is cut short ends in a panic.
			defer func() { seen.end(ctx, c, dialectOf(c)) }()

			if err := next(c); err != nil {
				c.Error(err)
			}

			return nil
		}
	}
}

// followCommands has the response, and what is logged under the context, name the last command that is issued.
func followCommands(ctx context.Context, response *echo.Response) context.Context {
	var errand telemetry.Errand

	response.Before(func() {
		if command := errand.Command(); command != "" {
			response.Header().Set(CommandHeader, command)
		}
	})

	return errand.Follow(ctx)
}

// VerbOf returns the verb that an HTTP method is counted under.
func VerbOf(method string) string { return cmp.Or(verbOfMethod[method], "other") }

// CountAs has a request counted under another verb than that of its method: "list", "watch", or what [VerbOf] returns.
func CountAs(c echo.Context, verb string) { observed(c.Request().Context()).verb = verb }

// CountFailure has a request counted under a status code that its response does not show, as over gRPC.
func CountFailure(c echo.Context, code int) { observed(c.Request().Context()).code = code }

// countWatcher has a request counted as a watch, for as long as it lasts.
func countWatcher(c echo.Context) {
	if seen := observed(c.Request().Context()); !seen.watching && !seen.began.IsZero() {
		seen.watching = true

		watchers.Inc()
	}
}

// observed returns an observation that nobody reads for a request that has not passed through [Observe].
func observed(ctx context.Context) *observation {
	if seen, ok := ctx.Value(observationKey{}).(*observation); ok {
		return seen
	}

	return &observation{}
}

func (o *observation) end(ctx context.Context, c echo.Context, dialect string) {
	if o.watching {
		o.verb = watchVerb

		watchers.Dec()
	}

	took, code := time.Since(o.began), cmp.Or(o.code, c.Response().Status)
	if code >= http.StatusInternalServerError && ctx.Err() != nil {
		code = statusAbandoned
	}

	requestTimes.WithLabelValues(dialect, o.verb, strconv.Itoa(code)).Observe(took.Seconds())

	if o.span != nil {
		o.span.SetName(dialect + " " + o.verb)
		o.span.SetAttributes(attribute.String("http.route", c.Path()), attribute.Int("http.response.status_code", code))

		if code >= http.StatusInternalServerError {
			o.span.SetStatus(codes.Error, "")
		}

		o.span.End()
	}

	if slog.Default().Enabled(ctx, slog.LevelDebug) {
		slog.DebugContext(ctx, "answered a request", "dialect", dialect, "verb", o.verb, "path", redact(c.Request().URL.Path),
			"code", code, "seconds", took.Seconds(), "from", c.Request().RemoteAddr)
	}
}
