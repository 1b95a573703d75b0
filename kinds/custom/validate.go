package custom

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

func validateDefinition(ctx kinds.Context, crd, old *definition) field.ErrorList {
	// These come first, so that nobody is told how to complete a webhook that would then be refused.
	if problems := refuseUnsupported(crd); len(problems) > 0 {
		return problems
	}

	internal, err := toInternal(crd)
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}

	warnOfFormats(ctx, &internal.Spec)

	problems := validateNames(ctx, crd)
	if old == nil {
		return append(problems, validation.ValidateCustomResourceDefinition(context.Background(), internal)...)
	}

	oldInternal, err := toInternal(old)
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}

	return append(problems, validation.ValidateCustomResourceDefinitionUpdate(context.Background(), internal, oldInternal)...)
}

// toInternal returns the form that apiextensions validates. It keeps only the metadata that has rules of its
// own here, since the engine reports on the rest.
func toInternal(crd *definition) (*apiextensions.CustomResourceDefinition, error) {
	var internal apiextensions.CustomResourceDefinition

	// The conversion moves what all versions share, and would move it out of the original too.
	err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(
		crd.DeepCopy(), &internal, nil)
	if err != nil {
		return nil, fmt.Errorf("convert the definition: %w", err)
	}

	internal.ObjectMeta = metav1.ObjectMeta{Name: crd.Name, ResourceVersion: crd.ResourceVersion}

	if approval, ok := crd.Annotations[apiextensionsv1.KubeAPIApprovedAnnotation]; ok {
		metav1.SetMetaDataAnnotation(&internal.ObjectMeta, apiextensionsv1.KubeAPIApprovedAnnotation, approval)
	}

	return &internal, nil
}

// refuseUnsupported refuses what would otherwise be stored and have no effect.
func refuseUnsupported(crd *definition) field.ErrorList {
	path := field.NewPath("spec")

	problems := typed.If(crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter,
		field.Forbidden(path.Child("conversion", "strategy"), "conversion webhooks are not supported; "+
			`with "None", the versions of an object differ only in apiVersion`))

	for i, version := range crd.Spec.Versions {
		for j, column := range version.AdditionalPrinterColumns {
			if _, err := parseJSONPath(column.JSONPath); err != nil {
				path := path.Child("versions").Index(i).Child("additionalPrinterColumns").Index(j).Child("jsonPath")
				problems = append(problems, field.Invalid(path, column.JSONPath, err.Error()))
			}
		}
	}

	return problems
}

func warnOfFormats(ctx kinds.Context, crd *apiextensions.CustomResourceDefinitionSpec) {
	unknown := sets.New[string]()
	note := func(node *apiextensions.JSONSchemaProps) bool {
		if node.Format != "" {
			unknown.Insert(schemavalidation.GetUnrecognizedFormats(
				new(spec.Schema).Typed(node.Type, node.Format), environment.DefaultCompatibilityVersion())...)
		}

		return false
	}

	for _, version := range crd.Versions {
		// A schema that all versions share is held once.
		if schema := cmp.Or(version.Schema, crd.Validation); schema != nil {
			validation.SchemaHas(schema.OpenAPIV3Schema, note)
		}
	}

	for _, format := range sets.List(unknown) {
		ctx.Warn(fmt.Sprintf("unrecognized format %q", format))
	}
}

// takenNames says who has each name within a group. Names in URLs and names of kinds cannot be confused, so each
// sort has its own map.
type takenNames struct{ resources, kinds map[string]string }

func (t takenNames) add(holder string, names apiextensionsv1.CustomResourceDefinitionNames) {
	for _, name := range append([]string{names.Plural, names.Singular}, names.ShortNames...) {
		t.resources[name] = holder
	}

	t.kinds[names.Kind], t.kinds[names.ListKind] = holder, holder
}

func namesTakenBesides(ctx kinds.Context, crd *definition) takenNames {
	taken := takenNames{map[string]string{}, map[string]string{}}

	for _, kind := range ctx.Registry().BuiltIn() {
		if kind.Group == crd.Spec.Group {
			taken.add(kind.Resource()+", which is built in", apiextensionsv1.CustomResourceDefinitionNames{
				Plural: kind.Plural, Singular: kind.Singular, ShortNames: kind.ShortNames,
				Kind: kind.Kind, ListKind: kind.ListKind,
			})
		}
	}

	group := kinds.Query{Scope: events.Scope{Resource: definitionsResource}, Term: kinds.FieldTerm(groupPath, crd.Spec.Group)}

	for other := range ctx.Scan(group) {
		if other.Key.Name == crd.Name {
			continue
		}

		names := other.Get("spec.names")
		taken.add(other.Key.Name, apiextensionsv1.CustomResourceDefinitionNames{
			Plural: names.Get("plural").Str, Singular: names.Get("singular").Str,
			ShortNames: kinds.Strings(names.Get("shortNames")),
			Kind:       names.Get("kind").Str, ListKind: names.Get("listKind").Str,
		})
	}

	return taken
}

// validateNames refuses a clash. kube-apiserver would store such a definition and never establish it.
func validateNames(ctx kinds.Context, crd *definition) field.ErrorList {
	taken, names, path := namesTakenBesides(ctx, crd), crd.Spec.Names, field.NewPath("spec", "names")

	check := func(holders map[string]string, path *field.Path, name string) field.ErrorList {
		return typed.If(holders[name] != "", field.Invalid(path, name, "is already in use by "+holders[name]))
	}

	return slices.Concat(
		check(taken.resources, path.Child("plural"), names.Plural),
		check(taken.resources, path.Child("singular"), names.Singular),
		typed.Each(path.Child("shortNames"), names.ShortNames, func(path *field.Path, name *string) field.ErrorList {
			return check(taken.resources, path, *name)
		}),
		check(taken.kinds, path.Child("kind"), names.Kind),
		check(taken.kinds, path.Child("listKind"), names.ListKind),
	)
}
