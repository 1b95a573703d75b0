package gateway

import (
	"net/http"
	"runtime"
	"strings"

	"github.com/labstack/echo/v4"
	"k8s.io/apimachinery/pkg/version"

	"github.com/decklog/decklog/services/gateway/pipeline"
)

// The Kubernetes release whose libraries, and so whose API, decklog has.
const kubernetesMajor, kubernetesMinor = "1", "37"

// kubernetesVersion is a version that clients can compare with Kubernetes releases, with decklog's own as its
// build metadata.
func kubernetesVersion(own string) string {
	build := strings.FieldsFunc(own, func(character rune) bool {
		return !strings.ContainsRune("0123456789abcdefghijklmnopqrstuvwxyz-", character)
	})

	return "v" + kubernetesMajor + "." + kubernetesMinor + ".0+" + strings.Join(append([]string{"decklog"}, build...), ".")
}

// registerProbes adds the only routes that need no token.
func registerProbes(router *echo.Echo, config Config) {
	probe := func(path string, handle echo.HandlerFunc) {
		router.Match([]string{http.MethodGet, http.MethodHead}, path, handle)
		router.Match([]string{http.MethodGet, http.MethodHead}, path+"/", handle)
	}

	probe("/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok") })

	probe("/readyz", func(c echo.Context) error {
		snapshot, err := config.Store.Latest(c.Request().Context())
		if err != nil {
			return err
		}

		if err := config.Bus.Ready(c.Request().Context()); err != nil {
			return err
		}

		if snapshot.Position == 0 {
			return pipeline.ErrStarting
		}

		return c.String(http.StatusOK, "ok")
	})

	probe("/version", func(c echo.Context) error {
		return c.JSON(http.StatusOK, version.Info{
			Major: kubernetesMajor, Minor: kubernetesMinor, GitVersion: kubernetesVersion(config.Version),
			GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
		})
	})
}
