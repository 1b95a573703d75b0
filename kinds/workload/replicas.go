package workload

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// RolloutAnnotation holds how far the rollout of a ReplicationController has come. Only a step of reconciling sets it.
const RolloutAnnotation = "decklog/rollout"

// Scale declares the scale subresource of a kind that keeps its counts in the usual places.
func Scale(selector func(object *kinds.Object) string) *kinds.Scale {
	return &kinds.Scale{
		SpecReplicas:   []string{"spec", "replicas"},
		StatusReplicas: []string{"status", "replicas"},
		Selector:       selector,
	}
}

// PlainSelector is the [kinds.Scale.Selector] of a kind whose spec.selector is a plain map of labels.
func PlainSelector(object *kinds.Object) string {
	selector, _, _ := unstructured.NestedStringMap(object.Content, "spec", "selector") // validation requires one

	return labels.Set(selector).String()
}

// SelectorCell words a spec.selector that is a plain map of labels.
func SelectorCell(record *kinds.Record) string {
	selector := labels.Set{}
	for key, value := range record.Get("spec.selector").Map() {
		selector[key] = value.Str
	}

	return labels.FormatLabels(selector)
}

// Counts are the numbers in a workload's status.
type Counts struct {
	ObservedGeneration         int64
	Replicas, Ready, Available int32
	// Subsets holds the kind's other counts that are a part of Replicas, by field name.
	Subsets map[string]int32
}

// Validate checks that no count is negative or larger than the one that includes it.
func (c Counts) Validate(path *field.Path) field.ErrorList {
	subsets := map[string]int32{"readyReplicas": c.Ready, "availableReplicas": c.Available}
	maps.Copy(subsets, c.Subsets)

	problems := slices.Concat(
		typed.NonNegative(path.Child("observedGeneration"), c.ObservedGeneration),
		typed.NonNegative(path.Child("replicas"), c.Replicas),
		typed.If(c.Available > c.Ready,
			field.Invalid(path.Child("availableReplicas"), c.Available, "cannot be greater than readyReplicas")),
	)

	for _, name := range slices.Sorted(maps.Keys(subsets)) {
		path, count := path.Child(name), subsets[name]
		problems = slices.Concat(problems, typed.NonNegative(path, count),
			typed.If(count > c.Replicas, field.Invalid(path, count, "cannot be greater than status.replicas")))
	}

	return problems
}

// CountColumn shows the number at a path, or zero.
func CountColumn(name, description, path string) kinds.Column {
	return kinds.IntegerColumn(name, description, func(record *kinds.Record) int64 { return record.Get(path).Int() })
}

// TemplateColumns are the wide columns that end a workload's table.
func TemplateColumns(selector func(record *kinds.Record) string) []kinds.Column {
	ofContainers := func(member string) func(*kinds.Record) string {
		return func(record *kinds.Record) string {
			return strings.Join(kinds.Strings(record.Get("spec.template.spec.containers.#."+member)), ",")
		}
	}

	return []kinds.Column{
		kinds.StringColumn("Containers", "The names of the template's containers.", ofContainers("name")).Wide(),
		kinds.StringColumn("Images", "The images of the template's containers.", ofContainers("image")).Wide(),
		kinds.StringColumn("Selector", "The labels of the pods that belong to it.", selector).Wide(),
	}
}
