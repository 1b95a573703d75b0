// Package authorization declares the kinds of authorization.openshift.io. None is stored: roles and bindings are
// views of RBAC's, a policy is a view of many of those, and the rest are reviews.
//
// A cluster role or binding has every field of its namespaced form, so its Go type serves for both.
package authorization

import (
	"slices"
	"strings"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind {
	role, clusterRole := roleViews()
	binding, clusterBinding := bindingViews()

	return slices.Concat(
		[]*kinds.Kind{role.kind, clusterRole.kind, binding.kind, clusterBinding.kind},
		[]*kinds.Kind{
			rolePolicy("Policy", "policies", typed.New(typed.Rules[Policy]{}), role),
			rolePolicy("ClusterPolicy", "clusterpolicies", typed.New(typed.Rules[ClusterPolicy]{}), clusterRole),
			bindingPolicy("PolicyBinding", typed.New(typed.Rules[PolicyBinding]{}), binding),
			bindingPolicy("ClusterPolicyBinding", typed.New(typed.Rules[ClusterPolicyBinding]{}), clusterBinding),
		},
		reviewKinds(),
	)
}

// view is a kind that shows each object of an RBAC resource in OpenShift's form.
type view struct {
	kind   *kinds.Kind
	source string
	show   func(stored *kinds.Record) *kinds.Object
}

// translation is how roles, or bindings, go between the two forms.
type translation struct {
	show func(stored *kinds.Record) *kinds.Object
	// store creates or updates the RBAC object at key.
	store   func(tx kinds.Transaction, key events.Key, object, old *kinds.Object) error
	columns []kinds.Column
}

func (t translation) view(name, source string, schema kinds.Schema) view {
	kind := &kinds.Kind{
		GroupVersionKind: authorizationv1.GroupVersion.WithKind(name),
		Plural:           strings.ToLower(name) + "s",
		Namespaced:       source == rbac.Roles || source == rbac.RoleBindings,
		Schema:           schema,
		Columns:          t.columns,
	}

	kind.Virtual = kinds.Mirror(source,
		func(_ kinds.Reader, stored *kinds.Record) *kinds.Record { return kind.Present(t.show(stored)) },
		func(tx kinds.Transaction, object, old *kinds.Object) error {
			if object == nil {
				return tx.Delete(events.Key{Resource: source, Namespace: old.Namespace, Name: old.Name})
			}

			return t.store(tx, events.Key{Resource: source, Namespace: object.Namespace, Name: object.Name}, object, old)
		})

	return view{kind: kind, source: source, show: t.show}
}

// setMetadata keeps the record of who owns the stored object's fields, which a view does not show.
func setMetadata(stored *metav1.ObjectMeta, sent metav1.ObjectMeta) {
	sent.ManagedFields = stored.ManagedFields
	*stored = sent
}

func intentOf(ctx kinds.Context) events.Type {
	if ctx.Command().Action == events.Replace {
		return events.Replaced
	}

	return events.Patched
}
