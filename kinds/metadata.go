package kinds

import (
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MetadataField is a part of metadata that clients may set.
type MetadataField struct {
	Name string
	Copy func(to, from *Object)
}

// Annotations, owners and finalizers are where controllers keep their own records, and so are often written
// together with a status.
var (
	Bookkeeping = []MetadataField{
		{"annotations", func(to, from *Object) { to.Annotations = from.Annotations }},
		{"ownerReferences", func(to, from *Object) { to.OwnerReferences = from.OwnerReferences }},
		{"finalizers", func(to, from *Object) { to.Finalizers = from.Finalizers }},
	}
	BookkeepingAndLabels = append([]MetadataField{
		{"labels", func(to, from *Object) { to.Labels = from.Labels }},
	}, Bookkeeping...)
)

// IsStandardFinalizer reports whether a finalizer is one of those that need no domain in their name.
func IsStandardFinalizer(name string) bool {
	return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents ||
		name == string(corev1.FinalizerKubernetes)
}

// PathSegmentName is the [Kind.ValidateName] of kinds whose names may hold whatever a URL can carry.
func PathSegmentName(name string, isPrefix bool) []string {
	switch {
	case len(name) > content.DNS1123SubdomainMaxLength:
		return []string{content.MaxLenError(content.DNS1123SubdomainMaxLength)}
	case !utf8.ValidString(name):
		return []string{"must be UTF-8"}
	case strings.ContainsFunc(name, unicode.IsControl):
		return []string{"may not contain control characters"}
	case isPrefix:
		return content.IsPathSegmentPrefix(name)
	default:
		return content.IsPathSegmentName(name)
	}
}
