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
	Show  func(*kinds.Record) message.JSON[message.Application]
}

var byRoles = Audience{Visible: argocd.Visible, Since: readableSince, Show: argocd.Shown}

// Find returns the audience's applications that a query selects, by name.
func (a Audience) Find(call *pipeline.Call, query *message.ApplicationQuery) ([]*kinds.Record, error) {
	filter, err := filterApplications(call, query.AppNamespace, query)
	if err != nil {
		return nil, err
	}

	return filter.first(0, events.Key{}, call.Snapshot, a.Visible(call.Reader())), nil
}
