package argocd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/agents"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// connectionsPatience is all that a read waits for the agent, which answers from what it last saw.
const connectionsPatience = time.Second

// Connections returns what the agent knows of each of some repositories or clusters, or nil if there is no agent.
func Connections(call *pipeline.Call, control string, request link.ConnectionsRequest) []message.ClusterInfo {
	if len(request.Entries) == 0 || call.Travels() || !call.Serves(control) {
		return nil
	}

	ctx, cancel := call.Request().Context(), func() {}
	if !request.Afresh {
		ctx, cancel = context.WithTimeout(ctx, connectionsPatience)
	}
	defer cancel()

	known, err := decoded(askAgent(ctx, call, control, events.Key{}, link.Connections, request))
	if err == nil && len(*known) == len(request.Entries) {
		return *known
	}

	unknown := make([]message.ClusterInfo, len(request.Entries))
	for i := range unknown {
		unknown[i].ConnectionState = message.ConnectionState{Status: "Unknown", Message: "the agent did not answer in time"}
	}

	return unknown
}

// connected adds their states to repositories that a caller is shown. An agent is not sent those for writing.
func (s repositoryStore) connected(call *pipeline.Call, afresh bool, shown ...message.Repository) []message.Repository {
	if s.of != argocd.RepositorySecret {
		return shown
	}

	request := link.ConnectionsRequest{Of: s.of, Afresh: afresh}
	for i := range shown {
		request.Entries = append(request.Entries, argocd.RepositoryEntry(&shown[i]))
	}

	for i, known := range Connections(call, installationOf(call), request) {
		//nolint:gosec // there is an answer for each entry of the request
		shown[i].ConnectionState = known.ConnectionState
	}

	return shown
}

// connectedClusters does likewise, with their versions and APIs.
func connectedClusters(call *pipeline.Call, shown ...message.Cluster) []message.Cluster {
	request := link.ConnectionsRequest{Of: argocd.ClusterSecret}
	for i := range shown {
		request.Entries = append(request.Entries, argocd.ClusterEntry(&shown[i]))
	}

	for i, known := range Connections(call, installationOf(call), request) {
		//nolint:gosec // there is an answer for each entry of the request
		known.ApplicationsCount = shown[i].Info.ApplicationsCount
		//nolint:gosec // there is an answer for each entry of the request
		shown[i].Info, shown[i].ConnectionState, shown[i].ServerVersion = known, known.ConnectionState, known.ServerVersion
	}

	return shown
}

// serveRepositoryContents adds the methods that look into a repository, which no gateway does.
func serveRepositoryContents(server *rpc.Server) {
	const service, one = repositoryService, "GET /api/v1/repositories/{repo}/"

	rpc.Unary(server, service+"ListRefs", lookingInto(link.Refs, "listing refs"), one+"refs")
	rpc.Unary(server, service+"GetHelmCharts", lookingInto(link.Charts, "listing charts"), one+"helmcharts")
	rpc.Unary(server, service+"ListApps", listRepositoryApps, one+"apps")
	rpc.Unary(server, service+"ListOCITags", lookingInto(link.Tags, "listing tags"), one+"oci-tags")
	rpc.Unary(server, service+"GetAppDetails", sourceDetails, "POST /api/v1/repositories/{source.repoURL}/appdetails *")
}

// sourceDetails shows what is in a repository's files, so it also takes an application that has the source, or the right to
// make one.
func sourceDetails(call *pipeline.Call, query *message.SourceDetailsQuery) (message.JSON[message.SourceDetails], error) {
	query.AppProject = cmp.Or(query.AppProject, argocd.DefaultProject)
	named := reference{Name: query.AppName, Project: query.AppProject}

	if namespace, name, qualified := strings.Cut(query.AppName, "/"); qualified {
		named.AppNamespace, named.Name = namespace, name
	}

	if !hasSource(call, named, &query.Source) {
		// An agent admits an application of another namespace only if the project lists that, which is not known of this one.
		if err := argocd.MayCreate(call.Reader(), applicationKey(reference{Name: named.Name}), query.AppProject); err != nil {
			return nil, err
		}
	}

	return lookInto(call, usedBy(call, query.AppProject, query.Source.RepoURL), link.SourceDetails, "the details of a source",
		func(argocd.Entry) message.SourceDetailsQuery { return *query })
}

func hasSource(call *pipeline.Call, named reference, source *message.Source) bool {
	record, err := findApplication(call, "get", named)
	if err != nil || !argocd.IsServed(call.Reader(), argocd.Namespace, record) {
		return false
	}

	stored, err := argocd.ApplicationOf(record)

	return err == nil && slices.ContainsFunc(argocd.SourcesOf(&stored.Spec), func(own message.Source) bool {
		return equality.Semantic.DeepEqual(&own, source)
	})
}

// usedBy names a project's own repository, or else the one that is for all.
func usedBy(call *pipeline.Call, project, url string) *message.RepositoryQuery {
	named := &message.RepositoryQuery{Repo: url, AppProject: project}
	if _, err := repositories(call).Repository(call.Reader(), named); err != nil {
		named.AppProject = ""
	}

	return named
}

func lookingInto[Reply any](
	topic link.Topic[argocd.Entry, Reply], wanted string,
) func(*pipeline.Call, *message.RepositoryQuery) (message.JSON[Reply], error) {
	return func(call *pipeline.Call, query *message.RepositoryQuery) (message.JSON[Reply], error) {
		return lookInto(call, query, topic, wanted, func(entry argocd.Entry) argocd.Entry { return entry })
	}
}

func listRepositoryApps(
	call *pipeline.Call, query *message.RepositoryAppsQuery,
) (message.JSON[message.RepositoryApps], error) {
	named := usedBy(call, query.AppProject, query.Repo)

	return lookInto(call, named, link.Apps, "finding applications", func(entry argocd.Entry) message.RepositoryAppsQuery {
		return message.RepositoryAppsQuery{Repo: entry.Address, AppProject: entry.Project, Revision: query.Revision}
	})
}

func lookInto[Request, Reply any](
	call *pipeline.Call, query *message.RepositoryQuery, topic link.Topic[Request, Reply], wanted string,
	request func(argocd.Entry) Request,
) (message.JSON[Reply], error) {
	if call.Travels() {
		return nil, errOnlyThePresent
	}

	entry, err := repositories(call).RepositoryToRead(call.Reader(), query)
	if err != nil {
		return nil, err
	}

	reply, err := askAgent(call.Request().Context(), call, installationOf(call), events.Key{}, topic, request(entry))
	if errors.Is(err, agents.ErrNoAgent) {
		return nil, argocd.FailedPrecondition("no agent is connected, and it takes one for " + wanted)
	}

	return reply, err
}
