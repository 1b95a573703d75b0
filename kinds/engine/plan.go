package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

var errOtherPlan = &apierrors.StatusError{ErrStatus: metav1.Status{
	Status: metav1.StatusFailure, Code: http.StatusConflict, Reason: metav1.StatusReasonConflict,
	Message: "something has changed since the preview, so nothing was written",
}}

// PlanOf names the writes that put back a position, by the versions in a view that they replace. Bodies are left out:
// they follow from those, but for what is drawn at random, and a digest of one would confirm a guess at a secret.
func PlanOf(before kinds.View, at events.Position, written []events.Event) string {
	plan := fmt.Appendln(nil, at)

	for i := range written {
		var replaced events.Position
		if live := before.Get(written[i].Key); live != nil {
			replaced = live.Position
		}

		plan = fmt.Appendf(plan, "%q %s %d\n", written[i].Key, written[i].Type, replaced)
	}

	digest := sha256.Sum256(plan)

	return hex.EncodeToString(digest[:])
}
