package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/enginetest"
)

const (
	applications = "applications.argoproj.io"
	configMaps   = "configmaps"
	namespaces   = "namespaces"
	definitions  = "customresourcedefinitions.apiextensions.k8s.io"
	crates       = "crates.cargo.example"
)

const crateDefinition = `
metadata: {name: crates.cargo.example}
spec:
  group: cargo.example
  scope: Namespaced
  names: {kind: Crate, plural: crates}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.count}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              count: {type: integer}
              hold: {type: string, default: aft}
              marks: {type: object, additionalProperties: {type: string}}
              seal: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
              manifest: {type: object, x-kubernetes-preserve-unknown-fields: true}
              lots:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, weight: {type: integer}}
          status:
            type: object
            properties: {count: {type: integer}, phase: {type: string}}
`

func newWorld(tb testing.TB) *enginetest.World {
	tb.Helper()

	world := enginetest.New(tb, catalog.New())
	world.Must(world.Create(definitions, "", crateDefinition))

	return world
}

func application(name string) events.Key {
	return events.Key{Resource: applications, Namespace: "argocd", Name: name}
}

func configMap(name string) events.Key {
	return events.Key{Resource: configMaps, Namespace: "default", Name: name}
}

func crate(name string) events.Key {
	return events.Key{Resource: crates, Namespace: "default", Name: name}
}

// at returns the JSON at a dotted path of an object, and "null" for none.
func at(t *testing.T, object *unstructured.Unstructured, path string) string {
	t.Helper()

	value, _, err := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	if err != nil {
		t.Fatal(err)
	}

	encoded, err := document.Encode(value)
	if err != nil {
		t.Fatal(err)
	}

	return string(encoded)
}

func expect(t *testing.T, object *unstructured.Unstructured, path, want string) {
	t.Helper()

	if got := at(t, object, path); got != want {
		t.Errorf("%s = %s, want %s", path, got, want)
	}
}

// expectRefusal checks the code, and that the message names the cause.
func expectRefusal(t *testing.T, result enginetest.Result, code int32, cause string) {
	t.Helper()

	if result.Refusal == nil {
		t.Fatalf("accepted, want %d with %q", code, cause)
	}

	if result.Refusal.Code != code || !strings.Contains(result.Refusal.Message, cause) {
		t.Errorf("refused with %d %.300q, want %d with %q", result.Refusal.Code, result.Refusal.Message, code, cause)
	}
}

func ownedBy(owner *unstructured.Unstructured, blocks bool) string {
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, name: %s, uid: %s, blockOwnerDeletion: %t}`,
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(), blocks)
}
