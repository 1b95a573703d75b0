package typed

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	mergeschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	mergetypes "sigs.k8s.io/structured-merge-diff/v6/typed"
)

// MetadataTypes returns the definitions of how metadata merges, and of values that merge by their shape.
func MetadataTypes() ([]mergeschema.TypeDef, error) {
	// Any built-in type comes with them.
	builtIn, err := New(Rules[corev1.Namespace]{}).MergeType()
	if err != nil {
		return nil, err
	}

	return slices.DeleteFunc(slices.Clone(builtIn.Schema.Types), func(definition mergeschema.TypeDef) bool {
		return strings.HasPrefix(definition.Name, "io.k8s.api.")
	}), nil
}

// looseMergeType is for the types that no converter knows: maps merge by key, and lists are replaced whole.
func looseMergeType() (mergetypes.ParseableType, error) {
	types, err := MetadataTypes()

	return mergetypes.ParseableType{Schema: &mergeschema.Schema{Types: types}, TypeRef: mergeschema.TypeRef{
		Inlined: mergeschema.Atom{Map: &mergeschema.Map{
			Fields: []mergeschema.StructField{{
				Name: "metadata", Type: mergeschema.TypeRef{NamedType: new("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta")},
			}},
			ElementType: mergeschema.TypeRef{NamedType: new("__untyped_deduced_")},
		}},
	}}, err
}
