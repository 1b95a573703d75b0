// Package argocd serves Argo CD's REST API for applications, over the same objects as the Kubernetes API.
package argocd

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Argo CD's objects state no apiVersion or kind.
var opening = []byte("{")

// Register adds the routes under /api/v1/applications.
func Register(router *echo.Echo, front *pipeline.Pipeline) {
	route := func(path string, byMethod map[string]func(*pipeline.Call) error) {
		router.Any(path, front.Handle(func(call *pipeline.Call) error {
			if handle := byMethod[call.Request().Method]; handle != nil {
				return handle(call)
			}

			return echo.ErrMethodNotAllowed
		}), renderErrors)
	}

	route("/api/v1/applications", map[string]func(*pipeline.Call) error{http.MethodPost: create, http.MethodGet: list})
	route("/api/v1/applications/:name", map[string]func(*pipeline.Call) error{http.MethodGet: get})
}

func create(call *pipeline.Call) error {
	overwrite, err := strconv.ParseBool(cmp.Or(call.QueryParam("upsert"), "false"))
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("upsert must be true or false, not %q", call.QueryParam("upsert")))
	}

	mediaType, body, err := call.Body()
	if err != nil {
		return err
	}

	if mediaType != document.JSON {
		return pipeline.Failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
			fmt.Sprintf("Invalid content type %q: send %s", mediaType, document.JSON))
	}

	// The namespace is in the body, which only the handler parses in full.
	namespace, err := document.StringAt(body, "metadata.namespace")
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}

	result, err := call.Submit(applications(call), events.Command{
		Action:    argocd.Upsert,
		Target:    events.Key{Resource: argocd.Applications, Namespace: cmp.Or(namespace, argocd.Namespace)},
		Options:   events.Options{Force: overwrite, FieldManager: "argocd-server", FieldValidation: metav1.FieldValidationIgnore},
		MediaType: mediaType,
		Payload:   body,
	})
	if err != nil {
		return err
	}

	return pipeline.Send(call, http.StatusOK, document.JSON, opening, result.Records[0].Untyped())
}

// get hides whether an application exists, as Argo CD does, unless the caller names its project.
func get(call *pipeline.Call) error {
	projects := projectsOf(call)
	if len(projects) > 1 {
		return apierrors.NewBadRequest("multiple projects specified - the get endpoint accepts either zero or one project")
	}

	key := events.Key{Resource: argocd.Applications, Namespace: namespaceOf(call), Name: call.Param("name")}

	read := applications(call).Access("get", key, "")
	if err := call.Authorize(read); err != nil {
		return err
	}

	state, err := call.StateAt(call.Request().Context(), call.Position(), applications(call), read)
	if err != nil {
		return err
	}

	switch record := state.Get(key); {
	case state.Err() != nil:
		return state.Err()
	case record != nil && isInProjects(record, projects):
		return pipeline.Send(call, http.StatusOK, document.JSON, opening, record.Untyped())
	case len(projects) == 0:
		return pipeline.Failure(http.StatusForbidden, metav1.StatusReasonForbidden, "permission denied")
	default:
		return pipeline.Failure(http.StatusNotFound, metav1.StatusReasonNotFound,
			fmt.Sprintf("%s %q not found", key.Resource, key.Name))
	}
}

func list(call *pipeline.Call) error {
	kind := applications(call)

	var byName string
	if name := call.QueryParam("name"); name != "" {
		byName = fields.OneTermEqualSelector("metadata.name", name).String()
	}

	selection, err := kind.Select(namespaceOf(call), call.QueryParam("selector"), byName)
	if err != nil {
		return err
	}

	read := kind.Access("list", events.Key{Namespace: selection.Namespace}, "")

	state, err := call.StateAt(call.Request().Context(), call.Position(), kind, read)
	if err != nil {
		return err
	}

	var (
		projects, repository = projectsOf(call), call.QueryParam("repo")

		mayList = call.Authorize(read) == nil

		items []*kinds.Record
		size  int
	)

	for record := range selection.In(state, events.Key{}) {
		// Argo CD leaves out what the caller may not see, rather than refusing the list.
		if isInProjects(record, projects) && (repository == "" || firstRepository(record) == repository) &&
			(mayList || call.Authorize(kind.Access("get", record.Key, "")) == nil) {
			items, size = append(items, record), size+len(record.JSON)
		}
	}

	if err := state.Err(); err != nil {
		return err
	}

	return pipeline.Stream(call, document.JSON, size, func(out *bufio.Writer) error {
		writeList(out, call.Position(), items)

		return nil
	})
}

func writeList(out *bufio.Writer, position events.Position, items []*kinds.Record) {
	out.WriteString(`{"metadata":{"resourceVersion":"` + position.String() + `"},"items":`)

	if len(items) == 0 {
		out.WriteString("null}")

		return
	}

	for i, record := range items {
		if i == 0 {
			out.WriteString("[{")
		} else {
			out.WriteString(",{")
		}

		out.Write(record.Untyped())
	}

	out.WriteString("]}")
}

func applications(call *pipeline.Call) *kinds.Kind {
	return call.Store.Registry().Must(argocd.Applications)
}

func namespaceOf(call *pipeline.Call) string {
	return cmp.Or(call.QueryParam("appNamespace"), argocd.Namespace)
}

// projectsOf returns the projects that a request is limited to. Clients send an empty name for none.
func projectsOf(call *pipeline.Call) []string {
	for _, parameter := range []string{"project", "projects"} {
		named := slices.DeleteFunc(call.QueryParams()[parameter], func(name string) bool { return name == "" })
		if len(named) > 0 {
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
