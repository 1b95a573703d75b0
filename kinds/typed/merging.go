package typed

import (
	"encoding/json"
	"reflect"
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

// mergeTypeOf derives how a type merges that no converter knows, such as one of OpenShift's. The types of k8s.io
// inside it merge as they do anywhere. Its own lists merge by their patchMergeKey, or are replaced whole.
func mergeTypeOf(t reflect.Type) (mergetypes.ParseableType, error) {
	builtIn, err := New(Rules[corev1.Namespace]{}).MergeType()
	if err != nil {
		return mergetypes.ParseableType{}, err
	}

	derived := &deriver{types: slices.Clone(builtIn.Schema.Types), known: map[string]bool{}}
	for _, definition := range derived.types {
		derived.known[definition.Name] = true
	}

	root := derived.define(t)

	return mergetypes.ParseableType{Schema: &mergeschema.Schema{Types: derived.types}, TypeRef: root}, nil
}

type deriver struct {
	types []mergeschema.TypeDef
	known map[string]bool
}

// define returns a reference to a struct type, and defines it if that is the first.
func (d *deriver) define(t reflect.Type) mergeschema.TypeRef {
	name := DefinitionName(t)

	if !d.known[name] {
		d.known[name] = true
		fields := d.fieldsOf(t)
		d.types = append(d.types, mergeschema.TypeDef{Name: name, Atom: mergeschema.Atom{Map: &mergeschema.Map{Fields: fields}}})
	}

	return mergeschema.TypeRef{NamedType: &name}
}

func (d *deriver) fieldsOf(t reflect.Type) (fields []mergeschema.StructField) {
	for field := range Fields(t) {
		reference := d.referTo(field.Type)

		if list := reference.Inlined.List; list != nil && field.Tag.Get("patchMergeKey") != "" {
			list.ElementRelationship, list.Keys = mergeschema.Associative, []string{field.Tag.Get("patchMergeKey")}
		}

		fields = append(fields, mergeschema.StructField{Name: field.JSONName, Type: reference})
	}

	return fields
}

func (d *deriver) referTo(t reflect.Type) mergeschema.TypeRef {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return d.referTo(t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
	case kind == reflect.Struct:
		return d.define(t)
	case kind == reflect.Map:
		return mergeschema.TypeRef{Inlined: mergeschema.Atom{Map: &mergeschema.Map{ElementType: d.referTo(t.Elem())}}}
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return mergeschema.TypeRef{Inlined: mergeschema.Atom{
			List: &mergeschema.List{ElementType: d.referTo(t.Elem()), ElementRelationship: mergeschema.Atomic},
		}}
	}

	// The trip through the Go type checks these.
	return mergeschema.TypeRef{NamedType: new("__untyped_atomic_")}
}
