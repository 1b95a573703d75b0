package harness

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
)

// The gateway turns a panic into such an error too.
func TestAFaultIsJSONThatClientsDoNotRepeat(t *testing.T) {
	t.Parallel()

	router := echo.New()
	router.Pre(claim)
	router.GET("/*", func(echo.Context) error { return errors.New("the cause") })

	for path, code := range map[string]string{"/gateway/gitops/api": `"code":13`, "/ng/api": `"code":"UNKNOWN_ERROR"`} {
		reply := httptest.NewRecorder()
		router.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, http.NoBody))

		if body := reply.Body.String(); reply.Code != http.StatusNotImplemented || !strings.Contains(body, code) {
			t.Errorf("%s gave %d %s", path, reply.Code, body)
		}
	}
}
