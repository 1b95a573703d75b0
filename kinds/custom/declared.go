package custom

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/structural"
)

type version = apiextensionsv1.CustomResourceDefinitionVersion

// declaredKinds returns a kind for each served version of a stored definition, the preferred one first.
func declaredKinds(record *kinds.Record) ([]*kinds.Kind, error) {
	var spec apiextensionsv1.CustomResourceDefinitionSpec
	if err := json.Unmarshal([]byte(record.Get("spec").Raw), &spec); err != nil {
		return nil, fmt.Errorf("decode the definition %s: %w", record.Key.Name, err)
	}

	spec.Versions = slices.DeleteFunc(spec.Versions, func(v version) bool { return !v.Served })
	slices.SortFunc(spec.Versions, func(a, b version) int { return kubeversion.CompareKubeAwareVersionStrings(b.Name, a.Name) })

	declared := make([]*kinds.Kind, len(spec.Versions))
	for i := range spec.Versions {
		declared[i] = declaredKind(&spec, i)
	}

	return declared, nil
}

func declaredKind(spec *apiextensionsv1.CustomResourceDefinitionSpec, index int) *kinds.Kind {
	served := &spec.Versions[index]
	shape := structural.New(served.Schema.OpenAPIV3Schema)

	kind := &kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: spec.Group, Version: served.Name, Kind: spec.Names.Kind},
		Plural:           spec.Names.Plural,
		Singular:         spec.Names.Singular,
		ListKind:         spec.Names.ListKind,
		ShortNames:       spec.Names.ShortNames,
		Categories:       spec.Names.Categories,
		Namespaced:       spec.Scope == apiextensionsv1.NamespaceScoped,
		Deprecation:      deprecation(spec, index),
		Schema:           shape,
		Generational:     kinds.ContentChanged,
		Fields:           map[string]string{},
		Columns:          columns(served.AdditionalPrinterColumns),
		RequiresVersion:  true,
	}

	for _, selectable := range served.SelectableFields {
		names := splitPath(selectable.JSONPath)
		for i, name := range names {
			names[i] = gjson.Escape(name)
		}

		kind.Fields[strings.TrimPrefix(selectable.JSONPath, ".")] = strings.Join(names, ".")
	}

	if subresources := served.Subresources; subresources != nil {
		kind.HasStatus = subresources.Status != nil

		if subresources.Scale != nil {
			kind.Scale, kind.Schema = scaleOf(subresources.Scale), scalable{shape, subresources.Scale}
		}
	}

	return kind
}

// splitPath returns the field names in a path such as ".spec.replicas".
func splitPath(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

// deprecation returns the warning for one of the served versions, which are in order of preference.
func deprecation(spec *apiextensionsv1.CustomResourceDefinitionSpec, index int) string {
	served := &spec.Versions[index]

	switch {
	case !served.Deprecated:
		return ""
	case served.DeprecationWarning != nil:
		return *served.DeprecationWarning
	}

	describe := func(v *version) string { return fmt.Sprintf("%s/%s %s", spec.Group, v.Name, spec.Names.Kind) }
	warning := describe(served) + " is deprecated"

	if better := slices.IndexFunc(spec.Versions[:index], func(v version) bool { return !v.Deprecated }); better >= 0 {
		warning += "; use " + describe(&spec.Versions[better])
	}

	return warning
}

func scaleOf(paths *apiextensionsv1.CustomResourceSubresourceScale) *kinds.Scale {
	scale := &kinds.Scale{SpecReplicas: splitPath(paths.SpecReplicasPath), StatusReplicas: splitPath(paths.StatusReplicasPath)}

	if paths.LabelSelectorPath != nil {
		scale.Selector = func(object *kinds.Object) string {
			selector, _, _ := unstructured.NestedString(object.Content, splitPath(*paths.LabelSelectorPath)...)

			return selector
		}
	}

	return scale
}

// scalable is the schema of a kind with a scale subresource: whatever it allows, a Scale must be able to show.
type scalable struct {
	*structural.Schema

	paths *apiextensionsv1.CustomResourceSubresourceScale
}

// Admit implements [kinds.Schema].
func (s scalable) Admit(ctx kinds.Context, object, old *kinds.Object) field.ErrorList {
	problems := slices.Concat(
		s.Schema.Admit(ctx, object, old),
		validateReplicas(object, s.paths.SpecReplicasPath),
		validateReplicas(object, s.paths.StatusReplicasPath),
	)

	if path := s.paths.LabelSelectorPath; path != nil {
		if _, _, err := unstructured.NestedString(object.Content, splitPath(*path)...); err != nil {
			problems = append(problems, field.Invalid(field.NewPath(*path), "", err.Error()))
		}
	}

	return problems
}

func validateReplicas(object *kinds.Object, path string) field.ErrorList {
	var complaint string

	replicas, _, err := unstructured.NestedInt64(object.Content, splitPath(path)...)

	switch {
	case err != nil:
		complaint = err.Error()
	case replicas < 0:
		complaint = "should be a non-negative integer"
	case replicas > math.MaxInt32:
		complaint = fmt.Sprintf("should be less than or equal to %d", math.MaxInt32)
	default:
		return nil
	}

	return field.ErrorList{field.Invalid(field.NewPath(path), replicas, complaint)}
}
