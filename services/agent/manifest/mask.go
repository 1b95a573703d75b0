package manifest

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/kinds"
)

// A mask's length is a multiple of four, so that it is still base64.
const shortestMask, maskStep = 8, 4

var (
	secretFields   = strings.Fields("apiVersion kind metadata type immutable")
	metadataFields = strings.Fields(`name generateName namespace labels annotations finalizers ownerReferences managedFields
		uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds`)
)

// Mask returns versions of one object that are fit to be shown. In a Secret each value becomes a run of plus signs, whose
// length tells only which of the versions agree on it. Other objects, and nil, are returned as they are.
func Mask(versions ...*Object) []*Object {
	masked := make([]*Object, len(versions))
	seen := map[string]map[string]int{}

	for i, version := range versions {
		if masked[i] = version; version == nil || !isMeantAsSecret(version) {
			continue
		}

		data := map[string]any{}

		for name, value := range SecretValues(version) {
			if seen[name] == nil {
				seen[name] = map[string]int{}
			}

			if _, known := seen[name][value]; !known {
				seen[name][value] = len(seen[name])
			}

			data[name] = strings.Repeat("+", shortestMask+maskStep*seen[name][value])
		}

		masked[i] = version.DeepCopy()
		unstructured.RemoveNestedField(masked[i].Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		maskStrayFields(masked[i].Object, secretFields)
		maskStrayFields(masked[i].Object["metadata"], metadataFields)
		delete(masked[i].Object, "stringData")

		if delete(masked[i].Object, "data"); len(data) > 0 {
			masked[i].Object["data"] = data
		}
	}

	return masked
}

// isMeantAsSecret lets a slip in the kind or the version pass, since a manifest is recorded before any cluster has
// refused it.
// The group of a custom kind has a dot.
func isMeantAsSecret(object *Object) bool {
	return strings.EqualFold(object.GetKind(), Secret.Kind) && !strings.Contains(KeyOf(object).Group, ".")
}

// maskStrayFields is for values under a name that is misspelt, or wrongly indented.
func maskStrayFields(object any, known []string) {
	fields, _ := object.(map[string]any)

	for name := range fields {
		if !slices.Contains(known, name) {
			fields[name] = strings.Repeat("+", shortestMask)
		}
	}
}

// MaskAt masks, in place, the value at a path that has [kinds.AnyItem] for each item of a list.
func MaskAt(value any, path []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if path[0] == kinds.AnyItem && len(path) > 1 {
				MaskAt(item, path[1:])
			}
		}
	case map[string]any:
		if len(path) > 1 {
			MaskAt(value[path[0]], path[1:])
		} else if value[path[0]] != nil {
			value[path[0]] = strings.Repeat("+", shortestMask)
		}
	}
}

// SecretValues returns a Secret's values as a cluster would store them, even those that it would refuse.
func SecretValues(secret *Object) map[string]string {
	values := map[string]string{}

	data, _ := secret.Object["data"].(map[string]any)
	for name, value := range data {
		values[name] = fmt.Sprint(value)
	}

	plain, _ := secret.Object["stringData"].(map[string]any)
	for name, value := range plain {
		values[name] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
	}

	return values
}
