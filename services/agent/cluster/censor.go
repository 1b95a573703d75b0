package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/services/agent/manifest"
)

const withheld = "the details are withheld, since they may quote its values"

// aboutTheRequest are the refusals that do not depend on a body, unless a webhook or a policy has denied it.
var aboutTheRequest = []int32{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusConflict}

// censor returns an error about a Secret without its values. Servers quote what they refuse, even a whole patch and in any
// encoding, so the text is kept only where it tells of the request and not of its body.
func censor(key manifest.Key, err error, versions ...*manifest.Object) error {
	_, unsent := errors.AsType[*url.Error](err)
	if err == nil || key.GroupKind != manifest.Secret || unsent || errors.Is(err, context.DeadlineExceeded) {
		return err
	}

	refusal, is := errors.AsType[*apierrors.StatusError](err)
	if !is {
		return fmt.Errorf("the Secret %q is malformed; %s", key.Name, withheld)
	}

	old := refusal.Status()
	status := metav1.Status{Status: metav1.StatusFailure, Code: old.Code, Reason: old.Reason, Message: old.Message}

	if !slices.Contains(aboutTheRequest, old.Code) || strings.Contains(old.Message, "denied") ||
		quotesAny(old.Message, versions) {
		status.Message = fmt.Sprintf("the Secret %q was refused: %s; %s", key.Name, faultsIn(&old), withheld)
	}

	return &apierrors.StatusError{ErrStatus: status}
}

func faultsIn(status *metav1.Status) string {
	var faults []string

	for _, cause := range cmp.Or(status.Details, &metav1.StatusDetails{}).Causes {
		if cause.Field != "" {
			faults = append(faults, cause.Field+": "+string(cause.Type))
		}
	}

	return cmp.Or(strings.Join(faults, ", "), http.StatusText(int(status.Code)))
}

func quotesAny(text string, secrets []*manifest.Object) bool {
	for _, secret := range secrets {
		for _, field := range []string{"data", "stringData"} {
			values, _ := cmp.Or(secret, &manifest.Object{}).Object[field].(map[string]any)

			for _, value := range values {
				given := fmt.Sprint(value)
				decoded, _ := base64.StdEncoding.DecodeString(given)

				for _, form := range []string{given, string(decoded), base64.StdEncoding.EncodeToString([]byte(given))} {
					if form != "" && strings.Contains(text, form) {
						return true
					}
				}
			}
		}
	}

	return false
}
