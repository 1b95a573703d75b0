package harness

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/harness"
	argo "github.com/decklog/decklog/services/gateway/argocd"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// bare returns an application without its wrapper.
func bare(call *pipeline.Call, record *kinds.Record) message.JSON[message.Application] {
	return message.JSON[message.Application]{rendered(call, record).JSON}
}

// audienceOf returns who a list or a watch under an agent is for, and what it asks for.
func audienceOf(call *pipeline.Call, verb string) (argo.Audience, *message.ApplicationQuery, error) {
	scope, reference, repository := scopeOf(call), call.Segment("agent"), call.QueryParam("query.repo")
	agent, err := harness.AgentWithin(call.Reader(), verb, scope, reference)

	audience := argo.Audience{
		Holds: func(reader kinds.Reader) error {
			_, err := harness.AgentWithin(reader, verb, scope, reference)

			return err
		},
		Visible: func(reader kinds.Reader) func(*kinds.Record) bool {
			within := agent.Within(reader, scope)

			return func(record *kinds.Record) bool {
				return within(record) && (repository == "" || isFrom(reader, agent, record, repository))
			}
		},
		Since: func(reader kinds.Reader, record *kinds.Record) events.Position {
			return agent.WatchableSince(reader, scope, record)
		},
		Show: bare,
	}

	return audience, &message.ApplicationQuery{
		AppNamespace: agent.Namespace, Name: call.QueryParam("query.name"), Project: call.QueryParams()["query.project"],
		Selector: call.QueryParam("query.selector"), ResourceVersion: call.QueryParam("query.resourceVersion"),
	}, err
}

// isFrom reports whether an application names a repository, by its URL as in Argo CD, or by its identifier.
func isFrom(view kinds.View, agent harness.Agent, application *kinds.Record, repository string) bool {
	scope, _ := agent.ScopeOf(view, argocd.ProjectNameOf(application))
	named := harness.BesideOf(application).ReferencesIn(scope, "")

	return repository == argo.FirstRepository(application) || repository == named.Repository ||
		slices.Contains(named.Repositories, repository)
}

func listApplications(call *pipeline.Call) error {
	audience, query, err := audienceOf(call, "list")
	if err != nil {
		return err
	}

	listed, err := audience.Find(call, query)
	if err != nil {
		return err
	}

	metadata := metav1.ListMeta{ResourceVersion: call.Position().String()}
	if len(listed) == 0 { // Argo CD's items would be null
		return send(call, message.List[message.Empty]{Metadata: metadata, Items: []message.Empty{}})
	}

	items := make([]message.JSON[message.Application], len(listed))
	for i, record := range listed {
		items[i] = bare(call, record)
	}

	list, err := message.ListOf(metadata, items)
	if err != nil {
		return err
	}

	return rpc.SendJSON(call, list)
}

func watchApplications(stopping <-chan struct{}) func(*pipeline.Call) error {
	return func(call *pipeline.Call) error {
		audience, query, err := audienceOf(call, "watch")
		if err != nil {
			return err
		}

		return rpc.StreamJSON(call, func(deliver func(...message.JSON[message.ApplicationWatchEvent]) error) error {
			return audience.Watch(call, query, stopping, deliver)
		})
	}
}
