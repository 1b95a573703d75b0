package rbac

import (
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// everything is what it takes to aggregate roles: a selector can come to match any role at all.
var everything = []rbacv1.PolicyRule{rule("*", "*", "*"), {Verbs: []string{"*"}, NonResourceURLs: []string{"*"}}}

// guardRole refuses a role that grants more than its author holds, unless the author may escalate.
func guardRole(ctx kinds.Context, kind *kinds.Kind, object, old *kinds.Object) error {
	key := kind.Key(object.Namespace, object.Name)

	// A cluster role's labels decide which others aggregate it.
	if old != nil && document.Equal(object.Content, old.Content) && equality.Semantic.DeepEqual(object.Labels, old.Labels) ||
		Allows(ctx, kind.Access("escalate", key, "")) {
		return nil
	}

	var role storedRole
	if _, err := kinds.Unmarshal(object.Content, &role); err != nil {
		return err
	}

	if role.AggregationRule != nil {
		role.Rules = everything
	}

	return mustHold(ctx, kind, key, role.Rules)
}

// guardBinding refuses a binding to a role that grants more than its author holds, unless the author may bind it.
func guardBinding(ctx kinds.Context, kind *kinds.Kind, object, old *kinds.Object) error {
	if old != nil && document.Equal(object.Content, old.Content) {
		return nil
	}

	var binding storedBinding
	if _, err := kinds.Unmarshal(object.Content, &binding); err != nil {
		return err
	}

	role := roleKey(object.Namespace, binding.RoleRef)
	resource := schema.ParseGroupResource(role.Resource)

	if Allows(ctx, kinds.Access{
		Verb: "bind", Group: resource.Group, Resource: resource.Resource, Namespace: object.Namespace, Name: role.Name,
	}) {
		return nil
	}

	// A role that does not exist yet, or is on its way out, could come to hold anything.
	record := ctx.Get(role)
	if record == nil || record.Deleting {
		return apierrors.NewNotFound(resource, role.Name)
	}

	return mustHold(ctx, kind, kind.Key(object.Namespace, object.Name), RulesOfRole(ctx, record))
}

func mustHold(reader kinds.Reader, kind *kinds.Kind, key events.Key, granted []rbacv1.PolicyRule) error {
	held, within := holdingsOf(reader, key.Namespace), scopesOf(reader)

	for _, whole := range granted {
		for _, part := range validation.BreakdownRule(whole) {
			access := accessOf(part, key.Namespace)
			if held.covers(part) && within.cover(access) {
				continue
			}

			reason := notHeld(reader.Subject(), access)
			if held.partial {
				reason += fmt.Sprintf(" (only the first %d permissions that it holds here count)", maxHeld)
			}

			return apierrors.NewForbidden(kind.GroupResource(), key.Name, errors.New(reason))
		}
	}

	return nil
}

func notHeld(subject *kinds.Subject, access kinds.Access) string {
	what := strings.TrimSuffix(fullResource(access)+"."+access.Group, ".") + access.Path

	return fmt.Sprintf("user %q is attempting to grant RBAC permissions not currently held, such as %s on %s",
		subject.Name, access.Verb, what)
}
