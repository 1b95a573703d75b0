package gateway

import (
	"context"
	"net/http"
	"runtime"
	"strings"

	"github.com/labstack/echo/v4"
	"k8s.io/apimachinery/pkg/version"

	"github.com/decklog/decklog/services/health"
)

// The Kubernetes release whose libraries, and so whose API, decklog has.
const kubernetesMajor, kubernetesMinor = "1", "37"

// kubernetesVersion is a version that clients can compare with Kubernetes releases, with decklog's own as its
// build metadata.
func kubernetesVersion(own string) string {
	return "v" + kubernetesMajor + "." + kubernetesMinor + ".0+" + build(own)
}

// build returns decklog's name and version as the build metadata of a semantic version.
func build(own string) string {
	parts := strings.FieldsFunc(own, func(character rune) bool {
		return !strings.ContainsRune("0123456789abcdefghijklmnopqrstuvwxyz-", character)
	})

	return strings.Join(append([]string{"decklog"}, parts...), ".")
}

// checks are what a gateway needs in order to serve writes. It serves reads without the bus and the handlers.
func checks(config Config, started <-chan struct{}) []health.Check {
	enrolled := health.Check{Name: "started", Run: func(context.Context) error {
		select {
		case <-started:
			return nil
		default:
			return health.ErrStarting
		}
	}}

	return []health.Check{enrolled, health.State(config.Store), health.Bus(config.Bus), health.Handlers(config.Bus)}
}

// registerProbes adds routes that need no token.
func registerProbes(router *echo.Echo, probes *health.Probes, ownVersion string) {
	probe := func(path string, handle echo.HandlerFunc) {
		router.Match([]string{http.MethodGet, http.MethodHead}, path, handle)
		router.Match([]string{http.MethodGet, http.MethodHead}, path+"/", handle)
	}

	for path, answer := range probes.Routes() {
		probe(path, echo.WrapHandler(answer))
	}

	probe("/version", func(c echo.Context) error {
		return c.JSON(http.StatusOK, version.Info{
			Major: kubernetesMajor, Minor: kubernetesMinor, GitVersion: kubernetesVersion(ownVersion),
			GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
		})
	})
}
