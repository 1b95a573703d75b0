// Package oapi serves OpenShift's kinds under /oapi/v1, where they were before they had groups. It finds the kind
// and the place that a request means, and leaves all the rest to the Kubernetes dialect.
package oapi

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/legacy"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/kube"
	"github.com/decklog/decklog/services/gateway/kube/discovery"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var errBeta = refuse.NotFoundf("%v", legacy.ErrBeta)

type dialect struct {
	config kube.Config
	served []*kinds.Kind
	// byPlural needs no group, since no two of OpenShift's share a resource.
	byPlural map[string]*kinds.Kind
}

// request is a call whose kind is known.
type request struct {
	*pipeline.Call

	kind *kinds.Kind
	path kube.Path
}

// Register takes every path under /oapi that has no route of its own, and /osapi, which came before it.
func Register(router *echo.Echo, front *pipeline.Pipeline, config kube.Config) {
	d := &dialect{config: config, byPlural: map[string]*kinds.Kind{}}

	for _, kind := range front.Store.Registry().BuiltIn() {
		if kind.HasLegacyPath() {
			d.served, d.byPlural[kind.Plural] = append(d.served, kind), kind
		}
	}

	handle := front.Handle(d.serve)

	for _, pattern := range []string{"/oapi", "/oapi/*", "/osapi/*"} {
		router.RouteNotFound(pattern, handle, withoutGroups)
	}
}

// withoutGroups has a route's refusals name objects as legacy clients do.
func withoutGroups(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
			return &apierrors.StatusError{ErrStatus: legacy.Status(refusal.ErrStatus)}
		}

		return err
	}
}

// ForRoute returns the middleware of a route that has a handler of its own, and may be under /oapi.
func ForRoute(route string) []echo.MiddlewareFunc {
	if strings.HasPrefix(route, legacy.Prefix) {
		return []echo.MiddlewareFunc{withoutGroups}
	}

	return nil
}

func (d *dialect) serve(call *pipeline.Call) error {
	segments := strings.Split(strings.Trim(call.Request().URL.Path, "/"), "/")

	switch {
	case len(segments) > 1 && segments[1] == "v1beta3":
		return errBeta
	case segments[0] != "oapi" || len(segments) > 1 && segments[1] != legacy.Version:
		return kinds.ErrNotServed
	case len(segments) <= 2:
		return kube.Describe(call, func(w http.ResponseWriter, r *http.Request, _ []*kinds.Kind) error {
			return discovery.ServeLegacy(w, r, d.served)
		})
	}

	path, ok := kube.ParsePath(segments[2:], false)
	path.Legacy = true

	r := &request{Call: call, kind: d.byPlural[path.Plural], path: path}
	if !ok || r.kind == nil {
		return kinds.ErrNotServed
	}

	if err := d.adapt(r); err != nil {
		return err
	}

	return kube.Serve(call, d.config, r.kind, r.path)
}

// adapt turns the requests that only legacy clients make into those that the kinds know.
func (d *dialect) adapt(r *request) error {
	creates := r.Request().Method == http.MethodPost && r.path.Name == "" && !r.path.Watch

	switch local := d.byPlural["local"+r.path.Plural]; {
	case slices.Contains(tokenResources, r.path.Plural):
		return r.hashTokens(creates)
	case r.path.Watch && r.path.Name != "" && r.QueryParam("fieldSelector") != "":
		return apierrors.NewBadRequest("a watch of one object takes no fieldSelector")
	case creates && r.path.Namespace != "" && local != nil:
		return r.localize(local)
	case creates && r.path.Namespace == "" && r.kind.Namespaced && r.kind.Offers("create", ""):
		return r.findNamespace()
	default:
		return nil
	}
}
