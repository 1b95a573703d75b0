package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events/telemetry"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	metricsPath  = "/metrics"
	probeDialect = "probe"
)

// dialectOfRoot goes by a path's first segment.
var dialectOfRoot = map[string]string{
	"api": "kubernetes", "apis": "kubernetes", "openapi": "kubernetes", "version": "kubernetes",
	"oapi": "openshift", "osapi": "openshift",
	"gitops": "harness", "ng": "harness", "gateway": "harness",
	"history": "history", "console": "console", "agent": "agent", "builder": "builder",
	"oauth": "login", "login": "login", ".well-known": "login",
	"livez": probeDialect, "healthz": probeDialect, "readyz": probeDialect, "metrics": probeDialect,
}

func dialectOfPath(path string) string {
	root, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")

	return cmp.Or(dialectOfRoot[root], "other")
}

// dialectOf names a routed request's dialect, for metrics. Argo CD shares /api with Kubernetes, whose only routes of
// their own there are below a namespace.
func dialectOf(c echo.Context) string {
	if route := c.Path(); strings.HasPrefix(route, "/api/") && !strings.HasPrefix(route, "/api/v1/namespaces/") ||
		strings.HasPrefix(c.Request().Header.Get("Content-Type"), "application/grpc") {
		return "argocd"
	}

	return dialectOfPath(c.Request().URL.Path)
}

// observe leaves probes out of the traces, which they would soon outnumber.
func observe() echo.MiddlewareFunc {
	return pipeline.Observe(dialectOf, func(request *http.Request) bool {
		return dialectOfPath(request.URL.Path) != probeDialect
	})
}

// registerMetrics serves the process's metrics to those who may get that path. They tell of every project's traffic.
func registerMetrics(router *echo.Echo, front *pipeline.Pipeline) {
	scrape := telemetry.MetricsHandler()

	router.GET(metricsPath, front.Handle(func(call *pipeline.Call) error {
		if err := call.Authorize(kinds.Access{Verb: "get", Path: metricsPath}); err != nil {
			return err
		}

		scrape.ServeHTTP(call.Response(), call.Request())

		return nil
	}))
}
