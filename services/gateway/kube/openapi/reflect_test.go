package openapi

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/openapi/openapitest"
	"k8s.io/client-go/openapi3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/decklog/decklog/kinds/document"
)

const deploymentName = "io.k8s.api.apps.v1.Deployment"

// shape is the part of a schema that decides what clients send.
type shape struct {
	Type, Format, Ref string
	Inner             []shape
}

func shapeOf(node *spec.Schema) shape {
	if len(node.AllOf) == 1 { // a reference, wrapped so that it may have siblings
		return shapeOf(&node.AllOf[0])
	}

	result := shape{Format: node.Format, Ref: node.Ref.String()}
	if node.Type != nil {
		result.Type = node.Type[0]
	}
	for _, inner := range node.OneOf {
		result.Inner = append(result.Inner, shapeOf(&inner))
	}
	if element := elementOf(node); element != nil {
		result.Inner = append(result.Inner, shapeOf(element))
	}

	return result
}

// client-go carries documents recorded from an older kube-apiserver, so only the fields of both are compared.
func TestReflectionAgreesWithKubernetes(t *testing.T) {
	recorded, err := openapi3.NewRoot(openapitest.NewEmbeddedFileClient()).GVSpec(appsv1.SchemeGroupVersion)
	must(t, err)

	compared := 0

	for name, got := range v3Of(t, connect(t, deployments()), deployments()).Components.Schemas {
		want := recorded.Components.Schemas[name]
		if want == nil {
			continue
		}
		if diff := cmp.Diff(shapeOf(want), shapeOf(got)); diff != "" {
			t.Errorf("%s (-recorded +derived):\n%s", name, diff)
		}

		for field, wantField := range want.Properties {
			gotField, found := got.Properties[field]
			if !found || name+"."+field == "io.k8s.api.core.v1.PersistentVolumeClaimSpec.resources" { // retyped since
				continue
			}
			compared++

			if diff := cmp.Diff(shapeOf(&wantField), shapeOf(&gotField)); diff != "" {
				t.Errorf("%s.%s (-recorded +derived):\n%s", name, field, diff)
			}
			if slices.Contains(got.Required, field) && !slices.Contains(want.Required, field) &&
				name+"."+field != "io.k8s.api.core.v1.HostAlias.ip" { // required since
				t.Errorf("%s.%s is not required", name, field)
			}
		}
	}

	if compared < 400 {
		t.Errorf("only %d fields are in both documents", compared)
	}
}

func TestStrategicPatchesEqualThoseFromTheGoType(t *testing.T) {
	const (
		before = `{"spec":{"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxSurge":1}},"template":{"spec":{
			"containers":[{"name":"a","image":"1","ports":[{"containerPort":1}]},{"name":"b","image":"1"}],
			"volumes":[{"name":"v","emptyDir":{}}]}}},"metadata":{"finalizers":["a/a"],"labels":{"a":"1"}}}`
		after = `{"spec":{"strategy":{"type":"Recreate"},"template":{"spec":{
			"containers":[{"name":"a","image":"2","ports":[{"containerPort":2}]},{"name":"b","image":"1"}],
			"volumes":[{"name":"v","secret":{"secretName":"s"}}]}}},"metadata":{"finalizers":["b/b"],"labels":{"a":"2"}}}`
	)

	want, err := strategicpatch.CreateTwoWayMergePatch([]byte(before), []byte(after), appsv1.Deployment{})
	must(t, err)

	schemas := v3Of(t, connect(t, deployments()), deployments()).Components.Schemas
	for version, rules := range map[string]strategicpatch.LookupPatchMeta{
		"v2": strategicpatch.NewPatchMetaFromOpenAPI(models(t, deployments()).LookupModel(deploymentName)),
		"v3": strategicpatch.PatchMetaFromOpenAPIV3{Schema: schemas[deploymentName], SchemaList: schemas},
	} {
		got, err := strategicpatch.CreateTwoWayMergePatchUsingLookupPatchMeta([]byte(before), []byte(after), rules)
		must(t, err)

		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", version, diff)
		}
	}
}

func TestClientsSeeTheSameFieldsAsServerSideApply(t *testing.T) {
	object := parse[document.Tree](t, `
apiVersion: apps/v1
kind: Deployment
metadata: {finalizers: [a/a], ownerReferences: [{uid: u, name: n1}]}
spec:
  selector: {matchLabels: {a: b}}
  template:
    spec:
      nodeSelector: {a: b}
      containers: [{name: a, args: [x], ports: [{containerPort: 80}], env: [{name: e, valueFrom: {secretKeyRef: {key: k}}}]}]
`)

	merging, err := deployments().Schema.MergeType()
	must(t, err)
	onServer, err := merging.FromUnstructured(object)
	must(t, err)
	want, err := onServer.ToFieldSet()
	must(t, err)

	converter, err := openapi.NewTypeConverter(connect(t, deployments()).OpenAPIV3(), false)
	must(t, err)
	onClient, err := converter.ObjectToTyped(&unstructured.Unstructured{Object: object})
	must(t, err)
	got, err := onClient.ToFieldSet()
	must(t, err)

	if diff := cmp.Diff(want.String(), got.String()); diff != "" {
		t.Errorf("(-server +client):\n%s", diff)
	}
}

// tree neither names nor documents itself, and inherits the methods that do from what it embeds.
type tree struct {
	Name int32 `json:"name"`

	corev1.LocalObjectReference `json:",inline"` //nolint:embeddedstructfieldcheck // the order must not matter

	Children []*tree `json:"children"`
	Bytes    []byte  `json:"bytes"`
	Opaque   opaque  `json:"opaque"`
	Skipped  string  `json:"-"`
}

type opaque struct{ Field string }

func (opaque) MarshalJSON() ([]byte, error) { return []byte("1"), nil }

func TestReflectionFollowsTheRulesOfJSON(t *testing.T) {
	const prefix = "com.github.decklog.decklog.services.gateway.kube.openapi."

	schemas := &definitions{byName: spec.Definitions{}}
	reflector{definitions: schemas}.define(reflect.TypeFor[tree]())

	for name, definition := range schemas.byName {
		walk(&definition, func(node *spec.Schema) { node.Description = "" })
		schemas.byName[name] = definition
	}

	got, err := json.Marshal(schemas.byName)
	must(t, err)

	want := prefix + `opaque: {}
` + prefix + `tree:
  type: object
  required: [name, children, bytes, opaque]
  properties:
    name: {type: integer, format: int32}
    children: {type: array, items: {$ref: "#/definitions/` + prefix + `tree"}}
    bytes: {type: string, format: byte}
    opaque: {$ref: "#/definitions/` + prefix + `opaque"}
`
	if diff := cmp.Diff(parse[document.Tree](t, want), parse[document.Tree](t, string(got))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
