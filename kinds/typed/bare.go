package typed

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	mergetypes "sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/kinds"
)

// BarePointer constrains P to be *T, for a T that has a kind but no metadata.
type BarePointer[T any] interface {
	*T
	runtime.Object
}

// Bare returns the schema of a request whose Go type has no metadata. It is only ever read, with [LoadBare].
func Bare[T any, P BarePointer[T]]() kinds.Schema { return bare[T, P]{} }

// LoadBare returns a conformed request as its Go type.
func LoadBare[T any](object *kinds.Object) (*T, error) {
	value := new(T)
	if _, err := kinds.Unmarshal(object.Content, value); err != nil {
		return nil, fmt.Errorf("convert to %T: %w", value, err)
	}

	return value, nil
}

type bare[T any, P BarePointer[T]] struct{}

func (bare[T, P]) New() runtime.Object  { return P(new(T)) }
func (bare[T, P]) Empty() kinds.Content { return kinds.Content{} }

func (bare[T, P]) Conform(object *kinds.Object) ([]string, error) {
	return kinds.Unmarshal(object.Content, new(T))
}

func (bare[T, P]) Admit(kinds.Context, *kinds.Object, *kinds.Object) field.ErrorList { return nil }

func (bare[T, P]) MergeType() (mergetypes.ParseableType, error) {
	return mergeTypeOf(reflect.TypeFor[T]())
}
