package harness

import (
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/harness"
	argo "github.com/decklog/decklog/services/gateway/argocd"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var treeShape, historyShape = wire.Of[message.ResourceTree](), wire.Of[message.History]()

// serveAgentCalls adds the reads that are put to an agent, and that of the syncs in the log.
func serveAgentCalls(s *server, config Config) {
	const one, resources = "GET " + agentPath + "/applications/:name/", "its resources"

	s.route(one+"resource-tree", reading(link.Tree, resources, resourcesQuery))
	s.route("GET "+agentPath+"/stream/applications/:name/resource-tree", watchTree(config.Stopping))
	s.route(one+"managed-resources", reading(link.ManagedResources, resources, resourcesQuery))

	s.route(one+"manifests", reading(link.Manifests, "its manifests", func(call *pipeline.Call) message.ManifestQuery {
		return message.ManifestQuery{Revision: call.QueryParam("query.revision")}
	}))

	s.route(one+"revisions/:revision/metadata",
		reading(link.RevisionMetadata, "the details of a revision", func(call *pipeline.Call) message.RevisionQuery {
			return message.RevisionQuery{Revision: call.Segment("revision")}
		}))

	s.route(one+"resource", reading(link.Resource, resources, func(call *pipeline.Call) message.ResourceRequest {
		return message.ResourceRequest{
			Group: call.QueryParam("request.group"), Version: call.QueryParam("request.version"),
			Kind: call.QueryParam("request.kind"), Namespace: call.QueryParam("request.namespace"),
			ResourceName: call.QueryParam("request.resourceName"),
		}
	}))

	s.route(one+"history", listHistory(config.Log.ForThePast()))
}

func resourcesQuery(call *pipeline.Call) message.ResourcesQuery {
	return message.ResourcesQuery{
		Group: call.QueryParam("query.group"), Kind: call.QueryParam("query.kind"),
		Namespace: call.QueryParam("query.namespace"), Name: call.QueryParam("query.name"),
	}
}

func reading[Request, Reply any](
	topic link.Topic[Request, Reply], wanted string, read func(*pipeline.Call) Request,
) func(*pipeline.Call) error {
	shape := wire.Of[Reply]()

	return func(call *pipeline.Call) error {
		inquiry, err := argo.Inquire(call, finder(call, "get"))
		if err != nil {
			return err
		}

		reply, err := argo.Ask(inquiry, topic, wanted, read(call))
		if err != nil {
			return err
		}

		return pipeline.Send(call, http.StatusOK, document.JSON, shape.AppendHarness(nil, reply.Bytes()))
	}
}

func watchTree(stopping <-chan struct{}) func(*pipeline.Call) error {
	type tree = message.JSON[message.ResourceTree]

	return func(call *pipeline.Call) error {
		inquiry, err := argo.Inquire(call, finder(call, "get"))
		if err != nil {
			return err
		}

		return rpc.StreamJSON(call, func(deliver func(...tree) error) error {
			return inquiry.WatchTree(stopping, func(trees ...tree) error {
				for i := range trees {
					trees[i] = tree{treeShape.AppendHarness(nil, trees[i].Bytes())}
				}

				return deliver(trees...)
			})
		})
	}
}

// resolve has a sync name commits.
func resolve(w *applicationWrite, _ *message.ApplicationSyncRequest) error {
	command, err := w.command()
	if err == nil {
		w.Options.Resolved, err = argo.Resolve(w.call, command)
	}

	return err
}

// recall lets a rollback reach a sync that only the log still has.
func recall(record *log.Log) func(*applicationWrite, *message.ApplicationRollbackRequest) error {
	return func(w *applicationWrite, request *message.ApplicationRollbackRequest) error {
		past, err := pastOf(w.call, record, argocd.SyncVerb)
		if err == nil {
			w.Options.Recalled, err = past.Recall(w.call.Request().Context(), request.ID)
		}

		return err
	}
}

func pastOf(call *pipeline.Call, record *log.Log, verb string) (*argo.Past, error) {
	scope := scopeOf(call)

	agent, err := harness.ApplicationAgent(call.Reader(), verb, scope, call.Segment("agent"))
	if err != nil {
		return nil, err
	}

	past := &argo.Past{Log: record, Visible: agent.Within(call.Snapshot, scope)}
	past.Floor, past.Refusal = harness.HistoryFloor(call.Reader(), scope)
	past.Application, err = agent.Application(call.Snapshot, scope, call.Segment("name"))

	return past, err
}

func listHistory(record *log.Log) func(*pipeline.Call) error {
	return func(call *pipeline.Call) error {
		past, err := pastOf(call, record, "get")
		if err != nil {
			return err
		}

		var before *int64

		if text := call.QueryParam("before"); text != "" {
			id, err := strconv.ParseInt(text, 10, 64)
			if before = &id; err != nil {
				return apierrors.NewBadRequest("before must be the id of a sync")
			}
		}

		page, err := past.List(call.Request().Context(), before)
		if err != nil {
			return err
		}

		return pipeline.Send(call, http.StatusOK, document.JSON, historyShape.AppendHarness(nil, page.Bytes()))
	}
}
