package agents

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// DigestHeader names the manifests in a reply.
const DigestHeader = "Decklog-Digest"

// showManifests answers with what the last sync of an application applied: now, or under /at/ as of any version that the
// caller may read. Manifests are reached only through a version that names them.
func (s *Switchboard) showManifests(call *pipeline.Call) error {
	application, err := s.readable(call)
	if err != nil {
		return err
	}

	digests := argocd.ManifestDigests(application.JSON)
	if len(digests) == 0 {
		return refuse.NotFoundf("version %d of the application has no sync that applied any manifests", application.Position)
	}

	digest := cmp.Or(call.QueryParam("digest"), digests[len(digests)-1])
	if !slices.Contains(digests, digest) {
		return refuse.NotFoundf("version %d of the application names only these manifests: %s",
			application.Position, strings.Join(digests, ", "))
	}

	manifests, err := s.artifacts.Exhibit(call.Request().Context(), application.Key, digest)

	switch {
	case errors.Is(err, artifact.ErrNotFound):
		return refuse.With(http.StatusGone, metav1.StatusReasonGone,
			"the manifests "+digest+" have been erased, or were never recorded by an agent")
	case errors.Is(err, artifact.ErrAltered):
		return refuse.With(http.StatusConflict, metav1.StatusReasonConflict, err.Error())
	case err != nil:
		return err
	}

	if err := pipeline.Reserve(call, len(manifests)); err != nil {
		return err
	}

	call.Response().Header().Set(DigestHeader, digest)
	call.Response().Header().Set("X-Content-Type-Options", "nosniff")

	return pipeline.Send(call, http.StatusOK, document.JSON, manifests)
}

// readable returns the version of an application that a call looks at. Today's policy decides, even under /at/.
func (s *Switchboard) readable(call *pipeline.Call) (*kinds.Record, error) {
	kind := s.store.Registry().Must(argocd.Applications)

	key := call.RoutedKey(kind)
	if !events.IsText(key.Namespace + key.Name) {
		return nil, argocd.ErrDenied
	}

	read := kind.Access("get", key, "")

	state, err := call.StateAt(call.Request().Context(), call.Position(), kind, read)
	if err != nil {
		return nil, err
	}

	found := state.Get(key)
	if found == nil && state.Err() == nil && call.Authorize(read) == nil {
		return nil, refuse.NotFoundf("there is no application %q at position %d; for one that has been deleted, ask at a moment "+
			"when it existed", key.Name, call.Position())
	}

	return found, cmp.Or(state.Err(), argocd.Reach(call.Reader(), "get", key, "", found))
}
