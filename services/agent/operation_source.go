package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/render"
)

// wantedBy returns what an operation syncs to, and whether that is a list of sources. Once it has resolved its revisions it
// keeps to them, wherever the branches move.
func (t *turn) wantedBy(state *message.OperationState) (want wanted, several bool) {
	sync, spec := state.Operation.Sync, &t.application.Spec
	want.notBefore = t.notBefore

	switch result := state.SyncResult; {
	case result != nil && (len(result.Sources) > 0 || result.Source.RepoURL != ""):
		sync = &message.SyncOperation{
			Source: &result.Source, Revision: result.Revision, Sources: result.Sources, Revisions: result.Revisions,
		}
	case state.RetryCount > 0 && state.Operation.Retry.Refresh:
		sync = &message.SyncOperation{}
	}

	switch {
	case len(sync.Sources) > 0:
		want.sources, several = sync.Sources, true
	case sync.Source != nil:
		want.sources = []message.Source{*sync.Source}
	default:
		want.sources, several = argocd.SourcesOf(spec), argocd.HasSources(spec)
	}

	want.revisions = make([]string, len(want.sources))
	if copy(want.revisions, sync.Revisions); !several {
		want.revisions[0] = sync.Revision
	}

	for i := range want.sources {
		want.revisions[i] = cmp.Or(want.revisions[i], want.sources[i].TargetRevision, "HEAD")
	}

	return want, several
}

func (t *turn) renderOperation(
	ctx context.Context, seen *observation, state *message.OperationState,
) (*render.Result, error) {
	want, _ := t.wantedBy(state)

	local := state.Operation.Sync.Manifests
	if len(local) == 0 {
		return seen.render(ctx, want)
	}

	if argocd.RequiresSignatures(seen.project, want.sources) {
		return nil, errors.New("the project asks for signed commits, so local manifests cannot be synced")
	}

	rendered := &render.Result{Revisions: make([]string, len(want.sources))}

	for i, text := range local {
		parsed, err := document.ParseYAML([]byte(text))

		content, isObject := parsed.Value.(document.Tree)
		if object := (&manifest.Object{Object: content}); err != nil || !isObject || object.GetKind() == "" {
			return nil, fmt.Errorf("manifests[%d] is not a Kubernetes object", i)
		}

		rendered.Objects = append(rendered.Objects, &manifest.Object{Object: content})
	}

	return rendered, nil
}

// resultFor returns the state's result with what is synced to: as resolved, or as named if it could not be rendered.
func (t *turn) resultFor(state *message.OperationState, rendered *render.Result) *message.SyncResult {
	want, several := t.wantedBy(state)
	if rendered != nil {
		want.revisions = rendered.Revisions
	}

	result := &message.SyncResult{Resources: resultsOf(state)}
	if policy := t.application.Spec.SyncPolicy; policy != nil {
		result.ManagedNamespaceMetadata = policy.ManagedNamespaceMetadata
	}

	if several {
		result.Sources, result.Revisions = want.sources, want.revisions
	} else {
		result.Source, result.Revision = want.sources[0], want.revisions[0]
	}

	return result
}
