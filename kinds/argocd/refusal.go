package argocd

import (
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReasonFailedPrecondition marks a request that is sound, but not in the state that things are in.
const ReasonFailedPrecondition metav1.StatusReason = "FailedPrecondition"

// FailedPrecondition returns such a refusal, which is gRPC's code 9.
func FailedPrecondition(message string) error {
	return refusalOf(http.StatusBadRequest, ReasonFailedPrecondition, message)
}

func badRequestf(format string, values ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, values...))
}

func notFoundf(format string, values ...any) error {
	return refusalOf(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf(format, values...))
}

// refusalOf takes the whole message, where apimachinery's constructors would word it as Kubernetes does.
func refusalOf(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	}}
}
