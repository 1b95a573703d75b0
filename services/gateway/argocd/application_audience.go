package argocd

import (
	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Audience says which applications a caller is shown, and in what form. With one of its own, another dialect lists and
// watches as Argo CD's API does.
type Audience struct {
	// Holds returns the refusal with which a watch ends. If it is nil, the Kubernetes right to watch takes in everything.
	Holds func(kinds.Reader) error
	// Visible is as [argocd.Visible].
	Visible func(kinds.Reader) func(*kinds.Record) bool
	// Since returns a position from which the reader has been able to see a visible application without a break.
	Since func(kinds.Reader, *kinds.Record) events.Position
	Show  func(*pipeline.Call, *kinds.Record) message.JSON[message.Application]
}

var byRoles = Audience{Visible: argocd.Visible, Since: readableSince, Show: shown}

// Served reports whether an agent acts for an application just now.
func Served(call *pipeline.Call, record *kinds.Record) bool {
	namespace := record.Key.Namespace
	if call.Serves(namespace) {
		return true
	}

	return namespace != argocd.Namespace && call.Serves(argocd.Namespace) &&
		argocd.IsServed(call.Store.Current(), argocd.Namespace, record)
}

func shown(call *pipeline.Call, record *kinds.Record) application {
	return argocd.Shown(record, Served(call, record))
}

// Find returns the audience's applications that a query selects, by name.
func (a Audience) Find(call *pipeline.Call, query *message.ApplicationQuery) ([]*kinds.Record, error) {
	filter, err := filterApplications(call, query.AppNamespace, query)
	if err != nil {
		return nil, err
	}

	return filter.first(0, events.Key{}, call.Snapshot, a.Visible(call.Reader())), nil
}
