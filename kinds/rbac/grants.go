package rbac

import (
	"cmp"
	"iter"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// The resources that policy is stored in.
const (
	Roles               = "roles.rbac.authorization.k8s.io"
	ClusterRoles        = "clusterroles.rbac.authorization.k8s.io"
	RoleBindings        = "rolebindings.rbac.authorization.k8s.io"
	ClusterRoleBindings = "clusterrolebindings.rbac.authorization.k8s.io"
)

type storedRole struct {
	Rules           []rbacv1.PolicyRule     `json:"rules"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
}

type storedBinding struct {
	RoleRef rbacv1.RoleRef `json:"roleRef"`
}

// grant is the rules of one role, held through one binding.
type grant struct {
	role  *kinds.Record
	rules []rbacv1.PolicyRule
	// since is the latest change to the binding and the roles.
	since events.Position
}

func userTerm(name string) kinds.Term  { return kinds.FieldTerm("user", name) }
func groupTerm(name string) kinds.Term { return kinds.FieldTerm("group", name) }

// holders returns the users and groups that a binding names.
func holders(binding *kinds.Record) (users, groups []string) {
	for _, subject := range binding.Get("subjects").Array() {
		switch name := subject.Get("name").Str; subject.Get("kind").Str {
		case rbacv1.UserKind:
			users = append(users, name)
		case rbacv1.GroupKind:
			groups = append(groups, name)
		case rbacv1.ServiceAccountKind:
			users = append(users, ServiceAccountName(cmp.Or(subject.Get("namespace").Str, binding.Key.Namespace), name))
		}
	}

	return users, groups
}

// indexHolders lets a subject's bindings be found without looking at anyone else's.
func indexHolders(binding *kinds.Record) []kinds.Term {
	users, groups := holders(binding)

	terms := make([]kinds.Term, 0, len(users)+len(groups))
	for _, name := range users {
		terms = append(terms, userTerm(name))
	}

	for _, name := range groups {
		terms = append(terms, groupTerm(name))
	}

	return terms
}

// bindingsOf yields the bindings of a scope that name the reader or one of its groups. Here and throughout, what
// has been deleted grants nothing, since its holder may be able to keep it in being with a finalizer.
func bindingsOf(reader kinds.Reader, scope events.Scope) iter.Seq[*kinds.Record] {
	return func(yield func(*kinds.Record) bool) {
		subject := reader.Subject()
		if _, isRole := ParseProjectRole(subject.Name); isRole {
			return
		}

		for i := range 1 + len(subject.Groups) {
			term := userTerm(subject.Name)
			if i > 0 {
				term = groupTerm(subject.Groups[i-1])
			}

			for binding := range reader.Scan(kinds.Query{Scope: scope, Term: term}) {
				if !binding.Deleting && !yield(binding) {
					return
				}
			}
		}
	}
}

// bindingScopes returns where the bindings that apply in a namespace are. The namespace's own come first, since
// they are what most subjects hold most of their rights by.
func bindingScopes(namespace string) []events.Scope {
	scopes := []events.Scope{{Resource: RoleBindings, Namespace: namespace}, {Resource: ClusterRoleBindings}}
	if namespace == "" {
		return scopes[1:]
	}

	return scopes
}

// grantsOf yields what the reader holds in a namespace, or cluster-wide if it is empty. Scopes aside.
func grantsOf(reader kinds.Reader, namespace string) iter.Seq[grant] {
	return func(yield func(grant) bool) {
		for _, scope := range bindingScopes(namespace) {
			for binding := range bindingsOf(reader, scope) {
				if !visitRole(reader, roleOf(reader, binding), binding.Position, nil, yield) {
					return
				}
			}
		}
	}
}

func roleKey(namespace string, reference rbacv1.RoleRef) events.Key {
	if reference.Kind == "Role" {
		return events.Key{Resource: Roles, Namespace: namespace, Name: reference.Name}
	}

	return events.Key{Resource: ClusterRoles, Name: reference.Name}
}

func roleOf(view kinds.View, binding *kinds.Record) *kinds.Record {
	return view.Get(roleKey(binding.Key.Namespace, kinds.Parsed[storedBinding](binding).RoleRef))
}

// visitRole yields a role's rules, and then those of the roles that it aggregates. Working that out on each use,
// rather than copying rules, is what makes removing an aggregated role take effect at once.
func visitRole(
	view kinds.View, role *kinds.Record, since events.Position, seen map[string]bool, yield func(grant) bool,
) bool {
	if role == nil || role.Deleting || seen[role.Key.Name] {
		return true
	}

	if seen != nil {
		seen[role.Key.Name] = true
	}

	stored, since := kinds.Parsed[storedRole](role), max(since, role.Position)

	if more := yield(grant{role, stored.Rules, since}); !more || stored.AggregationRule == nil {
		return more
	}

	for i := range stored.AggregationRule.ClusterRoleSelectors {
		for part := range aggregated(view, &stored.AggregationRule.ClusterRoleSelectors[i]) {
			if seen == nil {
				seen = map[string]bool{role.Key.Name: true}
			}

			if !visitRole(view, part, since, seen, yield) {
				return false
			}
		}
	}

	return true
}

func aggregated(view kinds.View, selector *metav1.LabelSelector) iter.Seq[*kinds.Record] {
	byLabel, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return func(func(*kinds.Record) bool) {} // validation lets none such be stored
	}

	return kinds.Labelled(view, ClusterRoles, byLabel)
}

// RulesOfRole returns a role's rules, aggregated ones included. It is empty for nil.
func RulesOfRole(view kinds.View, role *kinds.Record) (rules []rbacv1.PolicyRule) {
	visitRole(view, role, 0, nil, func(held grant) bool {
		rules = append(rules, held.rules...)

		return true
	})

	return rules
}

// Reach returns, sorted, the only namespaces in which the reader may have an access to the object named after
// each. If a cluster-wide binding may give it that in any, it says so instead.
func Reach(reader kinds.Reader, access kinds.Access) (namespaces []string, everywhere bool) {
	for held := range grantsOf(reader, "") {
		for _, rule := range held.rules {
			names := rule.ResourceNames
			if rule.ResourceNames = nil; !ruleAllows(&rule, access) {
				continue
			}

			if len(names) == 0 {
				return nil, true
			}

			namespaces = append(namespaces, names...)
		}
	}

	for binding := range bindingsOf(reader, events.Scope{Resource: RoleBindings}) {
		namespaces = append(namespaces, binding.Key.Namespace)
	}

	slices.Sort(namespaces)

	return slices.Compact(namespaces), false
}
