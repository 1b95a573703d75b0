package argocd

import (
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/refuse"
)

// ReasonFailedPrecondition marks a request that is sound, but not in the state that things are in.
const ReasonFailedPrecondition metav1.StatusReason = "FailedPrecondition"

// FailedPrecondition returns such a refusal, which is gRPC's code 9.
func FailedPrecondition(message string) error {
	return refuse.With(http.StatusBadRequest, ReasonFailedPrecondition, message)
}

func badRequestf(format string, values ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, values...))
}
