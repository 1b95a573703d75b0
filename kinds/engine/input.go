package engine

import (
	"cmp"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// Input decodes the payload as a whole object.
func (t *transaction) Input(kind *kinds.Kind) (*kinds.Object, error) {
	parsed, err := document.Parse(t.command.MediaType, t.command.Payload, kind.Schema.New())
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	object, err := t.read(kind, parsed)
	if apierrors.IsInvalid(err) {
		return nil, err
	} else if err != nil {
		return nil, apierrors.NewBadRequest(
			fmt.Sprintf("%s in version %q cannot be handled as a %s: %v", kind.Kind, kind.Version, kind.Kind, err))
	}

	return object, t.place(kind, object)
}

// read turns a document into a conformed object, and deals with stray fields as the command asks.
func (t *transaction) read(kind *kinds.Kind, parsed document.Document) (*kinds.Object, error) {
	tree, err := parsed.Tree()
	if err != nil {
		return nil, err
	}

	object, unknown, err := kinds.FromTree(tree)
	if err != nil {
		return nil, err
	}

	object.APIVersion, object.Kind = cmp.Or(object.APIVersion, kind.APIVersion()), cmp.Or(object.Kind, kind.Kind)

	if t.command.Legacy {
		if err := t.registry.Legacy().Read(kind, object, t.legacyChange(kind)); err != nil {
			return nil, err
		}
	}

	if object.APIVersion != kind.APIVersion() || object.Kind != kind.Kind {
		return nil, fmt.Errorf("the body is a %s of %s, and the URL is for a %s of %s",
			object.Kind, object.APIVersion, kind.Kind, kind.APIVersion())
	}

	unknownContent, err := kind.Schema.Conform(object)
	if err != nil {
		return nil, err
	}

	return object, t.reportStrays(parsed.Duplicates, append(unknown, unknownContent...))
}

func (t *transaction) reportStrays(duplicates, unknown []string) error {
	unknown = unknown[:min(len(unknown), maxWarnings)]
	complaints := make([]string, 0, len(duplicates)+len(unknown))

	for _, path := range duplicates {
		complaints = append(complaints, fmt.Sprintf("duplicate field %q", path))
	}

	for _, path := range unknown {
		complaints = append(complaints, fmt.Sprintf("unknown field %q", path))
	}

	switch t.command.Options.FieldValidation {
	case metav1.FieldValidationIgnore:
	case metav1.FieldValidationStrict:
		if len(complaints) > 0 {
			return fmt.Errorf("strict decoding error: %s", strings.Join(complaints, ", "))
		}
	default:
		for _, complaint := range complaints {
			t.Warn(complaint)
		}
	}

	return nil
}

// place puts an object where the URL says, unless it claims to be elsewhere.
func (t *transaction) place(kind *kinds.Kind, object *kinds.Object) error {
	target := t.command.Target

	// A request that is posted to an object need not repeat its name.
	if kind.Unstored {
		object.Name = cmp.Or(object.Name, target.Name)
	}

	if target.Name != "" && object.Name != target.Name {
		return apierrors.NewBadRequest(fmt.Sprintf(
			"the name of the object (%s) does not match the name on the URL (%s)", object.Name, target.Name))
	}

	if kind.Namespaced && object.Namespace != "" && object.Namespace != target.Namespace {
		return apierrors.NewBadRequest(
			"the namespace of the provided object does not match the namespace sent on the request")
	}

	object.Namespace = target.Namespace

	return nil
}
