package rpc

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// restRoot is shared with Kubernetes' core group, so only what lies under one of Argo CD's collections is Argo CD's.
const restRoot = "/api/v1/"

// Unserved answers for whole REST collections, such as "gpgkeys", that decklog does not have.
func (s *Server) Unserved(collections ...string) {
	for _, collection := range collections {
		turnAway := s.refusing(unimplemented("decklog does not serve Argo CD's " + collection))

		s.router.Any(restRoot+collection, turnAway, renderErrors)
		s.router.Any(restRoot+collection+"/*", turnAway, renderErrors)
	}
}

// claim answers, in Argo CD's form, for whatever has no route in the collection that a path belongs to.
func (s *Server) claim(path string) {
	if rest, ok := strings.CutPrefix(path, restRoot); ok {
		collection, _, _ := strings.Cut(rest, "/")
		s.router.RouteNotFound(restRoot+collection+"/*", s.refusing(echo.ErrNotFound), renderErrors)
	}
}

func (s *Server) refusing(err error) echo.HandlerFunc {
	return s.admit(&method{}, func(echo.Context, *pipeline.Call) error { return err })
}

// refuseUnknownMethods comes before routing, which would take a gRPC call for a request to the Kubernetes API.
func (s *Server) refuseUnknownMethods(next echo.HandlerFunc) echo.HandlerFunc {
	turnAway := renderGRPCErrors(func(c echo.Context) error {
		return unimplemented(fmt.Sprintf("decklog does not serve the method %.200q", c.Request().URL.Path))
	})

	return func(c echo.Context) error {
		request := c.Request()
		if strings.HasPrefix(request.Header.Get("Content-Type"), grpcType) && !s.procedures[request.URL.Path] {
			return turnAway(c)
		}

		return next(c)
	}
}

func unimplemented(reason string) error {
	return refuse.With(http.StatusNotImplemented, metav1.StatusReasonUnknown, reason)
}
