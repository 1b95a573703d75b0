package engine

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// mergeModel teaches apimachinery's field manager to work on a [kinds.Object]. It is the manager's type
// converter, version converter, defaulter and creator.
type mergeModel struct {
	typed.ParseableType

	kind *kinds.Kind
}

func newMergeModel(kind *kinds.Kind) (*mergeModel, error) {
	mergeType, err := kind.Schema.MergeType()

	return &mergeModel{ParseableType: mergeType, kind: kind}, err
}

// ObjectToTyped checks only an applied configuration against the schema. Other objects are validated later,
// with better messages.
func (m *mergeModel) ObjectToTyped(object runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	if configuration, ok := object.(*unstructured.Unstructured); ok {
		return m.FromUnstructured(configuration.Object, options...)
	}

	tree, err := object.(*kinds.Object).Tree()
	if err != nil {
		return nil, err
	}

	return typed.AsTypedUnvalidated(value.NewValueInterface(tree), m.Schema, m.TypeRef), nil //nolint:staticcheck // see above
}

func (*mergeModel) TypedToObject(merged *typed.TypedValue) (runtime.Object, error) {
	tree, err := document.Document{Value: merged.AsValue().Unstructured()}.Tree()
	if err != nil {
		return nil, err
	}

	object, _, err := kinds.FromTree(tree)

	return object, err
}

// ConvertToVersion renames the version: a kind's versions differ in nothing else.
func (m *mergeModel) ConvertToVersion(object runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	wanted, ok := target.KindForGroupVersionKinds([]schema.GroupVersionKind{m.kind.GroupVersionKind})
	if !ok {
		return nil, runtime.NewNotRegisteredErrForTarget("decklog", nil, target)
	}

	if object.GetObjectKind().GroupVersionKind() == wanted {
		return object, nil
	}

	converted := *object.(*kinds.Object)
	converted.SetGroupVersionKind(wanted)

	return &converted, nil
}

func (m *mergeModel) New(schema.GroupVersionKind) (runtime.Object, error) {
	return m.kind.NewObject("", ""), nil
}

// Default does nothing, because the engine conforms the result itself.
func (*mergeModel) Default(runtime.Object) {}

// Convert is never called by the field manager.
func (*mergeModel) Convert(_, _, _ any) error {
	return fmt.Errorf("convert between Go types: %w", errors.ErrUnsupported)
}

// ConvertFieldLabel is never called by the field manager.
func (*mergeModel) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", fmt.Errorf("convert a field label: %w", errors.ErrUnsupported)
}
