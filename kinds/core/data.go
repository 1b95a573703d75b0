package core

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
)

// The rules that ConfigMaps and Secrets share. None of them quotes a value.

const frozenMessage = "field is immutable when `immutable` is set"

type dataValue interface{ string | []byte }

// validateKeys checks that each key can name a file.
func validateKeys[V dataValue](data map[string]V, path *field.Path) (problems field.ErrorList) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		for _, message := range validation.IsConfigMapKey(key) {
			problems = append(problems, field.Invalid(path.Key(key), key, message))
		}
	}

	return problems
}

func sizeOf[V dataValue](data map[string]V) (size int) {
	for _, value := range data {
		size += len(value)
	}

	return size
}

func validateSize(size int, path *field.Path) field.ErrorList {
	if size > corev1.MaxSecretSize {
		return field.ErrorList{field.TooLong(path, "", corev1.MaxSecretSize)}
	}

	return nil
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// validateStillImmutable and validateSameData apply to an object that was immutable before the write.
func validateStillImmutable(immutable *bool) field.ErrorList {
	if !isSet(immutable) {
		return field.ErrorList{field.Forbidden(field.NewPath("immutable"), frozenMessage)}
	}

	return nil
}

func validateSameData[V dataValue](data, old map[string]V, path *field.Path) field.ErrorList {
	if !maps.EqualFunc(data, old, func(a, b V) bool { return string(a) == string(b) }) {
		return field.ErrorList{field.Forbidden(path, frozenMessage)}
	}

	return nil
}

// keyCountColumn counts the entries of the maps at the given paths.
func keyCountColumn(paths ...string) kinds.Column {
	return kinds.IntegerColumn("Data", "The number of keys.", func(record *kinds.Record) (count int64) {
		for _, path := range paths {
			count += int64(len(record.Get(path).Map()))
		}

		return count
	}).DeclaredAsString()
}
