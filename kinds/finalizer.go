package kinds

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsStandardFinalizer reports whether a finalizer is one of those that need no domain in their name.
func IsStandardFinalizer(name string) bool {
	return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents ||
		name == string(corev1.FinalizerKubernetes)
}
