package argocd

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// agentRequest is a pointer to a request that names an application.
type agentRequest[Request any] interface {
	*Request
	message.ApplicationRequest
}

var toRead = argocd.LiveAccess{Verb: "get"}

// serveAgentCalls adds the methods that need git or a cluster, which a gateway never contacts.
func serveAgentCalls(server *rpc.Server, stopping <-chan struct{}) {
	const (
		service, path = applicationService, applicationPath
		all           = applicationsPath + "/{applicationName}"
		revision      = "GET " + path + "/revisions/{revision}"
		resource      = path + "/resource"

		details, resources = "the details of a revision", "its resources"
	)

	rpc.Unary(server, service+"GetManifests", reading(link.Manifests, "its manifests"), "GET "+path+"/manifests")
	rpc.Unary(server, service+"GetManifestsWithFiles", unanswered[message.LocalManifestPart]("rendering uploaded files"),
		"POST "+applicationsPath+"/manifestsWithFiles *")

	rpc.Unary(server, service+"RevisionMetadata", reading(link.RevisionMetadata, details), revision+"/metadata")
	rpc.Unary(server, service+"RevisionChartDetails", reading(link.ChartDetails, details), revision+"/chartdetails")
	rpc.Unary(server, service+"GetOCIMetadata", unanswered[message.RevisionQuery]("an OCI artifact's metadata"),
		revision+"/ocimetadata")

	rpc.Unary(server, service+"ManagedResources", reading(link.ManagedResources, resources), "GET "+all+"/managed-resources")
	rpc.Unary(server, service+"ResourceTree", reading(link.Tree, resources), "GET "+all+"/resource-tree")
	rpc.Stream(server, service+"WatchResourceTree", watchTree(stopping),
		"GET /api/v1/stream/applications/{applicationName}/resource-tree")
	rpc.Unary(server, service+"ServerSideDiff", reading(link.ServerSideDiff, "a comparison"),
		"GET "+applicationsPath+"/{appName}/server-side-diff")

	rpc.Unary(server, service+"GetResource", reading(link.Resource, resources), "GET "+resource)
	rpc.Unary(server, service+"ListResourceActions", reading(link.Actions, resources), "GET "+resource+"/actions")
	rpc.Unary(server, service+"ListResourceLinks", resourceLinks, "GET "+resource+"/links")

	rpc.Unary(server, service+"RunResourceAction", runAction, "POST "+resource+"/actions action")
	rpc.Unary(server, service+"RunResourceActionV2", runAction, "POST "+resource+"/actions/v2 *")
	rpc.Unary(server, service+"PatchResource", patchResource, "POST "+resource+" patch")
	rpc.Unary(server, service+"DeleteResource", deleteResource, "DELETE "+resource)

	rpc.Stream(server, service+"PodLogs", podLogs(stopping), "GET "+path+"/pods/{podName}/logs", "GET "+path+"/logs")
}

// reading returns a method that passes its request on, for whoever may get the application.
func reading[Request, Reply any, Named agentRequest[Request]](
	topic link.Topic[Request, Reply], wanted string,
) func(*pipeline.Call, *Request) (message.JSON[Reply], error) {
	return func(call *pipeline.Call, request *Request) (message.JSON[Reply], error) {
		inquiry, err := inquire(call, toRead, Named(request).Application())
		if err != nil {
			return nil, err
		}

		return Ask(inquiry, topic, wanted, *request)
	}
}

// unanswered returns a method that says, to whoever would have been allowed it, that no agent can do it.
func unanswered[Request any, Named agentRequest[Request]](wanted string) func(*pipeline.Call, *Request) (emptyReply, error) {
	return func(call *pipeline.Call, request *Request) (emptyReply, error) {
		if _, err := inquire(call, toRead, Named(request).Application()); err != nil {
			return nil, err
		}

		return nil, notImplemented(wanted)
	}
}

func notImplemented(wanted string) error {
	return refuse.With(http.StatusNotImplemented, metav1.StatusReasonMethodNotAllowed, "decklog does not serve "+wanted)
}

func patchResource(call *pipeline.Call, request *message.ResourcePatchRequest) (message.JSON[message.Resource], error) {
	return changeResource(call, argocd.ChangeLive("update", request.Target()), link.PatchResource, request)
}

func deleteResource(call *pipeline.Call, request *message.ResourceDeleteRequest) (emptyReply, error) {
	return changeResource(call, argocd.ChangeLive("delete", request.Target()), link.DeleteResource, request)
}

func runAction(call *pipeline.Call, request *message.ResourceActionRequest) (emptyReply, error) {
	return changeResource(call, argocd.ActOnLive(request.Action, request.Target()), link.RunAction, request)
}

// changeResource leaves a line in the audit log, since the cluster sees only the agent, and no event is made.
func changeResource[Request, Reply any, Named interface {
	agentRequest[Request]
	Target() message.ResourceRef
}](
	call *pipeline.Call, access argocd.LiveAccess, topic link.Topic[Request, Reply], request Named,
) (message.JSON[Reply], error) {
	inquiry, err := inquire(call, access, request.Application())
	if err != nil {
		return nil, err
	}

	reply, err := Ask(inquiry, topic, "a change to its resources", *request)
	key, target := inquiry.application.Key, request.Target()

	call.Audit(call.Request().Context(), "asked an agent to change a resource",
		"change", string(topic), "application", key.Namespace+"/"+key.Name,
		"kind", target.Kind, "namespace", target.Namespace, "name", target.Name, "done", err == nil)

	return reply, err
}

func resourceLinks(call *pipeline.Call, request *message.ResourceRequest) (message.JSON[message.Links], error) {
	inquiry, err := inquire(call, toRead, request.Application())
	if err != nil {
		return nil, err
	}

	live, err := decoded(Ask(inquiry, link.Resource, "its resources", *request))
	if err != nil {
		return nil, err
	}

	links, err := linksOf(call.Snapshot, "resource", &kinds.Record{Key: inquiry.application.Key, JSON: []byte(live.Manifest)})
	if err != nil {
		return nil, err
	}

	return message.Encode(&links)
}

func watchTree(
	stopping <-chan struct{},
) func(*pipeline.Call, *message.ResourcesQuery, func(...message.JSON[message.ResourceTree]) error) error {
	return func(
		call *pipeline.Call, query *message.ResourcesQuery, send func(...message.JSON[message.ResourceTree]) error,
	) error {
		inquiry, err := inquire(call, toRead, query.Application())
		if err != nil {
			return err
		}

		return inquiry.WatchTree(stopping, send)
	}
}

func podLogs(
	stopping <-chan struct{},
) func(*pipeline.Call, *message.LogsQuery, func(...message.JSON[message.LogEntry]) error) error {
	return func(call *pipeline.Call, query *message.LogsQuery, send func(...message.JSON[message.LogEntry]) error) error {
		inquiry, err := inquire(call, argocd.ReadLogs, query.Application())
		if err != nil {
			return err
		}

		return inquiry.Logs(query, stopping, send)
	}
}
