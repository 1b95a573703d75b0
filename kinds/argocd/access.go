package argocd

import (
	"slices"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// The verbs on applications that are Argo CD's own.
const (
	// SyncVerb is the right to start, roll back and stop a sync.
	SyncVerb = "sync"
	// OverrideVerb is the right to sync something other than what the spec names.
	OverrideVerb = "override"
)

// ControlNamespace returns the namespace that holds the projects, repositories and clusters for the applications of
// a namespace.
func ControlNamespace(view kinds.View, namespace string) string {
	if record := view.Get(events.Key{Resource: "namespaces", Name: namespace}); record != nil {
		if _, found := slices.BinarySearch(record.Terms, kinds.LabelTerm(ControlLabel, "true")); found {
			return namespace
		}
	}

	return Namespace
}

// Authorize returns nil if the reader may apply a verb to an application that is, or would be, in a project.
func Authorize(reader kinds.Reader, verb string, application events.Key, _ string) error {
	return rbac.Authorize(reader, kinds.Access{
		Verb: verb, Group: Group, Resource: "applications", Namespace: application.Namespace, Name: application.Name,
	})
}
