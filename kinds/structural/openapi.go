package structural

import "k8s.io/kube-openapi/pkg/validation/spec"

// ObjectMetaRef is how the result of [Schema.OpenAPI] refers to the schema of metadata.
const ObjectMetaRef = "#/components/schemas/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"

// OpenAPI returns a private copy of the schema, in which the object and any embedded in it have their
// apiVersion, kind and metadata.
func (s *Schema) OpenAPI() (*spec.Schema, error) {
	_, structure, err := s.convert()
	if err != nil {
		return nil, err
	}

	root := structure.Unfold().ToKubeOpenAPI()
	addObjectFields(root, true)

	return root, nil
}

func addObjectFields(node *spec.Schema, isRoot bool) {
	for name, property := range node.Properties {
		addObjectFields(&property, false)
		node.Properties[name] = property
	}

	if node.Items != nil && node.Items.Schema != nil {
		addObjectFields(node.Items.Schema, false)
	}

	if node.AdditionalProperties != nil && node.AdditionalProperties.Schema != nil {
		addObjectFields(node.AdditionalProperties.Schema, false)
	}

	if embedded, _ := node.Extensions.GetBool("x-kubernetes-embedded-resource"); embedded || isRoot {
		node.SetProperty("apiVersion", *spec.StringProperty().WithDescription("The object's group and version."))
		node.SetProperty("kind", *spec.StringProperty().WithDescription("The object's kind."))
		node.SetProperty("metadata", *spec.RefSchema(ObjectMetaRef))
	}
}
