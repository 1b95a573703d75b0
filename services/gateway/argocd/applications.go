package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type (
	application = message.JSON[message.Application]
	// reference names an application, and perhaps the project that it must be in.
	reference = message.ApplicationReference
)

const (
	applicationService = "application.ApplicationService/"
	applicationsPath   = "/api/v1/applications"
	applicationPath    = applicationsPath + "/{name}"
)

func serveApplications(server *rpc.Server, record *log.Log, stopping <-chan struct{}) {
	const service, path = applicationService, applicationPath

	rpc.Unary(server, service+"Get", getApplication, "GET "+path)
	rpc.Unary(server, service+"List", listApplications, "GET "+applicationsPath)
	rpc.Stream(server, service+"Watch", watchApplications(stopping), "GET /api/v1/stream/applications")

	rpc.Unary(server, service+"Create", createApplication, "POST "+applicationsPath+" application")
	rpc.Unary(server, service+"Update", updateApplication, "PUT "+applicationsPath+"/{application.metadata.name} application")
	rpc.Unary(server, service+"UpdateSpec", updateApplicationSpec, "PUT "+path+"/spec spec")
	rpc.Unary(server, service+"Patch", patchApplication, "PATCH "+path+" *")
	rpc.Unary(server, service+"Delete", deleteApplication, "DELETE "+path)

	rpc.Unary(server, service+"Sync", syncApplication, "POST "+path+"/sync *")
	rpc.Unary(server, service+"Rollback", rollBackApplication(record.ForThePast()), "POST "+path+"/rollback *")
	rpc.Unary(server, "decklog.HistoryService/ListSyncs", listHistory(record.ForThePast()), "GET "+path+"/history")
	rpc.Unary(server, service+"TerminateOperation", terminateOperation, "DELETE "+path+"/operation")

	rpc.Unary(server, service+"GetApplicationSyncWindows", applicationWindows, "GET "+path+"/syncwindows")
	rpc.Unary(server, service+"ListLinks", applicationLinks, "GET "+path+"/links")

	serveEvents(server, record.ForThePast())
	serveAgentCalls(server, stopping)
}

func applications(call *pipeline.Call) *kinds.Kind {
	return call.Store.Registry().Must(argocd.Applications)
}

func applicationKey(named reference) events.Key {
	return events.Key{Resource: argocd.Applications, Namespace: cmp.Or(named.AppNamespace, argocd.Namespace), Name: named.Name}
}

// findApplication returns an application to which the caller may apply a verb. Today's policy decides, even under /at/.
func findApplication(call *pipeline.Call, verb string, named reference) (*kinds.Record, error) {
	kind, key := applications(call), applicationKey(named)
	if !events.IsText(key.Namespace + key.Name) {
		return nil, argocd.ErrDenied
	}

	state, err := call.StateAt(call.Request().Context(), call.Position(), kind, kind.Access("get", key, ""))
	if err != nil {
		return nil, err
	}

	found := state.Get(key)

	return found, cmp.Or(state.Err(), argocd.Reach(call.Reader(), verb, key, named.Project, found))
}

func getApplication(call *pipeline.Call, query *message.ApplicationQuery) (application, error) {
	projects := projectsOf(query)
	if len(projects) > 1 {
		return nil, apierrors.NewBadRequest("multiple projects specified - the get endpoint accepts either zero or one project")
	}

	named := reference{Name: query.Name, AppNamespace: query.AppNamespace, Project: cmp.Or(projects...)}
	if query.Refresh == "" {
		return showTo(call)(findApplication(call, "get", named))
	}

	inquiry, err := inquire(call, toRead, named)
	if err != nil {
		return nil, err
	}

	return showTo(call)(inquiry.Refresh(query.Refresh))
}

// projectsOf returns the projects that a request is limited to. Clients send an empty name for none.
func projectsOf(query *message.ApplicationQuery) []string {
	for _, named := range [][]string{query.Project, query.Projects} {
		if named = slices.DeleteFunc(slices.Clone(named), func(name string) bool { return name == "" }); len(named) > 0 {
			return named
		}
	}

	return nil
}

// referenceIn returns what an application that a client has sent calls itself.
func referenceIn(sent []byte) reference {
	metadata := gjson.GetBytes(sent, "metadata")

	return reference{Name: metadata.Get("name").Str, AppNamespace: metadata.Get("namespace").Str}
}

// versionIn parses a resourceVersion. None is zero.
func versionIn(text string) (events.Position, error) {
	number, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 63)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("invalid resource version %.30q: expected a whole number", text))
	}

	return events.Position(number), nil
}

// readableSince returns a position from which a reader who may get an application has been able to without a break.
func readableSince(reader kinds.Reader, found *kinds.Record) events.Position {
	read := kinds.Access{
		Verb: "get", Group: argocd.Group, Resource: "applications", Namespace: found.Key.Namespace, Name: found.Key.Name,
	}

	since := rbac.Since(reader, read)

	if floor, err := rbac.HistoryFloor(reader, read); err == nil {
		return min(since, floor)
	}

	// Otherwise it is a role of the project that lets the reader in.
	project := reader.Get(argocd.ProjectKey(argocd.ControlNamespace(reader, found.Key.Namespace), argocd.ProjectNameOf(found)))
	if project != nil && !rbac.Allows(reader, read) {
		return max(reader.Subject().Since, project.Position)
	}

	return since
}
