package openapi

import (
	"net/http"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/kube/discovery"
)

// basePath is where a kind's group-version is served.
func basePath(kind *kinds.Kind) string {
	if kind.Group == "" {
		return "/api/" + kind.Version
	}

	return "/apis/" + kind.APIVersion()
}

// endpoint is a path at which a kind, or one of its subresources, is served.
type endpoint struct {
	// posted is the kind that a create takes.
	kind, posted *kinds.Kind
	schemas      *definitions
	// verbs are those allowed; shows and object are the kind and the schema of what they read and write.
	verbs  []string
	shows  metav1.GroupVersionKind
	object *spec.Schema
	// noun sets the ids of the endpoint's operations apart from the others of its group-version.
	noun string
}

// addPaths describes all that can be done with a kind, and defines the schemas that this takes.
func addPaths(paths map[string]spec.PathItem, kind *kinds.Kind, schemas *definitions) {
	name := schemas.addKind(kind)
	main := endpoint{
		kind: kind, posted: kind, schemas: schemas,
		verbs: kind.Verbs(), shows: metav1.GroupVersionKind(kind.GroupVersionKind), object: refTo(name), noun: kind.Kind,
	}
	collection := basePath(kind) + "/" + kind.Plural

	var (
		scope []spec.Parameter
		list  *spec.Schema
	)

	if kind.Offers("list", "") {
		list = schemas.addList(kind, name)
	}

	if kind.Namespaced {
		everywhere := main
		everywhere.noun = kind.Kind + "ForAllNamespaces"
		paths[collection] = spec.PathItem{PathItemProps: spec.PathItemProps{Get: everywhere.listOperation(list)}}

		main.noun = "Namespaced" + kind.Kind
		collection = basePath(kind) + "/namespaces/{namespace}/" + kind.Plural
		scope = []spec.Parameter{namespaceParameter}
	}

	paths[collection] = main.collectionPath(scope, list)
	scope = slices.Concat(scope, []spec.Parameter{nameParameter})
	paths[collection+"/{name}"] = main.objectPath(scope)

	for _, subresource := range discovery.Subresources(kind) {
		below := main
		below.verbs, below.shows = subresource.Verbs, *subresource.ResponseKind
		below.noun += camel(subresource.Subresource)

		if declared := kind.AllEndpoints()[subresource.Subresource]; declared != nil {
			below.addDeclared(paths, collection+"/{name}/"+subresource.Subresource, scope, declared)

			continue
		}

		if request := kind.Requests[subresource.Subresource]; request != nil {
			below.posted, below.object = request, refTo(schemas.addKind(request))
		} else if subresource.Subresource == kinds.ScaleSubresource {
			below.object = schemas.addGenerated(autoscalingv1.Scale{}.OpenAPIModelName())
		}

		item := below.objectPath(scope)
		item.Post = below.createOperation()
		paths[collection+"/{name}/"+subresource.Subresource] = item
	}
}

func (e endpoint) listOperation(list *spec.Schema) *spec.Operation {
	return e.operation(operation{
		verb: "list", action: "list", name: "list", query: listParameters, replies: map[int]*spec.Schema{http.StatusOK: list},
	})
}

func (e endpoint) createOperation() *spec.Operation {
	return e.operation(operation{
		verb: "create", action: "post", name: "create", query: writeParameters, body: e.object,
		replies: map[int]*spec.Schema{http.StatusCreated: e.schemas.addReply(e.posted, e.object)},
	})
}

func (e endpoint) collectionPath(scope []spec.Parameter, list *spec.Schema) spec.PathItem {
	return spec.PathItem{PathItemProps: spec.PathItemProps{
		Parameters: scope,
		Get:        e.listOperation(list),
		Post:       e.createOperation(),
		Delete: e.operation(operation{
			verb: "deletecollection", action: "deletecollection", name: "deleteCollection",
			query:   slices.Concat(selectorParameters, deleteParameters),
			body:    e.schemas.addGenerated(metav1.DeleteOptions{}.OpenAPIModelName()),
			replies: map[int]*spec.Schema{http.StatusOK: list},
		}),
	}}
}

