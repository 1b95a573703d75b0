package artifacts

import (
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// transferHeld serves a builder the artifacts of a build for as long as it holds that. Its role opens no others.
func (s *server) transferHeld(call *pipeline.Call) error {
	kind, builder := call.Store.Registry().Must(build.Builds), link.BuilderID(call.Request().Header.Get(link.HolderHeader))
	r := &request{Call: call, server: s, kind: kind, access: build.BuilderAccess}
	r.requires = func(record *kinds.Record) error { return build.RequireHolder(record, builder) }

	if err := r.admit(call.RoutedKey(kind)); err != nil {
		return err
	}

	if err := r.requires(r.record); err != nil {
		return err
	}

	return r.transfer()
}
