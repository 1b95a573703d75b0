// Package structural is the [kinds.Schema] of kinds that an OpenAPI schema describes, as a CRD's does. Their
// objects never pass through a Go struct, so nothing is lost or added on the way.
package structural

import (
	"fmt"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/kinds"
)

// Schema checks objects against an OpenAPI schema. It compiles the schema on first use, since discovery needs
// none of it.
type Schema struct {
	source    *apiextensionsv1.JSONSchemaProps
	compiled  func() (*compiled, error)
	mergeType func() (typed.ParseableType, error)
}

type compiled struct {
	structure *structuralschema.Structural
	screen    *screen
	validator func() (validator, error)
	// rules is nil if the schema has no CEL rules.
	rules *cel.Validator
	// Each of these saves a walk over every object when the schema has no use for it.
	hasDefaults, hasEmbedded, hasListTypes bool
}

// New returns the schema that props describes. It must be structural.
func New(props *apiextensionsv1.JSONSchemaProps) *Schema {
	schema := &Schema{source: props}
	schema.compiled, schema.mergeType = sync.OnceValues(schema.compile), sync.OnceValues(schema.buildMergeType)

	return schema
}

// convert returns the schema in the two forms that the libraries take.
func (s *Schema) convert() (*apiextensions.JSONSchemaProps, *structuralschema.Structural, error) {
	var props apiextensions.JSONSchemaProps

	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(s.source, &props, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("convert the schema: %w", err)
	}

	structure, err := structuralschema.NewStructural(&props)
	if err != nil {
		return nil, nil, fmt.Errorf("the schema is not structural: %w", err)
	}

	if err := defaulting.PruneDefaults(structure); err != nil {
		return nil, nil, fmt.Errorf("prune the schema's defaults: %w", err)
	}

	return &props, structure, nil
}

func (s *Schema) compile() (*compiled, error) {
	props, structure, err := s.convert()
	if err != nil {
		return nil, err
	}

	result := &compiled{
		structure: structure,
		screen:    newScreen(props),
		validator: lazyValidator(props),
		rules:     cel.NewValidator(structure, true, celconfig.PerCallLimit),
	}

	survey := structuralschema.Visitor{Structural: func(node *structuralschema.Structural) bool {
		result.hasDefaults = result.hasDefaults || node.Default.Object != nil
		result.hasEmbedded = result.hasEmbedded || node.XEmbeddedResource
		result.hasListTypes = result.hasListTypes || node.XListType != nil

		return false
	}}
	survey.Visit(structure)

	return result, nil
}

// New implements [kinds.Schema]: there is no Go type.
func (*Schema) New() runtime.Object { return nil }

// Empty implements [kinds.Schema].
func (*Schema) Empty() kinds.Content { return kinds.Content{} }

// Conform implements [kinds.Schema].
func (s *Schema) Conform(object *kinds.Object) ([]string, error) {
	schema, err := s.compiled()
	if err != nil {
		return nil, err
	}

	var unknown []string
	if !schema.screen.isTrim(object.Content) {
		unknown = schema.prune(object.Content)
	}

	if schema.hasEmbedded {
		problem, dropped := objectmeta.CoerceWithOptions(nil, object.Content, schema.structure, false,
			objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
		if problem != nil {
			return nil, problem
		}

		unknown = append(unknown, dropped...)
	}

	if schema.hasDefaults {
		defaulting.Default(object.Content, schema.structure)
		object.Content = kinds.ContentOf(object.Content) // a default for apiVersion or kind must not shadow them
	}

	return unknown, nil
}

func (c *compiled) prune(content kinds.Content) (unknown []string) {
	unknown = pruning.PruneWithOptions(content, c.structure, true,
		structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(content, c.structure)

	return unknown
}
