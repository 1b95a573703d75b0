package openapi

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kube-openapi/pkg/spec3"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/typed"
)

func TestPathsShowWhatAKindAllows(t *testing.T) {
	nodes := declare("", "Node", typed.New(typed.Rules[corev1.Node]{}))
	nodes.Namespaced, nodes.AlwaysEmpty, nodes.HasStatus, nodes.Scale = false, true, false, nil
	widgets := custom(t, "example.com", "Widget", awkwardSchema)
	widgets.Requests = map[string]*kinds.Kind{"token": declare("authentication.k8s.io", "TokenRequest",
		typed.New(typed.Rules[authenticationv1.TokenRequest]{}))}
	reviews := declare("", "TokenReview", typed.New(typed.Rules[authenticationv1.TokenReview]{}))
	reviews.Unstored, reviews.HasStatus, reviews.Scale = true, false, nil
	client := connect(t, nodes, widgets, reviews)

	got, ids := map[string][]string{}, map[string]bool{}
	for _, kind := range []*kinds.Kind{nodes, widgets} {
		for path, item := range v3Of(t, client, kind).Paths.Paths {
			got[path] = nil // a path with no operation must show

			for _, operation := range []*spec3.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
				if operation == nil {
					continue
				}

				var shows struct{ Kind string }
				must(t, operation.Extensions.GetObject(kindExtension, &shows))
				action, _ := operation.Extensions.GetString("x-kubernetes-action")
				got[path] = append(got[path], action+" "+shows.Kind)

				if ids[operation.OperationId] {
					t.Errorf("two operations are called %s", operation.OperationId)
				}
				ids[operation.OperationId] = true
			}
		}
	}

	const collection = "/apis/example.com/v1/namespaces/{namespace}/widgets"
	want := map[string][]string{
		"/api/v1/nodes":                {"list Node"},
		"/api/v1/nodes/{name}":         {"get Node"},
		"/apis/example.com/v1/widgets": {"list Widget"},
		collection:                     {"list Widget", "post Widget", "deletecollection Widget"},
		collection + "/{name}":         {"get Widget", "put Widget", "patch Widget", "delete Widget"},
		collection + "/{name}/status":  {"get Widget", "put Widget", "patch Widget"},
		collection + "/{name}/scale":   {"get Scale", "put Scale", "patch Scale"},
		collection + "/{name}/token":   {"post TokenRequest"},

		"/api/v1/namespaces/{namespace}/tokenreviews": {"post TokenReview"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPatchSaysWhatItAccepts(t *testing.T) {
	always := []string{"application/apply-patch+yaml", "application/json-patch+json", "application/merge-patch+json"}

	for kind, want := range map[*kinds.Kind][]string{
		deployments(): append(slices.Clone(always), "application/strategic-merge-patch+json"),
		custom(t, "example.com", "Widget", awkwardSchema): always,
	} {
		path := basePath(kind) + "/namespaces/{namespace}/" + kind.Plural + "/{name}"
		patch := v3Of(t, connect(t, kind), kind).Paths.Paths[path].Patch

		if diff := cmp.Diff(want, slices.Sorted(maps.Keys(patch.RequestBody.Content))); diff != "" {
			t.Errorf("patch types of %s (-want +got):\n%s", kind.Plural, diff)
		}

		names := make([]string, len(patch.Parameters))
		for i, parameter := range patch.Parameters {
			names[i] = parameter.Name
		}
		if diff := cmp.Diff([]string{"dryRun", "fieldManager", "fieldValidation", "force"}, names); diff != "" {
			t.Errorf("parameters of %s (-want +got):\n%s", kind.Plural, diff)
		}
	}
}

func TestOpenShiftKindsAsPublished(t *testing.T) {
	registry := catalog.New()
	served, reviews := slices.DeleteFunc(slices.Clone(registry.BuiltIn()), func(kind *kinds.Kind) bool { return kind.Hidden }),
		registry.Must("subjectaccessreviews.authorization.openshift.io")
	client := connect(t, served...)

	_, err := client.OpenAPISchema()
	must(t, err)

	document := v3Of(t, client, reviews)
	reply := document.Paths.Paths[basePath(reviews)+"/"+reviews.Plural].Post.Responses.StatusCodeResponses[201]

	if target := reply.Content["application/json"].Schema.Ref.String(); !strings.HasSuffix(target, ".SubjectAccessReviewResponse") {
		t.Errorf("a review is answered with %s", target)
	}

	for name, definition := range document.Components.Schemas {
		if strings.HasSuffix(name, "ReviewList") {
			t.Errorf("%s is defined, and no review can be listed", name)
		}

		if strings.Contains(name, "openshift") && !strings.HasSuffix(name, "List") && len(definition.Required) > 0 {
			t.Errorf("%s requires %v", name, definition.Required)
		}
	}
}
