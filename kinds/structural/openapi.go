package structural

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	mergeschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	mergetypes "sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/kinds/typed"
)

// ObjectMetaRef is how the result of [Schema.OpenAPI] refers to the schema of metadata.
const ObjectMetaRef = "#/components/schemas/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"

// OpenAPI returns a private copy of the schema, in which the object and any embedded in it have their
// apiVersion, kind and metadata.
func (s *Schema) OpenAPI() (*spec.Schema, error) {
	schema, err := s.compiled()
	if err != nil {
		return nil, err
	}

	root := schema.structure.DeepCopy().Unfold().ToKubeOpenAPI()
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

// MergeType implements [kinds.Schema].
func (s *Schema) MergeType() (mergetypes.ParseableType, error) { return s.mergeType() }

func (s *Schema) buildMergeType() (mergetypes.ParseableType, error) {
	root, err := s.OpenAPI()
	if err != nil {
		return mergetypes.ParseableType{}, err
	}

	name := "object"

	own, err := schemaconv.ToSchemaFromOpenAPI(map[string]*spec.Schema{name: root}, false)
	if err != nil {
		return mergetypes.ParseableType{}, fmt.Errorf("derive how the schema merges: %w", err)
	}

	// Any built-in type comes with the definitions that metadata refers to.
	builtIn, err := typed.New(typed.Rules[corev1.Namespace]{}).MergeType()
	if err != nil {
		return mergetypes.ParseableType{}, err
	}

	types := slices.DeleteFunc(slices.Clone(builtIn.Schema.Types), func(definition mergeschema.TypeDef) bool {
		return !isMetadataType(definition.Name)
	})

	return mergetypes.ParseableType{
		Schema:  &mergeschema.Schema{Types: append(types, own.Types...)},
		TypeRef: mergeschema.TypeRef{NamedType: &name},
	}, nil
}

func isMetadataType(name string) bool { return strings.HasPrefix(name, "io.k8s.apimachinery.") }
