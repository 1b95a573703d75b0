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

// Path is what follows an API's prefix: [watch/][namespaces/NAMESPACE/]PLURAL[/NAME[/SUBRESOURCE]].
type Path struct {
	// Watch means that the path itself asks for a watch, in the form that predates ?watch=true.
	Watch                                bool
	Namespace, Plural, Name, Subresource string
	// Legacy means that the prefix was /oapi/v1, so that objects come and go in their legacy form.
	Legacy bool
}

// request is a call on the objects of one kind.
type request struct {
	*pipeline.Call

	kind        *kinds.Kind
	key         events.Key
	subresource string
	// watchPath and legacy are as in [Path].
	watchPath, legacy bool
	stopping          <-chan struct{}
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
			return Describe(call, discovery.Serve)
		case root == "openapi" && call.Travels():
			return Describe(call, pastPublisher.Serve)
		case root == "openapi":
			return Describe(call, publisher.Serve)
		default:
			return kinds.ErrNotServed
		}
	}))
}

// Describe answers with a document about the kinds that the groups serve.
func Describe(call *pipeline.Call, serve func(http.ResponseWriter, *http.Request, []*kinds.Kind) error) error {
	if method := call.Request().Method; method != http.MethodGet && method != http.MethodHead {
		return echo.ErrMethodNotAllowed
	}

	if err := call.Authorize(kinds.Access{Verb: "get", Path: strings.TrimSuffix(call.Request().URL.Path, "/")}); err != nil {
		return err
	}

	served, err := pipeline.Kinds(call, func(registry *kinds.Registry, view pipeline.State) ([]*kinds.Kind, error) {
		// A client that cannot discover can read no kind at all.
		view.Overlook(func(erased *events.ErasedError) bool {
			call.Warn("one kind is left out: " + erased.Named())

			return true
		})

		return registry.All(view)
	})
	if err != nil {
		return err
	}

	return serve(call.Response(), call.Request(), served)
}

func serveObjects(call *pipeline.Call, config Config, group, version string, segments []string) error {
	path, ok := ParsePath(segments, group == "")
	if !ok || version == "" {
		return kinds.ErrNotServed
	}

	kind, err := pipeline.Kinds(call, func(registry *kinds.Registry, view pipeline.State) (*kinds.Kind, error) {
		return registry.Find(view, strings.TrimSuffix(path.Plural+"."+group, "."), version)
	})
	if err != nil {
		return err
	}

	if kind == nil || kind.Hidden || kind.LegacyOnly || kind.Group != group {
		return kinds.ErrNotServed
	}

	return Serve(call, config, kind, path)
}

// Serve answers a call on the objects of the kind that its path names.
func Serve(call *pipeline.Call, config Config, kind *kinds.Kind, path Path) error {
	r := &request{
		Call: call, kind: kind, key: kind.Key(path.Namespace, path.Name), subresource: path.Subresource,
		watchPath: path.Watch, legacy: path.Legacy, stopping: config.Stopping,
	}
	if !r.pathSuitsKind() {
		return kinds.ErrNotServed
	}

	if r.kind.Deprecation != "" {
		r.Warn(r.kind.Deprecation)
	}

	return r.dispatch()
}

func (r *request) dispatch() error {
	switch method, named := r.Request().Method, r.key.Name != ""; {
	case method == http.MethodGet && named && !r.watchPath && (r.subresource != "" || !r.asksToWatch()):
		return r.get()
	case method == http.MethodGet:
		return r.listOrWatch()
	case r.watchPath || r.kind.Namespaced && r.key.Namespace == "" && (!r.legacy || !r.kind.Unstored):
		// Objects can be read across namespaces, but not written. A legacy request may be about no namespace.
	case method == http.MethodPost && named == (r.subresource != ""):
		return r.create()
	case method == http.MethodPut && named:
		return r.replace()
	case method == http.MethodPatch && named:
		return r.patch()
	case method == http.MethodDelete && r.subresource == "":
		return r.delete()
	}

	return apierrors.NewMethodNotSupported(r.kind.GroupResource(), strings.ToLower(r.Request().Method))
}

// ParsePath reads the segments of a [Path]. In the core group, a namespace is itself an object with a status.
func ParsePath(segments []string, core bool) (path Path, ok bool) {
	if slices.Contains(segments, "") {
		return path, false
	}

	if path.Watch = segments[0] == "watch" && len(segments) > 1; path.Watch {
		segments = segments[1:]
	}

	if segments[0] == "namespaces" && len(segments) > 2 && (!core || segments[2] != kinds.StatusSubresource) {
		path.Namespace, segments = segments[1], segments[2:]
	}

	var parts [3]string

	copy(parts[:], segments)
	path.Plural, path.Name, path.Subresource = parts[0], parts[1], parts[2]

	return path, len(segments) <= len(parts)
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

	pipeline.CountAs(r, verb)

	r.access = r.kind.Access(verb, r.key, r.subresource)
	r.access.Name = name

	err := r.Authorize(r.access)
	if err == nil && r.kind.Sealed {
		r.Audit(r.Request().Context(), "read secrets", "verb", verb, "name", name)
	}

	return err
}
