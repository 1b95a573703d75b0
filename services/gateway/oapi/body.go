package oapi

import (
	"bytes"
	"cmp"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/kube"
)

// editBody lets edit see and change the object that was posted, and leaves the result as the request's body.
func (r *request) editBody(edit func(object document.Tree) error) error {
	mediaType, body, err := r.Body()
	if err != nil {
		return err
	}

	if err := kube.CheckObjectType(mediaType); err != nil {
		return err
	}

	var object document.Tree

	parsed, err := document.Parse(mediaType, body, r.kind.Schema.New())
	if err == nil {
		object, err = parsed.Tree()
	}

	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}

	if err := edit(object); err != nil {
		return err
	}

	if body, err = document.Encode(object); err != nil {
		return err
	}

	sent := r.Request()
	sent.Body, sent.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	sent.Header.Set("Content-Type", document.JSON)

	return nil
}

// findNamespace has a POST to a collection without a namespace go to the one that its body names, and be authorized
// there. A review names it at the top, and a rollback beside its source.
func (r *request) findNamespace() error {
	return r.editBody(func(object document.Tree) error {
		namespace := cmp.Or(textAt(object, "metadata", "namespace"), textAt(object, "namespace"),
			textAt(object, "spec", "from", "namespace"))

		where := field.NewPath("metadata", "namespace")
		problem := field.Required(where, "neither the URL nor the body names one")

		if faults := apivalidation.ValidateNamespaceName(namespace, false); namespace != "" && len(faults) > 0 {
			problem = field.Invalid(where, namespace, strings.Join(faults, "; "))
		} else if namespace != "" || r.kind.Plural == "processedtemplates" { // which reads nothing of a namespace
			r.path.Namespace = namespace

			return nil
		}

		return apierrors.NewInvalid(r.kind.GroupKind(), textAt(object, "metadata", "name"), field.ErrorList{problem})
	})
}

// localize makes the local review of a cluster-wide one that was posted inside a namespace, which then applies.
func (r *request) localize(local *kinds.Kind) error {
	posted := r.kind
	r.kind = local

	return r.editBody(func(review document.Tree) error {
		if review["kind"] == posted.Kind {
			review["kind"] = local.Kind
		}

		delete(review, "namespace")

		return nil
	})
}

// textAt returns "" for anything but a string, and leaves it to the kind's schema to complain.
func textAt(object document.Tree, path ...string) string {
	text, _, _ := unstructured.NestedString(object, path...)

	return text
}
