package link

import (
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// Topic names a sort of [Question], and says what its request and its reply are.
type Topic[Request, Reply any] string

// These are about a stored application, and their requests travel in an [About].
const (
	// Refresh is told whether it is hard. The reply is the version of the application that shows the result.
	Refresh Topic[bool, events.Position] = "refresh"
	// Resolve replies with a commit, a chart version or a digest for each.
	Resolve Topic[[]argocd.NamedRevision, []string] = "resolve"

	Manifests        Topic[message.ManifestQuery, message.Manifests]         = "manifests"
	RevisionMetadata Topic[message.RevisionQuery, message.RevisionMetadata]  = "revision-metadata"
	ChartDetails     Topic[message.RevisionQuery, message.ChartDetails]      = "chart-details"
	ManagedResources Topic[message.ResourcesQuery, message.ManagedResources] = "managed-resources"
	ServerSideDiff   Topic[message.DiffQuery, message.ServerSideDiff]        = "server-side-diff"

	Tree Topic[message.ResourcesQuery, message.ResourceTree] = "tree"
	// NextTree is told the SHA-256 of its last reply. It waits up to [Lull] for a tree that differs.
	NextTree Topic[[]byte, message.ResourceTree] = "next-tree"

	Resource       Topic[message.ResourceRequest, message.Resource]                   = "resource"
	PatchResource  Topic[message.ResourcePatchRequest, message.Resource]              = "patch-resource"
	DeleteResource Topic[message.ResourceDeleteRequest, message.Empty]                = "delete-resource"
	Actions        Topic[message.ResourceRequest, message.ResourceActions]            = "actions"
	RunAction      Topic[message.ResourceActionRequest, message.Empty]                = "run-action"
	Events         Topic[message.ApplicationEventsQuery, message.List[message.Event]] = "events"
	Logs           Topic[LogsRequest, LogsPage]                                       = "logs"
)

// These are about something that is yet to be stored. A test's request holds credentials.
const (
	Validate       Topic[Validation, message.Empty]         = "validate"
	TestRepository Topic[message.Repository, message.Empty] = "test-repository"
	TestCluster    Topic[message.Cluster, message.Empty]    = "test-cluster"
	// SourceDetails names a project, within which the agent stays.
	SourceDetails Topic[message.SourceDetailsQuery, message.SourceDetails] = "source-details"
)

// These are about what is registered. They only name it, so that stored credentials go nowhere but where they are
// registered to go.
const (
	Refs        Topic[argocd.Entry, message.Refs]                          = "refs"
	Tags        Topic[argocd.Entry, message.Refs]                          = "tags"
	Charts      Topic[argocd.Entry, message.Charts]                        = "charts"
	Apps        Topic[message.RepositoryAppsQuery, message.RepositoryApps] = "apps"
	Connections Topic[ConnectionsRequest, []message.ClusterInfo]           = "connections"
)

// Lull is the longest that an agent holds back an answer because it has nothing new to say.
const Lull = 10 * time.Second

// About is a request about the application for which the caller was authorized, and no later one of that name.
type About[Request any] struct {
	UID, Project string
	Request      Request
}

// Validation asks whether an application's cluster can be reached, and its sources rendered.
type Validation struct {
	Application message.JSON[message.Application]
	// Project is the application's if the same command makes it, as Harness's first create in a scope does.
	Project     message.JSON[message.Project] `json:",omitzero"`
	SkipSources bool
}

// ConnectionsRequest asks how some repositories, or some clusters, were doing when they were last tried. The reply has
// an item for each, of which a repository's has only the state.
type ConnectionsRequest struct {
	Of      argocd.SecretType
	Entries []argocd.Entry
	// Afresh tries each now, and waits for it.
	Afresh bool
}

// LogsRequest asks for the lines that come after those of an earlier page.
type LogsRequest struct {
	Query message.LogsQuery
	// After has the time of the last line that was read from each pod, by uid.
	After map[string]time.Time
}

// LogsPage is some lines, in the order of their times.
type LogsPage struct {
	Entries []message.LogEntry
	After   map[string]time.Time
	// More means that there are further lines already.
	More bool
}
