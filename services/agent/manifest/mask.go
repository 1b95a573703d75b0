package manifest

import (
	"encoding/base64"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A mask's length is a multiple of four, so that it is still base64.
const shortestMask, maskStep = 8, 4

// Mask returns versions of one object that are fit to be shown. In a Secret each value becomes a run of plus signs, whose
// length tells only which of the versions agree on it. Other objects, and nil, are returned as they are.
func Mask(versions ...*Object) []*Object {
	masked := make([]*Object, len(versions))
	seen := map[string]map[string]int{}

	for i, version := range versions {
		if masked[i] = version; version == nil || KeyOf(version).GroupKind != Secret {
			continue
		}

		data := map[string]any{}

		for name, value := range valuesOf(version) {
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
		delete(masked[i].Object, "stringData")

		if delete(masked[i].Object, "data"); len(data) > 0 {
			masked[i].Object["data"] = data
		}
	}

	return masked
}

// valuesOf returns a Secret's values as a cluster would store them, even those that it would refuse.
func valuesOf(secret *Object) map[string]string {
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
