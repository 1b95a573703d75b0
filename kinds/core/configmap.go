package core

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

func configMapKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"),
		Plural:           "configmaps",
		ShortNames:       []string{"cm"},
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[corev1.ConfigMap]{Validate: validateConfigMap}),
		Columns:          []kinds.Column{kinds.NameColumn(), keyCountColumn("data", "binaryData"), kinds.AgeColumn()},
	}
}

func validateConfigMap(configMap, old *corev1.ConfigMap) (problems field.ErrorList) {
	data, binaryData := field.NewPath("data"), field.NewPath("binaryData")

	if old != nil && isSet(old.Immutable) {
		problems = slices.Concat(
			validateStillImmutable(configMap.Immutable),
			validateSameData(configMap.Data, old.Data, data),
			validateSameData(configMap.BinaryData, old.BinaryData, binaryData),
		)
	}

	for _, key := range slices.Sorted(maps.Keys(configMap.BinaryData)) {
		if _, repeated := configMap.Data[key]; repeated {
			problems = append(problems, field.Invalid(data.Key(key), key, "duplicate of key present in binaryData"))
		}
	}

	return slices.Concat(
		problems,
		validateKeys(configMap.Data, data),
		validateKeys(configMap.BinaryData, binaryData),
		validateSize(sizeOf(configMap.Data)+sizeOf(configMap.BinaryData), field.NewPath("")),
	)
}
