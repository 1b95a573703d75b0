// Package review declares the kinds of authentication.k8s.io and authorization.k8s.io: questions about who someone
// is and what they may do. A review stores nothing, so a gateway answers it from its own state.
package review

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// Kinds returns the reviews of both groups.
func Kinds() []*kinds.Kind { return slices.Concat(identityKinds(), accessKinds()) }

// Question is a review whose request is a T.
type Question[T any] struct {
	Name       schema.GroupVersionKind
	Namespaced bool
	// Open is as in [kinds.Action]: Answer must authorize.
	Open bool
	// Reply is the Go type of the answer, if that is not the request with its status filled in.
	Reply runtime.Object
	// Answer returns the reply. It may change and return the request.
	Answer func(ctx kinds.Context, request *T) (runtime.Object, error)
}

// Declare returns the kind that answers a question.
func Declare[T any, P typed.Pointer[T]](question Question[T]) *kinds.Kind {
	decide := func(tx kinds.Transaction, kind *kinds.Kind) error {
		input, err := tx.Input(kind)
		if err != nil {
			return err
		}

		request, err := typed.Load[T, P](input)
		if err != nil {
			return err
		}

		reply, err := question.Answer(tx, request)
		if err != nil {
			return err
		}

		reply.GetObjectKind().SetGroupVersionKind(kind.ReplyKind())

		return kinds.AnswerWith(tx, &reply)
	}

	return &kinds.Kind{
		GroupVersionKind: question.Name,
		Plural:           strings.ToLower(question.Name.Kind) + "s",
		Namespaced:       question.Namespaced,
		Schema:           typed.New[T, P](typed.Rules[T]{}),
		Unstored:         true,
		Reply:            question.Reply,
		Actions: map[events.Action]*kinds.Action{
			events.Create: {Verb: "create", Open: question.Open, ReadOnly: true, Decide: decide},
		},
	}
}

// Invalid returns the 422 for what is wrong with the review being answered, or nil if nothing is.
func Invalid(ctx kinds.Context, problems ...field.ErrorList) error {
	if all := slices.Concat(problems...); len(all) > 0 {
		return apierrors.NewInvalid(ctx.Registry().Must(ctx.Command().Target.Resource).GroupKind(), "", all)
	}

	return nil
}

// Someone returns a reader with exactly the given name, groups and scopes. No group is looked up or implied.
func Someone(view kinds.View, user string, groups, scopes []string) kinds.Reader {
	return kinds.ReadAs(&kinds.Subject{Actor: events.Actor{Name: user}, Groups: groups, Scopes: scopes}, view)
}

// AsRequested returns what the real request would be authorized as. Clients send their current namespace whatever
// they ask about, and a binding there gives no right to what lies outside it.
//
// A local review that names another namespace as its object, at namePath, is refused: it would reveal the members.
func AsRequested(ctx kinds.Context, namePath *field.Path, asked kinds.Access) (kinds.Access, error) {
	kind, err := ctx.Registry().Find(ctx, schema.GroupResource{Group: asked.Group, Resource: asked.Resource}.String(), "")
	if kind == nil || kind.Namespaced || kind.Group != asked.Group {
		return asked, err
	}

	switch asked.Verb {
	case "bind":
		// A cluster role is bound in the namespace of the binding.
	case "create", "list", "watch", "deletecollection":
		asked.Namespace = ""
	default:
		if kind.IsNamespace && asked.Name == "" {
			asked.Name = asked.Namespace
		}

		asked = kind.Access(asked.Verb, events.Key{Name: asked.Name}, asked.Subresource)
	}

	local := ctx.Command().Target.Namespace

	return asked, Invalid(ctx, typed.If(local != "" && asked.Namespace != "" && asked.Namespace != local,
		field.Invalid(namePath, asked.Name, "a local review cannot ask about another namespace")))
}

// Rules returns what a reader holds in a namespace. A path is in none, so only a cluster-wide binding grants one.
func Rules(reader kinds.Reader, namespace string) (onResources, onPaths []rbacv1.PolicyRule) {
	isOnPaths := func(rule rbacv1.PolicyRule) bool { return len(rule.NonResourceURLs) > 0 }

	return slices.DeleteFunc(rbac.Rules(reader, namespace), isOnPaths),
		slices.DeleteFunc(rbac.Rules(reader, ""), func(rule rbacv1.PolicyRule) bool { return !isOnPaths(rule) })
}
