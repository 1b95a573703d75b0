package harness

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/structural"
	"github.com/decklog/decklog/kinds/typed"
)

// kind lets the Kubernetes API edit the details. Making and deleting one involves its namespace, and is left to the actions.
func (d *Directory[Body]) kind(name string) *kinds.Kind {
	kind := storedKind[Body](name, d.plural)
	kind.OnlyVerbs = []string{"get", "list", "patch", "update", "watch"}
	kind.Schema, kind.Guard = directorySchema[Body]{kind.Schema.(*structural.Schema), d}, guardIdentity
	kind.Accompany = d.furnish

	return kind
}

// furnish gives its namespace to an entity that is created, or restored after it was deleted.
func (d *Directory[Body]) furnish(tx kinds.Transaction, object, old *kinds.Object) error {
	identity := specIn[Identity](object)

	switch {
	case old != nil:
		return nil
	case d.depth == 0:
		return tx.AsSystem(func() error { return agentOf(identity).install(tx) })
	default:
		return createNamespace(tx, d.own(identity).namespaceMetadata())
	}
}

func guardIdentity(ctx kinds.Context, kind *kinds.Kind, object, old *kinds.Object) error {
	if old == nil && isRestore(ctx) {
		return nil
	} else if old == nil {
		return apierrors.NewForbidden(kind.GroupResource(), object.Name, errors.New("only the Harness API can create one"))
	}

	wanted, _ := object.Content["spec"].(document.Tree)
	before, _ := old.Content["spec"].(document.Tree)
	changes := func(name string) bool { return wanted[name] != before[name] }

	// An owner or a finalizer could part the object from its namespace.
	if slices.ContainsFunc([]string{"accountIdentifier", "orgIdentifier", "projectIdentifier", "identifier"}, changes) ||
		len(object.OwnerReferences)+len(object.Finalizers) > 0 {
		return apierrors.NewForbidden(kind.GroupResource(), object.Name,
			errors.New("its identifiers cannot be changed, and it can have no owner or finalizer"))
	}

	return nil
}

type directorySchema[Body any] struct {
	*structural.Schema

	directory *Directory[Body]
}

func (s directorySchema[Body]) Admit(ctx kinds.Context, object, old *kinds.Object) field.ErrorList {
	const maxName, maxDescription, maxTags = 128, 1024, 128

	if problems := s.Schema.Admit(ctx, object, old); len(problems) > 0 {
		return problems
	}

	body := specIn[Body](object)
	details, spec := s.directory.details(&body), field.NewPath("spec")

	problems := slices.Concat(
		typed.If(strings.TrimSpace(details.Name) == "", field.Required(spec.Child("name"), "")),
		typed.If(len([]rune(details.Name)) > maxName, field.TooLong(spec.Child("name"), "", maxName)),
		typed.If(len([]rune(details.Description)) > maxDescription, field.TooLong(spec.Child("description"), "", maxDescription)),
		typed.If(len(details.Tags) > maxTags, field.TooMany(spec.Child("tags"), len(details.Tags), maxTags)),
	)

	if s.directory.check != nil {
		problems = append(problems, s.directory.check(&body)...)
	}

	return problems
}
