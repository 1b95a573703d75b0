package openapi

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	mergeschema "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/decklog/decklog/kinds/typed"
)

const mapTypeExtension = "x-kubernetes-map-type"

// reflector derives definitions from Go types.
type reflector struct {
	*definitions

	// merging knows, by the names of their definitions, how the types merge. It may be nil.
	merging *mergeschema.Schema
}

// alwaysEncodedYetOptional lists the fields that only a comment in their source marks as optional. A field
// that is wrongly said to be required makes kubectl refuse good files, so a conformance check compares the
// result with kube-apiserver's.
var alwaysEncodedYetOptional = []string{
	"EndpointSlice.ports", "Event.reportingComponent", "Event.reportingInstance", "GRPCAction.service",
	"ProjectedVolumeSource.sources", "TypedLocalObjectReference.apiGroup", "TypedObjectReference.apiGroup",
	"ClusterRole.rules", "Role.rules", "RoleRef.apiGroup",
	"TokenRequest.spec", "TokenRequestSpec.audiences", "TokenRequestSpec.boundObjectRef", "TokenRequestSpec.expirationSeconds",
	"TokenRequestStatus.expirationTimestamp", "TokenRequestStatus.token",
}

// isRequired goes by whether a field is always encoded. OpenShift's types encode nearly every field, needed or not,
// so of theirs none is said to be required, and the server is left to say what is missing.
func isRequired(field typed.Field) bool {
	return !field.Omittable && !strings.Contains(field.Owner.PkgPath(), "/openshift/") &&
		!slices.Contains(alwaysEncodedYetOptional, field.Owner.Name()+"."+field.JSONName)
}

// scalar is a struct that is encoded as something else, such as a time or a quantity.
type scalar interface {
	OpenAPISchemaType() []string
	OpenAPISchemaFormat() string
}

// define defines a struct type and all that it refers to, and returns its name.
func (r reflector) define(t reflect.Type) string {
	name := typed.DefinitionName(t)
	if r.has(name) {
		return name
	}

	sample := reflect.New(t).Interface()
	definition := new(spec.Schema).WithDescription(documentation(t)[""])

	_, isGenerated := r.generated[name]
	_, encodesItself := sample.(json.Marshaler)

	switch value, isScalar := sample.(scalar); {
	case isScalar:
		r.describeScalar(definition, value)
	case isGenerated:
		r.addGenerated(name)

		return name
	case !encodesItself:
		r.byName[name] = *definition // a type may refer to itself
		r.addFields(definition.Typed("object", ""), t)
		r.addMergeRules(definition, name)
	}

	r.byName[name] = *definition

	return name
}

// documentation maps the names of a type's fields to their descriptions, and "" to its own.
func documentation(t reflect.Type) map[string]string {
	if documented, ok := reflect.New(t).Interface().(interface{ SwaggerDoc() map[string]string }); ok {
		return documented.SwaggerDoc()
	}

	return nil
}

func (r reflector) describeScalar(definition *spec.Schema, value scalar) {
	definition.Format = value.OpenAPISchemaFormat()

	union, ok := value.(interface{ OpenAPIV3OneOfTypes() []string })
	if !ok || r.dialect == version2 {
		definition.Type = value.OpenAPISchemaType()

		return
	}

	for _, alternative := range union.OpenAPIV3OneOfTypes() {
		definition.OneOf = append(definition.OneOf, *ofType(alternative))
	}
}

func (r reflector) addFields(object *spec.Schema, t reflect.Type) {
	for field := range typed.Fields(t) {
		property := r.schemaOf(field.Type).WithDescription(documentation(field.Owner)[field.JSONName])

		if strategy := field.Tag.Get("patchStrategy"); strategy != "" {
			property.AddExtension("x-kubernetes-patch-strategy", strategy)
		}

		if key := field.Tag.Get("patchMergeKey"); key != "" {
			property.AddExtension("x-kubernetes-patch-merge-key", key)
		}

		object.SetProperty(field.JSONName, *property)

		if isRequired(field) {
			object.AddRequired(field.JSONName)
		}
	}
}

func (r reflector) schemaOf(t reflect.Type) *spec.Schema {
	switch t = typed.Pointee(t); t.Kind() {
	case reflect.Bool:
		return spec.BooleanProperty()
	case reflect.String:
		return spec.StringProperty()
	case reflect.Int8, reflect.Int16, reflect.Int32, reflect.Uint8, reflect.Uint16:
		return spec.Int32Property()
	case reflect.Int, reflect.Int64, reflect.Uint, reflect.Uint32, reflect.Uint64:
		return spec.Int64Property()
	case reflect.Float32, reflect.Float64:
		return spec.Float64Property()
	case reflect.Map:
		return spec.MapProperty(r.schemaOf(t.Elem()))
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return spec.StrFmtProperty("byte")
		}

		return spec.ArrayProperty(r.schemaOf(t.Elem()))
	case reflect.Struct:
		return refTo(r.define(t))
	default:
		return new(spec.Schema)
	}
}

// addMergeRules says how server-side apply treats a type, for clients that predict the outcome of an apply.
func (r reflector) addMergeRules(object *spec.Schema, name string) {
	if r.merging == nil {
		return
	}

	rules, _ := r.merging.FindNamedType(name)
	if rules.Map == nil {
		return
	}

	if rules.Map.ElementRelationship == mergeschema.Atomic {
		object.AddExtension(mapTypeExtension, "atomic")
	}

	for _, field := range rules.Fields {
		if property, ok := object.Properties[field.Name]; ok {
			addFieldRules(&property, field)
			object.Properties[field.Name] = property
		}
	}
}

func addFieldRules(property *spec.Schema, field mergeschema.StructField) {
	// A list's key may be left out if it has a default, as a port's protocol does. Keys are scalars.
	if field.Type.Inlined.Scalar != nil {
		property.Default = field.Default
	}

	switch list, mapping := field.Type.Inlined.List, field.Type.Inlined.Map; {
	case list != nil && len(list.Keys) > 0:
		property.AddExtension("x-kubernetes-list-type", "map")
		property.AddExtension("x-kubernetes-list-map-keys", list.Keys)
	case list != nil && list.ElementRelationship == mergeschema.Associative:
		property.AddExtension("x-kubernetes-list-type", "set")
	case list != nil:
		property.AddExtension("x-kubernetes-list-type", "atomic")
	case mapping != nil && mapping.ElementRelationship == mergeschema.Atomic:
		property.AddExtension(mapTypeExtension, "atomic")
	}
}
