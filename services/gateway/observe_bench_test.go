package gateway

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v4"
)

// BenchmarkObserve shows what metrics add to a request while tracing is off.
func BenchmarkObserve(b *testing.B) {
	for name, middleware := range map[string][]echo.MiddlewareFunc{"without": nil, "with": {observe()}} {
		b.Run(name, func(b *testing.B) {
			router := echo.New()
			router.Pre(middleware...)
			router.RouteNotFound("/*", func(c echo.Context) error { return c.NoContent(http.StatusOK) })
			request := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/api/v1/namespaces/default", nil)
			reply := httptest.NewRecorder()

			b.ReportAllocs()

			for b.Loop() {
				router.ServeHTTP(reply, request)
			}
		})
	}
}
