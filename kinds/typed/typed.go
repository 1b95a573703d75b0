// Package typed is the [kinds.Schema] of kinds that have a Go type, such as those of k8s.io/api.
package typed

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	mergetypes "sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// Pointer constrains P to be *T, for a T that is a Kubernetes object.
type Pointer[T any] interface {
	*T
	runtime.Object
	metav1.ObjectMetaAccessor
}

// Rules are a kind's own rules, written against its Go type. Any may be nil. On a create, old is nil.
type Rules[T any] struct {
	// Default fills in what the client left out. The client comes to own those fields.
	Default func(object *T)
	// Prepare sets what the server decides, after field ownership has been recorded.
	Prepare  func(ctx kinds.Context, object, old *T) field.ErrorList
	Validate func(object, old *T) field.ErrorList
	// Warn returns what is allowed but probably not meant.
	Warn func(object *T) []string
	// AnyFinalizer accepts finalizers that have no domain in their name.
	AnyFinalizer bool
	// Merging returns the converter that knows how the type's lists merge. It defaults to client-go's, which
	// knows the stored types of k8s.io/api. For other types it is derived from their field tags.
	Merging func() managedfields.TypeConverter
}

// Schema applies [Rules] to objects.
type Schema[T any, P Pointer[T]] struct {
	rules     Rules[T]
	empty     func() kinds.Content
	mergeType func() (mergetypes.ParseableType, error)
}

// New returns the schema of T.
func New[T any, P Pointer[T]](rules Rules[T]) *Schema[T, P] {
	schema := &Schema[T, P]{rules: rules}
	schema.empty = sync.OnceValue(func() kinds.Content { return Object[T, P](new(T)).Content })
	schema.mergeType = sync.OnceValues(schema.findMergeType)

	return schema
}

// New implements [kinds.Schema].
func (*Schema[T, P]) New() runtime.Object { return P(new(T)) }

// Empty implements [kinds.Schema].
func (s *Schema[T, P]) Empty() kinds.Content { return runtime.DeepCopyJSON(s.empty()) }

// Conform implements [kinds.Schema] with a trip through T.
func (s *Schema[T, P]) Conform(object *kinds.Object) ([]string, error) {
	value := new(T)

	unknown, err := kinds.Unmarshal(object.Content, value)
	if err != nil {
		return nil, err
	}

	*metadata[T, P](value) = object.ObjectMeta

	if s.rules.Default != nil {
		s.rules.Default(value)
	}

	return unknown, Store[T, P](object, value)
}

// Admit implements [kinds.Schema].
func (s *Schema[T, P]) Admit(ctx kinds.Context, object, old *kinds.Object) field.ErrorList {
	value, err := Load[T, P](object)
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}

	oldValue, err := Load[T, P](old)
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}

	var problems field.ErrorList
	if !s.rules.AnyFinalizer {
		problems = checkFinalizers(object.Finalizers)
	}

	if s.rules.Prepare != nil {
		problems = append(problems, s.rules.Prepare(ctx, value, oldValue)...)

		if err := Store[T, P](object, value); err != nil {
			return field.ErrorList{field.InternalError(nil, err)}
		}
	}

	if s.rules.Validate != nil {
		problems = append(problems, s.rules.Validate(value, oldValue)...)
	}

	if s.rules.Warn != nil && ctx.Command().Subresource == "" {
		for _, warning := range s.rules.Warn(value) {
			ctx.Warn(warning)
		}
	}

	return problems
}

func checkFinalizers(finalizers []string) (problems field.ErrorList) {
	for i, finalizer := range finalizers {
		if !strings.Contains(finalizer, "/") && !kinds.IsStandardFinalizer(finalizer) {
			problems = append(problems, field.Invalid(field.NewPath("metadata", "finalizers").Index(i), finalizer,
				"name is neither a standard finalizer name nor is it fully qualified"))
		}
	}

	return problems
}

// MergeType implements [kinds.Schema].
func (s *Schema[T, P]) MergeType() (mergetypes.ParseableType, error) { return s.mergeType() }

func (s *Schema[T, P]) findMergeType() (mergetypes.ParseableType, error) {
	sample := s.New()

	// The converter goes by the kind that an object states.
	if names, _, err := scheme.Scheme.ObjectKinds(sample); err == nil {
		sample.GetObjectKind().SetGroupVersionKind(names[0])
	}

	converter := applyconfigurations.NewTypeConverter(scheme.Scheme)
	if s.rules.Merging != nil {
		converter = s.rules.Merging()
	}

	value, err := converter.ObjectToTyped(sample)
	if err != nil && s.rules.Merging == nil {
		return mergeTypeOf(reflect.TypeFor[T]())
	} else if err != nil {
		return mergetypes.ParseableType{}, fmt.Errorf("find how %T merges: %w", sample, err)
	}

	return mergetypes.ParseableType{Schema: value.Schema(), TypeRef: value.TypeRef()}, nil
}

// Load returns a conformed object as its Go type, and nil for nil.
func Load[T any, P Pointer[T]](object *kinds.Object) (*T, error) {
	if object == nil {
		return nil, nil //nolint:nilnil // the old object of a create
	}

	value := new(T)
	if _, err := kinds.Unmarshal(object.Content, value); err != nil {
		return nil, fmt.Errorf("convert to %T: %w", value, err)
	}

	*metadata[T, P](value) = object.ObjectMeta

	return value, nil
}

// Store sets an object's metadata and content from its Go type.
func Store[T any, P Pointer[T]](object *kinds.Object, value *T) error {
	meta := metadata[T, P](value)
	object.ObjectMeta, *meta = *meta, metav1.ObjectMeta{}

	tree, err := document.TreeOf(value)
	*meta = object.ObjectMeta

	if err != nil {
		return fmt.Errorf("convert from %T: %w", value, err)
	}

	object.Content = kinds.ContentOf(tree)

	return nil
}

func metadata[T any, P Pointer[T]](value *T) *metav1.ObjectMeta {
	return P(value).GetObjectMeta().(*metav1.ObjectMeta)
}
