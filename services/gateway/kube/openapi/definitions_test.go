package openapi

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/kube-openapi/pkg/util/proto/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
)

// models reads version 2 as kubectl does, which fails as a whole if any part is not to its liking.
func models(t *testing.T, served ...*kinds.Kind) proto.Models {
	t.Helper()
	message, err := connect(t, served...).OpenAPISchema()
	must(t, err)
	result, err := proto.NewOpenAPIData(message)
	must(t, err)

	return result
}

func problems(t *testing.T, known proto.Models, name, object string) []error {
	t.Helper()
	model := known.LookupModel(name)
	if model == nil {
		t.Fatalf("%s is not among %v", name, known.ListModels())
	}

	return validation.ValidateModel(parse[document.Tree](t, object), model, name)
}

func TestEveryBuiltInKindIsPublishedWhole(t *testing.T) {
	builtIn := slices.DeleteFunc(slices.Clone(catalog.New().BuiltIn()), func(kind *kinds.Kind) bool { return kind.Hidden })
	client, inV2 := connect(t, builtIn...), models(t, builtIn...)
	references := regexp.MustCompile(`"\$ref":"(?:#/components/schemas/)?([^"]*)"`)

	for _, kind := range builtIn {
		published := v3Of(t, client, kind)
		text, err := json.Marshal(published)
		must(t, err)

		for _, match := range references.FindAllSubmatch(text, -1) {
			if published.Components.Schemas[string(match[1])] == nil {
				t.Fatalf("%s refers to %s, which it does not define", kind.APIVersion(), match[1])
			}
		}

		var names []string
		for name, definition := range published.Components.Schemas {
			var marks []struct{ Group, Version, Kind string }
			must(t, definition.Extensions.GetObject(kindExtension, &marks))

			if slices.Contains(marks, struct{ Group, Version, Kind string }(kind.GroupVersionKind)) {
				names = append(names, name)
			}
		}
		if len(names) != 1 || len(published.Components.Schemas[names[0]].Properties) < 4 || inV2.LookupModel(names[0]) == nil {
			t.Errorf("%s has no single definition with fields in both versions: got %v", kind.Kind, names)
		}
	}
}

func TestVersion3KeepsADeclaredSchemaAsItIs(t *testing.T) {
	kind := custom(t, "example.com", "Widget", awkwardSchema)
	got := v3Of(t, connect(t, kind), kind).Components.Schemas["com.example.v1.Widget"].Properties["spec"]
	want := parse[spec.Schema](t, awkwardSchema).Properties["spec"]

	// These two gain what their extensions imply.
	for _, completed := range []string{"port", "inner"} {
		delete(got.Properties, completed)
		delete(want.Properties, completed)
	}

	tree := func(schema spec.Schema) document.Tree {
		text, err := json.Marshal(schema)
		must(t, err)

		return parse[document.Tree](t, string(text))
	}
	if diff := cmp.Diff(tree(want), tree(got)); diff != "" {
		t.Errorf("(-declared +published):\n%s", diff)
	}
}

func TestClientSideValidation(t *testing.T) {
	const widget, free, deployment = "com.example.v1.Widget", "com.example.v1.Free", "io.k8s.api.apps.v1.Deployment"
	known := models(t, deployments(), custom(t, "example.com", "Widget", awkwardSchema),
		custom(t, "example.com", "Free", "{type: object, x-kubernetes-preserve-unknown-fields: true}"))

	for _, test := range []struct {
		model, object string
		valid         bool
	}{
		{widget, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {name: a}}`, true},
		{widget, `spec: {name: a, note: null, port: 80, mode: a, gaps: [null], unset: {a: null}, maybe: null}`, true},
		{widget, `spec: {name: a, port: http, open: {other: null}, inner: {kind: A, metadata: {name: a}}}`, true},
		{widget, `spec: {}`, false},
		{widget, `spec: {name: a, typo: 1}`, false},
		{widget, `spec: {name: a, size: many}`, false},
		{widget, `metadata: {typo: 1}`, false},
		{free, `{kind: Free, anything: [1], status: null}`, true},
		{deployment, `spec: {selector: {}, template: {}, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 5%}}}`, true},
		{deployment, `spec: {selector: {}, template: {spec: {containers: [{resources: {limits: {cpu: 0.5, memory: 1Gi}}}]}}}`, true},
		{deployment, `spec: {selector: {}, template: {spec: {containers: [], volumes: [{name: a, emptyDir: {}}]}}}`, true},
		{deployment, `spec: {selector: {}, template: {spec: {containers: [{typo: 1}]}}}`, false},
		{deployment, `spec: {template: {}}`, false},
	} {
		if got := problems(t, known, test.model, test.object); (len(got) == 0) != test.valid {
			t.Errorf("%s %s: got problems %v, want valid to be %t", test.model, test.object, got, test.valid)
		}
	}
}

func TestOneBadKindHarmsNoOther(t *testing.T) {
	sound := custom(t, "example.com", "Widget", awkwardSchema)
	served := []*kinds.Kind{
		deployments(),
		custom(t, "example.com", "Broken", `{type: object, properties: {a: {$ref: elsewhere}}}`),
		custom(t, "example.com", "Unprintable", `{type: object, description: "\x7f"}`),
		custom(t, "apps.api.k8s.io", "Deployment", `{type: object}`),
		custom(t, "meta.apis.pkg.apimachinery.k8s.io", "ObjectMeta", `{type: object}`),
		sound,
	}

	known := models(t, served...)
	for model, object := range map[string]string{
		"com.example.v1.Broken":         `{a: 1}`,
		"com.example.v1.Unprintable":    `{kind: Unprintable}`,
		"io.k8s.api.apps.v1.Deployment": `{metadata: {name: a}, spec: {replicas: 1, selector: {}, template: {}}}`,
	} {
		if got := problems(t, known, model, object); len(got) != 0 {
			t.Errorf("%s: %v", model, got)
		}
	}

	if len(problems(t, known, "com.example.v1.Widget", `typo: 1`)) == 0 {
		t.Error("the sound kind lost its schema in version 2")
	}
	if v3Of(t, connect(t, served...), sound).Components.Schemas["com.example.v1.Widget"].Properties["spec"].Type == nil {
		t.Error("the sound kind lost its schema in version 3")
	}
}
