package argocd

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type application = message.JSON[message.Application]

func serveApplications(server *rpc.Server) {
	const service = "application.ApplicationService/"

	rpc.Unary(server, service+"Create", create, "POST /api/v1/applications application")
	rpc.Unary(server, service+"List", list, "GET /api/v1/applications")
	rpc.Unary(server, service+"Get", get, "GET /api/v1/applications/{name}")
}

func create(call *pipeline.Call, request *message.ApplicationCreateRequest) (application, error) {
	body := request.Application.Bytes()
	namespace := gjson.GetBytes(body, "metadata.namespace").Str

	result, err := call.Submit(applications(call), events.Command{
		Action:    argocd.Upsert,
		Target:    events.Key{Resource: argocd.Applications, Namespace: cmp.Or(namespace, argocd.Namespace)},
		Options:   events.Options{Force: request.Upsert, FieldManager: "argocd-server"},
		MediaType: document.JSON,
		Payload:   body,
	})
	if err != nil {
		return nil, err
	}

	return shown[message.Application](result.Records[0]), nil
}

// get hides whether an application exists, as Argo CD does, unless the caller names its project.
func get(call *pipeline.Call, query *message.ApplicationQuery) (application, error) {
	projects := projectsOf(query)
	if len(projects) > 1 {
		return nil, apierrors.NewBadRequest("multiple projects specified - the get endpoint accepts either zero or one project")
	}

	key := applications(call).Key(cmp.Or(query.AppNamespace, argocd.Namespace), query.Name)

	read := applications(call).Access("get", key, "")
	if err := call.Authorize(read); err != nil {
		return nil, err
	}

	state, err := call.StateAt(call.Request().Context(), call.Position(), applications(call), read)
	if err != nil {
		return nil, err
	}

	switch record := state.Get(key); {
	case state.Err() != nil:
		return nil, state.Err()
	case record != nil && isInProjects(record, projects):
		return shown[message.Application](record), nil
	case len(projects) == 0:
		return nil, pipeline.Failure(http.StatusForbidden, metav1.StatusReasonForbidden, "permission denied")
	default:
		return nil, pipeline.Failure(http.StatusNotFound, metav1.StatusReasonNotFound,
			fmt.Sprintf("%s %q not found", key.Resource, key.Name))
	}
}

func list(call *pipeline.Call, query *message.ApplicationQuery) (message.JSON[message.List[message.Application]], error) {
	kind := applications(call)

	var byName string
	if query.Name != "" {
		byName = fields.OneTermEqualSelector("metadata.name", query.Name).String()
	}

	selection, err := kind.Select(cmp.Or(query.AppNamespace, argocd.Namespace), query.Selector, byName)
	if err != nil {
		return nil, err
	}

	read := kind.Access("list", events.Key{Namespace: selection.Namespace}, "")

	state, err := call.StateAt(call.Request().Context(), call.Position(), kind, read)
	if err != nil {
		return nil, err
	}

	var (
		projects, mayList = projectsOf(query), call.Authorize(read) == nil

		items []application
	)

	for record := range selection.In(state, events.Key{}) {
		// Argo CD leaves out what the caller may not see, rather than refusing the list.
		if isInProjects(record, projects) && (query.Repo == "" || firstRepository(record) == query.Repo) &&
			(mayList || call.Authorize(kind.Access("get", record.Key, "")) == nil) {
			items = append(items, shown[message.Application](record))
		}
	}

	if err := state.Err(); err != nil {
		return nil, err
	}

	return message.ListOf(metav1.ListMeta{ResourceVersion: call.Position().String()}, items)
}

func applications(call *pipeline.Call) *kinds.Kind {
	return call.Store.Registry().Must(argocd.Applications)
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

func isInProjects(record *kinds.Record, projects []string) bool {
	return len(projects) == 0 || slices.Contains(projects, cmp.Or(record.Get("spec.project").Str, argocd.DefaultProject))
}

func firstRepository(record *kinds.Record) string {
	return cmp.Or(record.Get("spec.sources.0.repoURL").Str, record.Get("spec.sourceHydrator.drySource.repoURL").Str,
		record.Get("spec.source.repoURL").Str)
}
