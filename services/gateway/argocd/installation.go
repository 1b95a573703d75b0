package argocd

import (
	"cmp"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// installationHeader names the control namespace whose projects, repositories and clusters a call is about. Argo CD's
// messages have no field for it, since a server of its own is one installation.
const installationHeader = "Decklog-Installation"

func installationOf(call *pipeline.Call) string {
	return cmp.Or(call.Request().Header.Get(installationHeader), argocd.Namespace)
}

func projectKey(call *pipeline.Call, name string) events.Key {
	return argocd.ProjectKey(installationOf(call), name)
}

// submitToInstallation refuses to write where no application would look. It says so only to whoever may see that namespace.
func submitToInstallation(call *pipeline.Call, resource string, command events.Command) (pipeline.Result, error) {
	namespace := installationOf(call)
	sees := kinds.Access{Verb: "get", Resource: "namespaces", Namespace: namespace, Name: namespace}

	if argocd.ControlNamespace(call.Snapshot, namespace) != namespace && rbac.Allows(call.Reader(), sees) {
		return pipeline.Result{}, apierrors.NewBadRequest(fmt.Sprintf(
			"%s must name a namespace that has the label %s, and is %.100q", installationHeader, argocd.ControlLabel, namespace))
	}

	return call.Submit(call.Store.Registry().Must(resource), command)
}

// projectElsewhere answers a get that named no installation and found no project in the usual one. The CLI follows each
// get of an application with one of its project, by name alone, and gives up if that fails.
func projectElsewhere(call *pipeline.Call, name string, refusal error) (found *kinds.Record, _ error) {
	if call.Travels() || call.Request().Header.Get(installationHeader) != "" {
		return nil, refusal
	}

	for namespace := range call.Snapshot.Scan(kinds.Query{
		Scope: events.Scope{Resource: "namespaces"}, Term: kinds.LabelTerm(argocd.ControlLabel, "true"),
	}) {
		project := call.Snapshot.Get(argocd.ProjectKey(namespace.Key.Name, name))

		switch {
		case project == nil || argocd.AuthorizeProject(call.Reader(), "get", project.Key) != nil || !isInUse(call, project):
		case found == nil:
			found = project
		case found.Get("spec").Raw != project.Get("spec").Raw:
			return nil, argocd.FailedPrecondition(fmt.Sprintf("both %s and %s have a project %q: name one in the header %s",
				found.Key.Namespace, project.Key.Namespace, name, installationHeader))
		}
	}

	if found == nil {
		return nil, refusal
	}

	return found, nil
}

func isInUse(call *pipeline.Call, project *kinds.Record) bool {
	for range argocd.ApplicationsIn(call.Snapshot, project.Key.Namespace, project.Key.Name) {
		return true
	}

	return false
}
