// Package manifest holds what the parts of the agent agree on about a Kubernetes object: what it is called, whose it is,
// and what its annotations ask for.
package manifest

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a manifest, or what a cluster holds.
type Object = unstructured.Unstructured

// Key names an object in a cluster, in whichever version. The namespace is empty for a cluster-scoped one.
type Key struct {
	schema.GroupKind

	Namespace, Name string
}

// The kinds that are treated specially.
var (
	Secret      = schema.GroupKind{Kind: "Secret"}
	Namespace   = schema.GroupKind{Kind: "Namespace"}
	Application = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}
	Definition  = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// KeyOf returns an object's key.
func KeyOf(object *Object) Key {
	return Key{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

// String is Argo CD's form, GROUP/KIND/NAMESPACE/NAME.
func (k Key) String() string {
	return strings.Join([]string{k.Group, k.Kind, k.Namespace, k.Name}, "/")
}

// Compare orders keys by those parts.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Group, other.Group), cmp.Compare(k.Kind, other.Kind),
		cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Annotation returns one annotation without copying the others. A nil object has none.
func Annotation(object *Object, name string) string {
	if object == nil {
		return ""
	}

	value, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", name)

	return value
}
