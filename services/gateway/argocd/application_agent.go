package argocd

import (
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// agentRequest is any request that has the fields of a [reference], under whatever names and numbers.
type agentRequest interface {
	message.ManifestQuery | message.RevisionQuery | message.ResourcesQuery | message.DiffQuery | message.LogsQuery |
		message.ResourceRequest | message.ResourceActionRequest | message.ResourceChangeRequest | message.LocalManifestQuery
}

// serveAgentCalls adds the methods that need git or a cluster, which a gateway never contacts.
func serveAgentCalls(server *rpc.Server) {
	const (
		service, path = applicationService, applicationPath
		all           = applicationsPath + "/{applicationName}"
		revision      = "GET " + path + "/revisions/{revision}"
		resource      = path + "/resource"
	)

	manifests := needsAgent[message.ManifestQuery]("get", "its manifests")
	rpc.Unary(server, service+"GetManifests", manifests, "GET "+path+"/manifests")
	rpc.Unary(server, service+"GetManifestsWithFiles", localManifests, "POST "+applicationsPath+"/manifestsWithFiles *")

	details := needsAgent[message.RevisionQuery]("get", "the details of a revision")
	rpc.Unary(server, service+"RevisionMetadata", details, revision+"/metadata")
	rpc.Unary(server, service+"RevisionChartDetails", details, revision+"/chartdetails")
	rpc.Unary(server, service+"GetOCIMetadata", details, revision+"/ocimetadata")

	resources := needsAgent[message.ResourcesQuery]("get", "its resources")
	rpc.Unary(server, service+"ManagedResources", resources, "GET "+all+"/managed-resources")
	rpc.Unary(server, service+"ResourceTree", resources, "GET "+all+"/resource-tree")
	rpc.Stream(server, service+"WatchResourceTree", asStream(resources),
		"GET /api/v1/stream/applications/{applicationName}/resource-tree")
	rpc.Unary(server, service+"ServerSideDiff", needsAgent[message.DiffQuery]("get", "a comparison"),
		"GET "+applicationsPath+"/{appName}/server-side-diff")

	read := needsAgent[message.ResourceRequest]("get", "its resources")
	rpc.Unary(server, service+"GetResource", read, "GET "+resource)
	rpc.Unary(server, service+"ListResourceActions", read, "GET "+resource+"/actions")
	rpc.Unary(server, service+"ListResourceLinks", read, "GET "+resource+"/links")

	const change = "a change to its resources"

	act := needsAgent[message.ResourceActionRequest]("update", change)
	rpc.Unary(server, service+"RunResourceAction", act, "POST "+resource+"/actions action")
	rpc.Unary(server, service+"RunResourceActionV2", act, "POST "+resource+"/actions/v2 *")
	rpc.Unary(server, service+"PatchResource", needsAgent[message.ResourceChangeRequest]("update", change),
		"POST "+resource+" patch")
	rpc.Unary(server, service+"DeleteResource", needsAgent[message.ResourceChangeRequest]("delete", change),
		"DELETE "+resource)

	rpc.Stream(server, service+"PodLogs", asStream(needsAgent[message.LogsQuery]("get", "its logs")),
		"GET "+path+"/pods/{podName}/logs", "GET "+path+"/logs")
}

type noReply = message.JSON[message.Empty]

// needsAgent returns a method that says why it cannot be served, to whoever would have been allowed it.
func needsAgent[Request agentRequest](verb, wanted string) func(*pipeline.Call, *Request) (noReply, error) {
	return func(call *pipeline.Call, request *Request) (noReply, error) {
		found, err := findApplication(call, verb, reference(*request))
		if err != nil {
			return nil, err
		}

		return nil, argocd.NoAgent(found, wanted)
	}
}

func localManifests(call *pipeline.Call, part *message.LocalManifestPart) (noReply, error) {
	return needsAgent[message.LocalManifestQuery]("get", "its manifests")(call, &part.Query)
}

func asStream[Request any](
	refuse func(*pipeline.Call, *Request) (noReply, error),
) func(*pipeline.Call, *Request, func(...noReply) error) error {
	return func(call *pipeline.Call, request *Request, _ func(...noReply) error) error {
		_, err := refuse(call, request)

		return err
	}
}
