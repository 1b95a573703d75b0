package argocd

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReasonFailedPrecondition marks a request that is sound, but not in the state that things are in.
const ReasonFailedPrecondition metav1.StatusReason = "FailedPrecondition"

// FailedPrecondition returns such a refusal, which is gRPC's code 9.
func FailedPrecondition(message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusBadRequest, Reason: ReasonFailedPrecondition, Message: message,
	}}
}