func (e endpoint) objectPath(scope []spec.Parameter) spec.PathItem {
	written := map[int]*spec.Schema{http.StatusOK: e.object, http.StatusCreated: e.object}

	deleted := e.object
	if !e.kind.DeleteReturnsObject {
		deleted = e.schemas.addGenerated(metav1.Status{}.OpenAPIModelName())
	}

	return spec.PathItem{PathItemProps: spec.PathItemProps{
		Parameters: scope,
		Get: e.operation(operation{
			verb: "get", action: "get", name: "read", replies: map[int]*spec.Schema{http.StatusOK: e.object},
		}),
		Put: e.operation(operation{
			verb: "update", action: "put", name: "replace", query: writeParameters, body: e.object, replies: written,
		}),
		Patch: e.operation(operation{
			verb: "patch", action: "patch", name: "patch", query: patchParameters,
			body: e.schemas.addGenerated(metav1.Patch{}.OpenAPIModelName()), replies: written,
		}),
		Delete: e.operation(operation{
			verb: "delete", action: "delete", name: "delete", query: deleteParameters,
			body:    e.schemas.addGenerated(metav1.DeleteOptions{}.OpenAPIModelName()),
			replies: map[int]*spec.Schema{http.StatusOK: deleted},
		}),
	}}
}

// operation is one method at one path.
type operation struct {
	// Kubernetes has three words for each: one in discovery, one in x-kubernetes-action and one in operation ids.
	verb, action, name string

	query   []spec.Parameter
	body    *spec.Schema
	replies map[int]*spec.Schema
}

// operation returns nil for what the endpoint does not allow.
func (e endpoint) operation(op operation) *spec.Operation {
	if !slices.Contains(e.verbs, op.verb) {
		return nil
	}

	group := "Core"
	if e.kind.Group != "" {
		group = camel(strings.TrimSuffix(e.kind.Group, ".k8s.io"))
	}

	result := &spec.Operation{OperationProps: spec.OperationProps{
		ID:         op.name + group + camel(e.kind.Version) + e.noun,
		Deprecated: e.kind.Deprecation != "",
		Produces:   []string{runtime.ContentTypeJSON},
		Parameters: op.query,
		Responses:  &spec.Responses{ResponsesProps: spec.ResponsesProps{StatusCodeResponses: map[int]spec.Response{}}},
	}}
	result.AddExtension("x-kubernetes-action", op.action)
	result.AddExtension(kindExtension, e.shows)

	if op.body != nil {
		result.Consumes = bodyTypes(e.kind, op.verb)
		result.Parameters = append(slices.Clip(op.query), spec.Parameter{ParamProps: spec.ParamProps{
			Name: "body", In: "body", Schema: op.body, Required: !strings.HasPrefix(op.verb, "delete"),
		}})
	}

	for code, reply := range op.replies {
		result.Responses.StatusCodeResponses[code] = spec.Response{
			ResponseProps: spec.ResponseProps{Description: http.StatusText(code), Schema: reply},
		}
	}

	return result
}

// bodyTypes lists the media types that a verb accepts. Protobuf and strategic merge need a Go type.
func bodyTypes(kind *kinds.Kind, verb string) []string {
	accepted, withGoType := []string{runtime.ContentTypeJSON, runtime.ContentTypeYAML}, runtime.ContentTypeProtobuf
	if verb == "patch" {
		accepted = []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType)}
		withGoType = string(types.StrategicMergePatchType)
	}

	if kind.Schema.New() != nil {
		accepted = append(accepted, withGoType)
	}

	return accepted
}

// camel turns "argoproj.io" into "ArgoprojIo".
func camel(name string) string {
	var result strings.Builder
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' || r == '-' }) {
		result.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}

	return result.String()
}
