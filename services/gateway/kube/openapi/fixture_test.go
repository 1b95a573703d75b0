package openapi

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi3"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/spec3"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/structural"
	"github.com/decklog/decklog/kinds/typed"
)

// awkwardSchema holds all that version 2 cannot say.
const awkwardSchema = `
type: object
properties:
  spec:
    type: object
    required: [name, note, size]
    properties:
      name: {type: string, description: "What <it> is called: Größe 🚀"}
      note: {type: string, nullable: true}
      size: {type: integer, default: 3, maximum: 9007199254740992}
      port: {x-kubernetes-int-or-string: true}
      mode: {type: string, anyOf: [{enum: [a]}, {enum: [b]}], not: {enum: [c]}}
      gaps: {type: array, items: {type: string, nullable: true}}
      unset: {type: object, additionalProperties: {type: string, nullable: true}}
      maybe: {type: array, nullable: true, items: {type: string}}
      open:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties: {known: {type: string}}
      inner:
        type: object
        x-kubernetes-embedded-resource: true
        properties: {data: {type: string}}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(text), &value))

	return value
}

func declare(group, kind string, shape kinds.Schema) *kinds.Kind {
	return kinds.NewRegistry(&kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind},
		Plural:           strings.ToLower(kind) + "s", Namespaced: true, HasStatus: true, Scale: &kinds.Scale{}, Schema: shape,
	}).BuiltIn()[0]
}

func deployments() *kinds.Kind {
	return declare("apps", "Deployment", typed.New(typed.Rules[appsv1.Deployment]{}))
}

func custom(t *testing.T, group, kind, openAPISchema string) *kinds.Kind {
	t.Helper()

	return declare(group, kind, structural.New(parse[*apiextensionsv1.JSONSchemaProps](t, openAPISchema)))
}

// connect returns client-go's client of a server that publishes the given kinds.
func connect(t *testing.T, served ...*kinds.Kind) *discovery.DiscoveryClient {
	t.Helper()
	publisher := New("v1.2.3")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := publisher.Serve(w, r, served); err != nil {
			t.Errorf("%s: %v", r.URL, err)
		}
	}))
	t.Cleanup(server.Close)

	return discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL})
}

func v3Of(t *testing.T, client *discovery.DiscoveryClient, kind *kinds.Kind) *spec3.OpenAPI {
	t.Helper()
	document, err := openapi3.NewRoot(client.OpenAPIV3()).GVSpec(kind.GroupVersion())
	must(t, err)

	return document
}
