package argocd

import (
	"maps"
	"reflect"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decklog/decklog/kinds/structural"
	"github.com/decklog/decklog/kinds/typed"
)

type shape = apiextensionsv1.JSONSchemaProps

// leaves are the types that are not encoded field by field.
var leaves = map[reflect.Type]shape{
	reflect.TypeFor[string]():               {Type: "string"},
	reflect.TypeFor[bool]():                 {Type: "boolean"},
	reflect.TypeFor[int64]():                {Type: "integer", Format: "int64"},
	reflect.TypeFor[metav1.Time]():          {Type: "string", Format: "date-time"},
	reflect.TypeFor[metav1.ObjectMeta]():    {Type: "object"},
	reflect.TypeFor[runtime.RawExtension](): {Type: "object", XPreserveUnknownFields: new(true)},
	reflect.TypeFor[intstr.IntOrString]():   {XIntOrString: true, AnyOf: []shape{{Type: "integer"}, {Type: "string"}}},
}

// constraints are what a field's type does not say.
var constraints = map[string]func(*shape){
	"ProjectSpec.description": func(s *shape) { s.MaxLength = new(int64(255)) },
	"SyncSource.path":         func(s *shape) { s.MinLength, s.Pattern = new(int64(1)), `^.{2,}|[^./]$` },
	"Hydration.phase": func(s *shape) {
		s.Enum = []apiextensionsv1.JSON{{Raw: []byte(`"Hydrating"`)}, {Raw: []byte(`"Failed"`)}, {Raw: []byte(`"Hydrated"`)}}
	},
}

// SchemaOf returns the schema of a kind whose objects have the fields of T, and are never passed through it.
func SchemaOf[T any]() *structural.Schema { return structural.New(schemaOf[T]()) }

// schemaOf derives a kind's schema from its message.
func schemaOf[T any]() *shape {
	root := shapeOf(reflect.TypeFor[T]())
	maps.Copy(root.Properties, map[string]shape{"apiVersion": {Type: "string"}, "kind": {Type: "string"}})

	return &root
}

func shapeOf(t reflect.Type) shape {
	t = typed.Pointee(t)
	if leaf, isLeaf := leaves[t]; isLeaf {
		return leaf
	}

	switch t.Kind() {
	case reflect.Slice:
		return shape{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(shapeOf(t.Elem()))}}
	case reflect.Map:
		return shape{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{
			Allows: true, Schema: new(shapeOf(t.Elem())),
		}}
	default:
		return objectOf(t)
	}
}

func objectOf(t reflect.Type) shape {
	object := shape{Type: "object", Description: descriptions[t.Name()], Properties: map[string]shape{}}

	for field := range typed.Fields(t) {
		property, path := shapeOf(field.Type), t.Name()+"."+field.JSONName

		if description, described := descriptions[path]; described {
			property.Description = description
		}

		if constrain := constraints[path]; constrain != nil {
			constrain(&property)
		}

		object.Properties[field.JSONName] = property

		// What an embedded pointer brings is absent along with it.
		if !field.Omittable && field.Owner == t {
			object.Required = append(object.Required, field.JSONName)
		}
	}

	return object
}
