package agents

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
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

	// Only this installation has applications outside its own namespace.
	if control == argocd.Namespace {
		addKeys(keys, view, events.Scope{Resource: argocd.Applications})
	}
}

func (a agentAudience) affected(view kinds.View, key events.Key, keys sets.Set[events.Key]) bool {
	switch control := string(a); {
	case key.Resource == argocd.Projects && key.Namespace == control:
		return true
	case key.Resource == "namespaces":
		addKeys(keys.Insert(key), view, events.Scope{Resource: argocd.Applications, Namespace: key.Name})
	case key.Resource == argocd.Applications, key.Namespace == control:
		keys.Insert(key)
	}

	return false
}

func addKeys(keys sets.Set[events.Key], view kinds.View, scope events.Scope) {
	for record := range view.Scan(kinds.Query{Scope: scope}) {
		keys.Insert(record.Key)
	}
}
