package argocd

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// guardOperation asks for the right to sync of any write that starts, changes or stops one, whichever API it came by.
func guardOperation(ctx kinds.Context, kind *kinds.Kind, object, old *kinds.Object) error {
	old = cmp.Or(old, &kinds.Object{})

	ordered := !document.Equal(object.Content["operation"], old.Content["operation"])
	if !ordered && (!isTerminating(object) || isTerminating(old)) {
		return nil
	}

	application := new(message.Application)
	if _, err := kinds.Unmarshal(object.Content, application); err != nil {
		return apierrors.NewBadRequest("cannot read the application: " + err.Error())
	}

	verbs := []string{SyncVerb}
	if ordered && overrides(ctx, object.Namespace, application) {
		verbs = append(verbs, OverrideVerb)
	}

	for _, verb := range verbs {
		key := kind.Key(object.Namespace, object.Name)
		if err := Authorize(ctx, verb, key, cmp.Or(application.Spec.Project, DefaultProject)); err != nil {
			return explained(err)
		}
	}

	return nil
}

func isTerminating(application *kinds.Object) bool {
	return operationStateOf(application)["phase"] == phaseTerminating
}

// overrides reports whether an application's operation brings manifests, or a source that is not the spec's. One from its
// history does not count if the project permits it: anyone who can write the application can write a history.
func overrides(view kinds.View, namespace string, application *message.Application) bool {
	if application.Operation == nil || application.Operation.Sync == nil {
		return false
	}

	sync := application.Operation.Sync
	isFrom := func(source message.Source, sources []message.Source) bool {
		return (sync.Source == nil || equality.Semantic.DeepEqual(*sync.Source, source)) &&
			(len(sync.Sources) == 0 || equality.Semantic.DeepEqual(sync.Sources, sources))
	}

	wasDeployed := func(past message.Deployment) bool { return isFrom(past.Source, past.Sources) }

	switch {
	case len(sync.Manifests) > 0:
		return true
	case isFrom(SourcesOf(&application.Spec)[0], application.Spec.Sources):
		return false
	case len(sync.Sources) > maxSources || !slices.ContainsFunc(application.Status.History, wasDeployed):
		return true
	}

	project, open := ProjectOf(view, namespace, application.Spec.Project)
	isForbidden := func(source message.Source) bool { return !PermitsSource(project, source.RepoURL) }

	return !open || sync.Source != nil && isForbidden(*sync.Source) || slices.ContainsFunc(sync.Sources, isForbidden)
}
