// Package kube serves the Kubernetes API, for every kind in the registry.
package kube

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/kube/discovery"
	"github.com/decklog/decklog/services/gateway/kube/openapi"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Config is what the dialect needs beyond the pipeline.
type Config struct {
	// Version is the Kubernetes version that the OpenAPI documents state.
	Version string
	// Stopping is closed when watches should end.
	Stopping <-chan struct{}
}

// request is a call on the objects of one kind.
type request struct {
	*pipeline.Call

	kind        *kinds.Kind
	key         events.Key
	subresource string
	// watchPath means that the path itself asks for a watch, in the form that predates ?watch=true.
	watchPath bool
	stopping  <-chan struct{}
	// access is what a read was authorized as.
	access kinds.Access
}

// Register adds the routes, and takes every path and method that no other dialect has. Routes cannot name the
// kinds, which come and go with their definitions.
func Register(router *echo.Echo, front *pipeline.Pipeline, config Config) {
	// Each keeps the documents of one set of kinds.
	publisher, pastPublisher := openapi.New(config.Version), openapi.New(config.Version)

	router.RouteNotFound("/*", front.Handle(func(call *pipeline.Call) error {
		segments := strings.Split(strings.Trim(call.Request().URL.Path, "/"), "/")

		switch root := segments[0]; {
		case root == "api" && len(segments) > 2:
			return serveObjects(call, config, "", segments[1], segments[2:])
		case root == "apis" && len(segments) > 3:
			return serveObjects(call, config, segments[1], segments[2], segments[3:])
		case root == "api" || root == "apis":
			return describe(call, discovery.Serve)
		case root == "openapi" && call.Travels():
			return describe(call, pastPublisher.Serve)
		case root == "openapi":
			return describe(call, publisher.Serve)
		default:
			return kinds.ErrNotServed
		}
	}))
}

func describe(call *pipeline.Call, serve func(http.ResponseWriter, *http.Request, []*kinds.Kind) error) error {
	if method := call.Request().Method; method != http.MethodGet && method != http.MethodHead {
		return echo.ErrMethodNotAllowed
	}

	if err := call.Authorize(kinds.Access{Verb: "get", Path: strings.TrimSuffix(call.Request().URL.Path, "/")}); err != nil {
		return err
	}

	served, err := pipeline.Kinds(call, (*kinds.Registry).All)
	if err != nil {
		return err
	}

	return serve(call.Response(), call.Request(), served)
}

func serveObjects(call *pipeline.Call, config Config, group, version string, path []string) error {
	r := &request{Call: call, stopping: config.Stopping}
	if err := r.resolve(group, version, path); err != nil {
		return err
	}

	if r.kind.Deprecation != "" {
		r.Warn(r.kind.Deprecation)
	}

	switch method, named := call.Request().Method, r.key.Name != ""; {
	case method == http.MethodGet && named && !r.watchPath && (r.subresource != "" || !r.asksToWatch()):
		return r.get()
	case method == http.MethodGet:
		return r.listOrWatch()
	case r.watchPath || r.kind.Namespaced && r.key.Namespace == "":
		// Objects can be read across namespaces, but not written.
	case method == http.MethodPost && named == (r.subresource != ""):
		return r.create()
	case method == http.MethodPut && named:
		return r.replace()
	case method == http.MethodPatch && named:
		return r.patch()
	case method == http.MethodDelete && r.subresource == "":
		return r.delete()
	}

	return apierrors.NewMethodNotSupported(r.kind.GroupResource(), strings.ToLower(call.Request().Method))
}

// resolve reads [watch/][namespaces/NAMESPACE/]PLURAL[/NAME[/SUBRESOURCE]].
func (r *request) resolve(group, version string, path []string) (err error) {
	if slices.Contains(path, "") || version == "" {
		return kinds.ErrNotServed
	}

	if r.watchPath = path[0] == "watch" && len(path) > 1; r.watchPath {
		path = path[1:]
	}

	if path[0] == "namespaces" && len(path) > 2 && (group != "" || path[2] != kinds.StatusSubresource) {
		r.key.Namespace, path = path[1], path[2:]
	}

	if len(path) > 3 {
		return kinds.ErrNotServed
	}

	var parts [3]string

	copy(parts[:], path)
	r.key.Resource, r.key.Name, r.subresource = strings.TrimSuffix(parts[0]+"."+group, "."), parts[1], parts[2]

	r.kind, err = pipeline.Kinds(r.Call, func(registry *kinds.Registry, view kinds.View) (*kinds.Kind, error) {
		return registry.Find(view, r.key.Resource, version)
	})
	if err != nil {
		return err
	}

	if r.kind == nil || r.kind.Hidden || r.kind.LegacyOnly || r.kind.Group != group || !r.pathSuitsKind() {
		return kinds.ErrNotServed
	}

	return nil
}

func (r *request) pathSuitsKind() bool {
	switch {
	case !r.kind.Serves(r.subresource), r.watchPath && r.subresource != "":
		return false
	case r.kind.Namespaced:
		return r.key.Namespace != "" || r.key.Name == ""
	default:
		return r.key.Namespace == ""
	}
}

// authorizeRead refuses a read that the kind does not offer or the caller may not make, and logs one of secrets.
func (r *request) authorizeRead(verb, name string) error {
	if !r.kind.Offers(verb, r.subresource) {
		return apierrors.NewMethodNotSupported(r.kind.GroupResource(), verb)
	}

	r.access = r.kind.Access(verb, r.key, r.subresource)
	r.access.Name = name

	err := r.Authorize(r.access)
	if err == nil && r.kind.Sealed {
		r.Audit("read secrets", "verb", verb, "name", name)
	}

	return err
}
