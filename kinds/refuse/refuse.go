// Package refuse makes API errors that say exactly what they are given. apimachinery's constructors word a message as
// Kubernetes does, which does not suit the other dialects, and some codes have no constructor.
package refuse

import (
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// With returns a refusal with any code.
func With(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	}}
}

// NotFoundf returns a 404.
func NotFoundf(format string, values ...any) error {
	return With(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf(format, values...))
}

// Forbiddenf returns a 403.
func Forbiddenf(format string, values ...any) error {
	return With(http.StatusForbidden, metav1.StatusReasonForbidden, fmt.Sprintf(format, values...))
}
