package structural

import (
	"fmt"
	"strconv"

	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	mergeschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	mergetypes "sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/kinds/typed"
)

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

	types, err := typed.MetadataTypes()
	if err != nil {
		return mergetypes.ParseableType{}, err
	}

	for _, definition := range own.Types {
		types = append(nameParts(definition.Atom, types), definition)
	}

	return mergetypes.ParseableType{
		Schema: &mergeschema.Schema{Types: types}, TypeRef: mergeschema.TypeRef{NamedType: &name},
	}, nil
}

// nameParts moves the maps and lists inside an atom to definitions of their own, and appends those. The merge
// library compares types at every field that it visits: named ones by name, others in full depth.
func nameParts(atom mergeschema.Atom, definitions []mergeschema.TypeDef) []mergeschema.TypeDef {
	var parts []*mergeschema.TypeRef

	if atom.List != nil {
		parts = append(parts, &atom.List.ElementType)
	}

	if atom.Map != nil {
		parts = append(parts, &atom.Map.ElementType)
		for i := range atom.Fields {
			parts = append(parts, &atom.Fields[i].Type)
		}
	}

	for _, part := range parts {
		if inlined := part.Inlined; inlined.Map != nil || inlined.List != nil {
			definitions = nameParts(inlined, definitions)
			part.NamedType, part.Inlined = new("part"+strconv.Itoa(len(definitions))), mergeschema.Atom{}
			definitions = append(definitions, mergeschema.TypeDef{Name: *part.NamedType, Atom: inlined})
		}
	}

	return definitions
}
