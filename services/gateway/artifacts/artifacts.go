// Package artifacts serves what is kept for an object outside the log: it takes uploads, gives them back, and shows
// them as the logs of builds and rollouts.
package artifacts

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/gateway/oapi"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var (
	errNoDryRun = apierrors.NewBadRequest("an upload has no dry run")
	errNoPast   = apierrors.NewBadRequest("logs and other artifacts have no past: take /at/ and its moment off the address")

	verbs = map[string]string{http.MethodGet: "get", http.MethodHead: "get", http.MethodPost: "create"}
)

type server struct {
	front     *pipeline.Pipeline
	artifacts *artifact.Store
	bus       *bus.Bus
	stopping  <-chan struct{}
}

// request is an authorized call on a subresource of an object that exists.
type request struct {
	*pipeline.Call
	*server

	kind   *kinds.Kind
	record *kinds.Record
	access kinds.Access
	// requires, if it is set, must go on holding of the object.
	requires func(*kinds.Record) error
}

// Register adds the routes of every kind that has artifacts, a log or an upload. Streams end when stopping is closed.
func Register(router *echo.Echo, front *pipeline.Pipeline, store *artifact.Store, stopping <-chan struct{}) {
	s := &server{front: front, artifacts: store, bus: front.Bus, stopping: stopping}

	router.Match([]string{http.MethodGet, http.MethodPost}, link.BuildRoute+"/artifacts/:artifact",
		front.Handle(s.transferHeld))

	handlers := map[string]func(*request) error{
		kinds.ArtifactsSubresource: (*request).transfer,
		kinds.LogSubresource:       (*request).showLog,
		build.BinarySubresource:    (*request).instantiateBinary,
	}

	for _, kind := range front.Store.Registry().BuiltIn() {
		for subresource, endpoint := range kind.AllEndpoints() {
			if handle := handlers[subresource]; handle != nil {
				s.route(router, kind, subresource, endpoint, handle)
			}
		}
	}
}

func (s *server) route(
	router *echo.Echo, kind *kinds.Kind, subresource string, endpoint *kinds.Endpoint, handle func(*request) error,
) {
	var below strings.Builder
	for _, segment := range endpoint.Path {
		below.WriteString("/:" + segment.Name)
	}

	for _, object := range pipeline.ObjectRoutes(kind) {
		router.Any(object+"/"+subresource+below.String(), s.front.Handle(func(call *pipeline.Call) error {
			method := call.Request().Method
			if !slices.Contains(endpoint.Verbs, verbs[method]) {
				return apierrors.NewMethodNotSupported(kind.GroupResource(), strings.ToLower(method))
			}

			key := call.RoutedKey(kind)
			r := &request{Call: call, server: s, kind: kind, access: kind.Access(verbs[method], key, subresource)}

			if err := r.admit(key); err != nil {
				return err
			}

			return handle(r)
		}), oapi.ForRoute(object)...)
	}
}

func (r *request) admit(key events.Key) error {
	if err := r.Authorize(r.access); err != nil {
		return err
	}

	if r.Travels() {
		return errNoPast
	}

	if r.record = r.Snapshot.Get(key); r.record == nil {
		return apierrors.NewNotFound(r.kind.GroupResource(), key.Name)
	}

	return nil
}

// begin starts the reply, unless it has been. Someone else wrote its bytes, so a browser must not take it for a page.
func (r *request) begin(mediaType string) {
	if r.Response().Committed {
		return
	}

	header := r.Response().Header()
	header.Set("Content-Type", mediaType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	r.Response().WriteHeader(http.StatusOK)
}

func ownerOf(record *kinds.Record) artifact.Owner {
	return artifact.Owner{Key: record.Key, UID: record.UID}
}
