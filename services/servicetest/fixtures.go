package servicetest

// Definitions is the path of the CustomResourceDefinitions.
const Definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

// WidgetDefinition declares the namespaced kind Widget in example.com/v1, with status and scale, and in a
// deprecated v1beta1.
const WidgetDefinition = `{
	"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
	"metadata": {"name": "widgets.example.com"},
	"spec": {
		"group": "example.com", "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
		"versions": [{
			"name": "v1", "served": true, "storage": true,
			"subresources": {
				"status": {}, "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
			},
			"additionalPrinterColumns": [{"name": "Size", "type": "integer", "jsonPath": ".spec.size"}],
			"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
		}, {
			"name": "v1beta1", "served": true, "storage": false, "deprecated": true, "deprecationWarning": "use v1",
			"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
		}]
	}
}`

// Named returns the least that any kind without required fields accepts.
func Named(name string) string { return `{"metadata":{"name":"` + name + `"}}` }
