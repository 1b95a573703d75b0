package typed

import (
	"cmp"
	"iter"
	"reflect"
	"strings"

	"k8s.io/kube-openapi/pkg/util"
)

// Field is a member of the JSON object that a struct is encoded as.
type Field struct {
	reflect.StructField

	// Owner is the struct that declares it, which may be an embedded one.
	Owner    reflect.Type
	JSONName string
	// Omittable fields are left out when they are empty.
	Omittable bool
}

// Fields yields a struct's own fields, and then those of the structs that it embeds unless they are shadowed.
func Fields(t reflect.Type) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		seen := map[string]bool{}

		for owners := []reflect.Type{t}; len(owners) > 0; owners = owners[1:] {
			for field := range owners[0].Fields() {
				tagged, options, _ := strings.Cut(field.Tag.Get("json"), ",")
				name := cmp.Or(tagged, field.Name)

				switch inner := Pointee(field.Type); {
				case field.Anonymous && tagged == "" && inner.Kind() == reflect.Struct:
					owners = append(owners, inner)
				case field.IsExported() && name != "-" && !seen[name]:
					if seen[name] = true; !yield(Field{field, owners[0], name, strings.Contains(options, "omit")}) {
						return
					}
				}
			}
		}
	}
}

// Pointee returns what a pointer type points to, and any other type as it is.
func Pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}

	return t
}

// DefinitionName returns the name that OpenAPI documents and merge schemas give a type.
func DefinitionName(t reflect.Type) string {
	// A type that does not name itself may still have the method, from a type that it embeds.
	if namer, ok := reflect.New(t).Interface().(util.OpenAPIModelNamer); ok {
		if name := namer.OpenAPIModelName(); strings.HasSuffix(name, "."+t.Name()) {
			return name
		}
	}

	return util.ToRESTFriendlyName(t.PkgPath() + "." + t.Name())
}
