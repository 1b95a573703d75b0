package syncer

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/decklog/decklog/services/agent/manifest"
)

// checkMetadata finds what every server refuses, even while the object's namespace or kind is not there to ask about.
func checkMetadata(object *manifest.Object) error {
	var metadata metav1.ObjectMeta

	key, path := manifest.KeyOf(object), field.NewPath("metadata")
	fields, _ := object.Object["metadata"].(map[string]any)

	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &metadata); err != nil {
		return fmt.Errorf("%s %q has metadata of the wrong type: quote labels that are numbers or booleans", key.Kind, key.Name)
	}

	faults := append(metavalidation.ValidateLabels(metadata.Labels, path.Child("labels")),
		validation.ValidateAnnotations(metadata.Annotations, path.Child("annotations"))...)

	// Other groups have rules of their own: a role's name may hold a colon.
	if slices.Contains([]string{"", "apps", "batch"}, key.Group) {
		for _, fault := range validation.NameIsDNSSubdomain(key.Name, false) {
			faults = append(faults, field.Invalid(path.Child("name"), key.Name, fault))
		}
	}

	if len(faults) > 0 {
		return fmt.Errorf("%s %q is invalid: %w", key.Kind, key.Name, faults.ToAggregate())
	}

	return nil
}

// fitsItsType reports whether an object is of a built-in kind, with no unknown field and no value of the wrong type. One
// that does not fit may still be sound, since its cluster may be newer than these types.
func fitsItsType(object *manifest.Object) bool {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())

	return err == nil && runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true) == nil
}
