package argocd

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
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
	if ordered && overrides(ctx, object.Namespace, application, ctx.Command().Action) {
		verbs = append(verbs, OverrideVerb)
	}

	for _, verb := range verbs {
		key := kind.Key(object.Namespace, object.Name)
		if err := Authorize(ctx, verb, key, cmp.Or(application.Spec.Project, DefaultProject)); err != nil {
			return explained(err)
		}
	}

	if !ordered || application.Operation == nil || application.Operation.Sync == nil {
		return nil
	}

	return checkManifests(application.Operation.Sync.Manifests)
}

// signOperation names whoever orders an operation, since the log's account of the sync rests on that. To name someone else,
// as Argo CD's own server does, takes the right to act as anyone.
func signOperation(reader kinds.Reader, application, old *kinds.Object) {
	operation := application.Content["operation"]
	if operation == nil || old != nil && document.Equal(operation, old.Content["operation"]) ||
		rbac.Allows(reader, kinds.Access{Verb: "impersonate", Resource: "users"}) {
		return
	}

	signature := document.Tree{"initiatedBy": document.Tree{"username": reader.Subject().Name}}
	application.Content["operation"] = document.Merge(operation, signature)
}

// checkManifests keeps a Secret's values out of an application, which is not sealed and is never forgotten. A parser's
// own message could quote them.
func checkManifests(manifests []string) error {
	for i, manifest := range manifests {
		switch parsed, err := document.ParseYAML([]byte(manifest)); {
		case err != nil:
			return apierrors.NewBadRequest(fmt.Sprintf("manifests[%d] must be one document of JSON or YAML", i))
		case holdsSecret(parsed.Value):
			return apierrors.NewBadRequest(fmt.Sprintf("manifests[%d] holds a Secret's values, which anyone who can read "+
				"the application or its history would see: leave the Secret out, and apply it by itself", i))
		}
	}

	return nil
}

func holdsSecret(manifest document.Value) bool {
	object, _ := manifest.(document.Tree)
	items, _ := object["items"].([]document.Value)
	data, _ := object["data"].(document.Tree)
	stringData, _ := object["stringData"].(document.Tree)

	return object["kind"] == "Secret" && len(data)+len(stringData) > 0 || slices.ContainsFunc(items, holdsSecret)
}

func isTerminating(application *kinds.Object) bool {
	return operationStateOf(application)["phase"] == PhaseTerminating
}

// Overrides is [overrides] for a stored application.
func Overrides(view kinds.View, record *kinds.Record, action events.Action) (bool, error) {
	application, err := ApplicationOf(record)

	return err == nil && overrides(view, record.Key.Namespace, application, action), err
}

// overrides reports whether an application's operation brings manifests, or a source that is not the spec's. One from its
// history does not count if the project permits it: anyone who can write the application can write a history. What
// the action [Rollback] has written is always from there, though the entry may by now be only in the log.
func overrides(view kinds.View, namespace string, application *message.Application, action events.Action) bool {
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
	case len(sync.Sources) > maxSources || action != Rollback && !slices.ContainsFunc(application.Status.History, wasDeployed):
		return true
	}

	project, open := ProjectOf(view, namespace, application.Spec.Project)
	isForbidden := func(source message.Source) bool { return !PermitsSource(project, source.RepoURL) }

	return !open || sync.Source != nil && isForbidden(*sync.Source) || slices.ContainsFunc(sync.Sources, isForbidden)
}
