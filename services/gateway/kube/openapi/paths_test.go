package openapi

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kube-openapi/pkg/spec3"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

func TestPathsShowWhatAKindAllows(t *testing.T) {
	nodes := declare("", "Node", typed.New(typed.Rules[corev1.Node]{}))
	nodes.Namespaced, nodes.AlwaysEmpty, nodes.HasStatus, nodes.Scale = false, true, false, nil
	widgets := custom(t, "example.com", "Widget", awkwardSchema)
	client := connect(t, nodes, widgets)

	got, ids := map[string][]string{}, map[string]bool{}
	for _, kind := range []*kinds.Kind{nodes, widgets} {
		for path, item := range v3Of(t, client, kind).Paths.Paths {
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
