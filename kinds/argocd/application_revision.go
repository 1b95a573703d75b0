package argocd

import (
	"cmp"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/argocd/message"
)

// NamedRevision is a revision, with as much of its source as decides what it means.
type NamedRevision struct{ RepoURL, Chart, Path, TagPrefix, Revision string }

// ResolvedRevision says which commit, chart version or digest that is.
type ResolvedRevision struct {
	Named NamedRevision
	To    string
}

func namedRevision(source *message.Source, revision string) NamedRevision {
	return NamedRevision{source.RepoURL, source.Chart, source.Path, source.TagPrefix, revision}
}

// Source returns that much of the source.
func (n NamedRevision) Source() *message.Source {
	return &message.Source{RepoURL: n.RepoURL, Chart: n.Chart, Path: n.Path, TagPrefix: n.TagPrefix}
}

// NamedRevisions returns those of an operation that [Sync] has written. Local manifests have none.
func NamedRevisions(sync *message.SyncOperation) (named []NamedRevision) {
	if len(sync.Manifests) > 0 {
		return nil
	} else if sync.Source != nil {
		return []NamedRevision{namedRevision(sync.Source, sync.Revision)}
	}

	for i := range sync.Sources {
		named = append(named, namedRevision(&sync.Sources[i], sync.Revisions[i]))
	}

	return named
}

// resolved goes by the source too, since the spec may have changed while the agent was being asked.
func (o ApplicationOptions) resolved(source *message.Source, revision string) string {
	for _, known := range o.Resolved {
		if known.Named == namedRevision(source, revision) {
			return known.To
		}
	}

	return revision
}

// RevisionsAsked returns the revision to render each source at.
func RevisionsAsked(query *message.ManifestQuery, spec *message.ApplicationSpec) ([]string, error) {
	return revisionsOf(&message.ApplicationSyncRequest{
		Revision: query.Revision, Revisions: query.Revisions, SourcePositions: query.SourcePositions,
	}, spec, false)
}

// revisionsOf returns the revision to sync each source to. If pinned, that must be the one in the spec.
func revisionsOf(request *message.ApplicationSyncRequest, spec *message.ApplicationSpec, pinned bool) ([]string, error) {
	sources := SourcesOf(spec)
	revisions := make([]string, len(sources))

	switch {
	case len(request.SourcePositions) != len(request.Revisions):
		return nil, apierrors.NewBadRequest("revisions and sourcePositions must be of the same length")
	case len(sources) > 1 && request.Revision != "":
		return nil, apierrors.NewBadRequest("the application has several sources: give revisions and sourcePositions")
	}

	revisions[0] = request.Revision

	for i, position := range request.SourcePositions {
		if position < 1 || position > int64(len(sources)) {
			return nil, apierrors.NewBadRequest(
				fmt.Sprintf("source position is out of range: %d is not from 1 to %d", position, len(sources)))
		}

		revisions[position-1] = request.Revisions[i]
	}

	for i, source := range sources {
		target := cmp.Or(source.TargetRevision, "HEAD")

		if revisions[i] = cmp.Or(revisions[i], target); pinned && revisions[i] != target {
			which := ""
			if HasSources(spec) {
				which = "source " + source.RepoURL + " "
			}

			return nil, FailedPrecondition(
				fmt.Sprintf("Cannot sync %sto %s: auto-sync currently set to %s", which, revisions[i], target))
		}
	}

	return revisions, nil
}
