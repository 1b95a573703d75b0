package argocd

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// A small vocabulary in which the schemas of this package are written.
type (
	shape  = apiextensionsv1.JSONSchemaProps
	fields = map[string]shape
)

var (
	text      = shape{Type: "string"}
	flag      = shape{Type: "boolean"}
	integer   = shape{Type: "integer", Format: "int64"}
	timestamp = shape{Type: "string", Format: "date-time"}
	texts     = listOf(text)
	textMap   = mapOf(text)
)

func object(properties fields, required ...string) shape {
	return shape{Type: "object", Properties: properties, Required: required}
}

func listOf(item shape) shape {
	return shape{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

func mapOf(value shape) shape {
	return shape{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &value}}
}

func oneOf(values ...string) shape {
	choice := text
	for _, value := range values {
		choice.Enum = append(choice.Enum, apiextensionsv1.JSON{Raw: []byte(`"` + value + `"`)})
	}

	return choice
}

// about adds what `kubectl explain` shows.
func about(description string, described shape) shape {
	described.Description = description

	return described
}

// root is the schema of a whole object.
func root(description string, content fields) *shape {
	content["apiVersion"], content["kind"], content["metadata"] = text, text, shape{Type: "object"}

	return new(about(description, object(content, "metadata", "spec")))
}
