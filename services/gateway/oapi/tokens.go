package oapi

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
)

// minTokenBytes is the shortest token that a client may choose.
const minTokenBytes = 32

// tokenResources are those whose objects a legacy client names by the token itself.
var tokenResources = []string{"oauthaccesstokens", "oauthauthorizetokens"}

// hashTokens puts its object's name in the place of each token in a request, so that none leaves the gateway.
func (r *request) hashTokens(creates bool) error {
	// A token that decklog issued looks like a name, and only the state can say that it is not one.
	if name := r.path.Name; name != "" {
		if hashed := oauth.ObjectName(name); !oauth.IsObjectName(name) || r.Snapshot.Get(r.kind.Key("", hashed)) != nil {
			r.path.Name = hashed
		}
	}

	if !creates {
		return nil
	}

	return r.editBody(func(token document.Tree) error {
		if len(textAt(token, "metadata", "name")) < minTokenBytes {
			return apierrors.NewInvalid(r.kind.GroupKind(), "", field.ErrorList{field.Invalid(field.NewPath("metadata", "name"),
				field.OmitValueType{}, fmt.Sprintf("must be the token, of at least %d characters", minTokenBytes))})
		}

		// That would be a copy of the body as it was sent.
		unstructured.RemoveNestedField(token, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)

		for _, path := range [][]string{{"metadata", "name"}, {"authorizeToken"}, {"refreshToken"}} {
			if secret := textAt(token, path...); secret != "" && !oauth.IsObjectName(secret) {
				if err := unstructured.SetNestedField(token, oauth.ObjectName(secret), path...); err != nil {
					return err
				}
			}
		}

		return nil
	})
}
