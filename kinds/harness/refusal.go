package harness

import (
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/refuse"
)

func badRequestf(format string, values ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, values...))
}

func notFound(noun, reference string, scope Scope) error {
	return refuse.NotFoundf("%s %.140q not found in %s", noun, reference, scope.described())
}

func duplicatef(format string, values ...any) error {
	return refuse.With(http.StatusConflict, metav1.StatusReasonAlreadyExists, fmt.Sprintf(format, values...))
}

// stillNeeded refuses a delete that was not forced.
func stillNeeded(what string, count int64, dependents string) error {
	return argocd.FailedPrecondition(
		fmt.Sprintf("%s is in use by %d %s: delete those first, or send forceDelete=true", what, count, dependents))
}

// MissingParent returns the error of a create. A client takes a 404 there to mean that what it made has since gone,
// and drops the message.
func MissingParent(err error) error {
	if apierrors.IsNotFound(err) {
		return apierrors.NewBadRequest(err.Error())
	}

	return err
}
