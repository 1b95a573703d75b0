package argocd

import (
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type appProject = message.JSON[message.Project]

func serveProjects(server *rpc.Server) {
	const service, one = "project.ProjectService/", " /api/v1/projects/{name}"

	rpc.Unary(server, service+"Create", createProject, "POST /api/v1/projects *")
	rpc.Unary(server, service+"List", listProjects, "GET /api/v1/projects")
	rpc.Unary(server, service+"Get", getProject, "GET"+one)
	rpc.Unary(server, service+"Update", updateProject, "PUT /api/v1/projects/{project.metadata.name} *")
	rpc.Unary(server, service+"Delete", deleteProject, "DELETE"+one)
	rpc.Unary(server, service+"GetDetailedProject", aboutProject(detailProject), "GET"+one+"/detailed")
	rpc.Unary(server, service+"GetGlobalProjects", aboutProject(globalProjects), "GET"+one+"/globalprojects")
	rpc.Unary(server, service+"GetSyncWindowsState", aboutProject(openWindows), "GET"+one+"/syncwindows")
	rpc.Unary(server, service+"ListLinks", aboutProject(projectLinks), "GET"+one+"/links")
}

func createProject(call *pipeline.Call, request *message.ProjectCreateRequest) (appProject, error) {
	return submitProject(call, argocd.CreateProject, "", request.Project, request.Upsert)
}

func updateProject(call *pipeline.Call, request *message.ProjectUpdateRequest) (appProject, error) {
	name := gjson.GetBytes(request.Project.Bytes(), "metadata.name").Str

	return submitProject(call, argocd.UpdateProject, name, request.Project, false)
}

func deleteProject(call *pipeline.Call, query *message.ProjectQuery) (message.JSON[message.Empty], error) {
	if _, err := submitProject(call, argocd.DeleteProject, query.Name, nil, false); err != nil {
		return nil, err
	}

	return message.Encode(&message.Empty{})
}

func submitProject(
	call *pipeline.Call, action events.Action, name string, sent appProject, upsert bool,
) (appProject, error) {
	result, err := submitToInstallation(call, argocd.Projects, events.Command{
		Action:    action,
		Target:    projectKey(call, name),
		Options:   events.Options{Force: upsert, FieldManager: "argocd-server"},
		MediaType: document.JSON,
		Payload:   sent.Bytes(),
	})
	if err != nil {
		return nil, err
	}

	return shownProject(result.Records[0]), nil
}

// listProjects leaves out what the caller may not see, rather than refusing the list.
func listProjects(call *pipeline.Call, _ *message.ProjectQuery) (message.JSON[message.List[message.Project]], error) {
	state, err := projectState(call, "list", "")
	if err != nil {
		return nil, err
	}

	var (
		visible = argocd.Visible(call.Reader())
		within  = events.Scope{Resource: argocd.Projects, Namespace: installationOf(call)}
		items   []appProject
	)

	for record := range state.Scan(kinds.Query{Scope: within}) {
		if visible(record) {
			items = append(items, shownProject(record))
		}
	}

	if err := state.Err(); err != nil {
		return nil, err
	}

	return message.ListOf(metav1.ListMeta{ResourceVersion: call.Position().String()}, items)
}

func getProject(call *pipeline.Call, query *message.ProjectQuery) (appProject, error) {
	record, err := findProject(call, query.Name)
	if err != nil {
		record, err = projectElsewhere(call, query.Name, err)
	}

	if err != nil {
		return nil, err
	}

	return shownProject(record), nil
}

func findProject(call *pipeline.Call, name string) (*kinds.Record, error) {
	key := projectKey(call, name)
	if err := argocd.AuthorizeProject(call.Reader(), "get", key); err != nil {
		return nil, err
	}

	state, err := projectState(call, "get", name)
	if err != nil {
		return nil, err
	}

	if record := state.Get(key); record != nil || state.Err() != nil {
		return record, state.Err()
	}

	return nil, apierrors.NewNotFound(call.Store.Registry().Must(argocd.Projects).GroupResource(), name)
}

func projectState(call *pipeline.Call, verb, name string) (pipeline.State, error) {
	kind := call.Store.Registry().Must(argocd.Projects)
	read := kind.Access(verb, projectKey(call, name), "")

	return call.StateAt(call.Request().Context(), call.Position(), kind, read)
}

// aboutProject makes a method of a question about a project as it is now.
func aboutProject[Reply any](
	answer func(*pipeline.Call, *kinds.Record) (Reply, error),
) func(*pipeline.Call, *message.ProjectQuery) (message.JSON[Reply], error) {
	return ofThePresent(func(call *pipeline.Call, query *message.ProjectQuery) (reply Reply, err error) {
		record, err := findProject(call, query.Name)
		if err != nil {
			return reply, err
		}

		return answer(call, record)
	})
}

func detailProject(call *pipeline.Call, record *kinds.Record) (message.DetailedProject, error) {
	reader := call.Reader()
	project := argocd.WithGlobalRules(reader, kinds.Parsed[message.Project](record))
	globals, _ := globalProjects(call, record)

	encoded, err := message.Encode(project)
	if err != nil {
		return message.DetailedProject{}, err
	}

	scoped := repositories(call).RepositoriesOf(reader, record.Key.Name)

	return message.DetailedProject{
		Project:        shownProject(&kinds.Record{JSON: encoded.Bytes()}),
		GlobalProjects: globals.Items,
		Repositories:   repositoryStore{argocd.RepositorySecret}.connected(call, false, scoped...),
		Clusters:       connectedClusters(call, clusters(call).ClustersOf(reader, record.Key.Name)...),
	}, nil
}

// globalProjects shows them to whoever may see a project that they bind.
func globalProjects(call *pipeline.Call, record *kinds.Record) (globals message.GlobalProjects, _ error) {
	for _, global := range argocd.GlobalProjects(call.Reader(), kinds.Parsed[message.Project](record)) {
		globals.Items = append(globals.Items, shownProject(global))
	}

	return globals, nil
}

func openWindows(call *pipeline.Call, record *kinds.Record) (open message.ProjectSyncWindows, err error) {
	project := argocd.WithGlobalRules(call.Reader(), kinds.Parsed[message.Project](record))
	if open.Windows, err = argocd.ActiveWindows(project.Spec.SyncWindows, time.Now()); err != nil {
		return open, argocd.FailedPrecondition("invalid sync windows: " + err.Error())
	}

	return open, nil
}

// shownProject has no apiVersion and kind, and always a status.
func shownProject(record *kinds.Record) appProject {
	members := record.Untyped()
	if record.Get("status").Exists() {
		return appProject{[]byte("{"), members}
	}

	return appProject{[]byte("{"), members[:len(members)-1], []byte(`,"status":{}}`)}
}
