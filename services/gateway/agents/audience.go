package agents

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/openshift/attachment"
)

// audience is all in which an agent's line differs from a builder's.
type audience interface {
	// term is how long its lease lasts.
	term() time.Duration
	// allow must hold for as long as the line is open.
	allow(reader kinds.Reader) error
	// needs reports whether it is sent an object.
	needs(view kinds.View, record *kinds.Record) bool
	// candidates adds the key of every object that it may need.
	candidates(view kinds.View, keys sets.Set[events.Key])
	// affected adds those that a change may have made needed, or no longer so, or else reports that any may be.
	affected(view kinds.View, changed events.Key, keys sets.Set[events.Key]) (all bool)
}

// agentAudience is that of the agent of a control namespace.
type agentAudience string

func (agentAudience) term() time.Duration { return link.Term }

func (a agentAudience) allow(reader kinds.Reader) error { return mayServe(reader, string(a)) }

func (a agentAudience) needs(view kinds.View, record *kinds.Record) bool {
	return link.IsNeeded(view, string(a), record)
}

func (a agentAudience) candidates(view kinds.View, keys sets.Set[events.Key]) {
	control := string(a)
	keys.Insert(events.Key{Resource: "namespaces", Name: control})

	for _, resource := range link.Resources {
		addKeys(keys, view, events.Scope{Resource: resource, Namespace: control})
	}

	for record := range view.Scan(kinds.Query{Scope: events.Scope{Resource: attachment.Attachments}}) {
		a.addProject(view, record.Key.Name, keys)
	}

	// Only this installation has applications outside its own namespace.
	if control == argocd.Namespace {
		addKeys(keys, view, events.Scope{Resource: argocd.Applications})
	}
}

func (a agentAudience) affected(view kinds.View, key events.Key, keys sets.Set[events.Key]) bool {
	switch control := string(a); {
	case key.Resource == argocd.Projects && key.Namespace == control:
		return true
	case key.Resource == attachment.Attachments:
		addContents(keys, view, key.Name)
	case key.Resource == "namespaces":
		addKeys(keys.Insert(key), view, events.Scope{Resource: argocd.Applications, Namespace: key.Name})
		a.addProject(view, key.Name, keys)
	case key.Resource == argocd.Applications, key.Namespace == control:
		keys.Insert(key)
	case slices.Contains(attachment.Resources, key.Resource):
		// If the project is no longer attached, an object that has gone with it may yet have been sent.
		keys.Insert(key)
	}

	return false
}

// addProject adds all that is sent of a project, if it has an attachment to this agent.
func (a agentAudience) addProject(view kinds.View, project string, keys sets.Set[events.Key]) {
	if record := view.Get(attachment.Key(project)); record != nil && attachment.IsSent(view, string(a), record) {
		addContents(keys, view, project)
	}
}

func addContents(keys sets.Set[events.Key], view kinds.View, project string) {
	keys.Insert(attachment.Key(project), events.Key{Resource: "namespaces", Name: project})

	for _, resource := range attachment.Resources {
		addKeys(keys, view, events.Scope{Resource: resource, Namespace: project})
	}
}

func addKeys(keys sets.Set[events.Key], view kinds.View, scope events.Scope) {
	for record := range view.Scan(kinds.Query{Scope: scope}) {
		keys.Insert(record.Key)
	}
}
