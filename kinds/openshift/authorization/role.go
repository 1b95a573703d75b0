package authorization

import (
	"slices"
	"strings"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

func roleViews() (role, clusterRole view) {
	roles := translation{show: showRole, store: storeRole, columns: []kinds.Column{
		kinds.NameColumn(),
		kinds.IntegerColumn("Rules", "How many rules the role has, aggregated ones aside.",
			func(record *kinds.Record) int64 { return record.Get("rules.#").Int() }),
		kinds.AgeColumn(),
	}}

	role = roles.view("Role", rbac.Roles, typed.New(typed.Rules[authorizationv1.Role]{
		Validate: func(role, _ *authorizationv1.Role) field.ErrorList { return validateRules(role.Rules) },
	}))
	clusterRole = roles.view("ClusterRole", rbac.ClusterRoles, typed.New(typed.Rules[authorizationv1.ClusterRole]{
		Validate: func(role, _ *authorizationv1.ClusterRole) field.ErrorList { return validateRules(role.Rules) },
	}))

	return role, clusterRole
}

func showRole(record *kinds.Record) *kinds.Object {
	stored := typed.Read[rbacv1.ClusterRole](record)

	return typed.Object(&authorizationv1.ClusterRole{
		ObjectMeta: stored.ObjectMeta, Rules: showRules(stored.Rules), AggregationRule: stored.AggregationRule,
	})
}

func showRules(stored []rbacv1.PolicyRule) []authorizationv1.PolicyRule {
	rules := make([]authorizationv1.PolicyRule, len(stored))
	for i, rule := range stored {
		rules[i] = authorizationv1.PolicyRule{
			Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources,
			ResourceNames: rule.ResourceNames, NonResourceURLsSlice: rule.NonResourceURLs,
		}
	}

	return rules
}

// validateRules checks what is lost in translation. The rest is checked on the stored role.
func validateRules(rules []authorizationv1.PolicyRule) field.ErrorList {
	return typed.Each(field.NewPath("rules"), rules, func(path *field.Path, rule *authorizationv1.PolicyRule) field.ErrorList {
		return slices.Concat(
			typed.If(len(rule.AttributeRestrictions.Raw) > 0, field.Forbidden(path.Child("attributeRestrictions"),
				"not supported, and the rule would grant more without them")),
			typed.Each(path.Child("resources"), rule.Resources, func(path *field.Path, resource *string) field.ErrorList {
				return typed.If(len(expand(*resource)) == 0, field.Invalid(path, *resource, "no such resource group"))
			}),
		)
	})
}

func storeRole(tx kinds.Transaction, key events.Key, object, _ *kinds.Object) error {
	role, err := typed.Load[authorizationv1.ClusterRole](object)
	if err != nil {
		return err
	}

	return typed.Put(tx, key, intentOf(tx), func(stored *rbacv1.ClusterRole) {
		setMetadata(&stored.ObjectMeta, role.ObjectMeta)
		stored.Rules, stored.AggregationRule = nil, role.AggregationRule

		for _, rule := range role.Rules {
			stored.Rules = append(stored.Rules, storedRules(rule)...)
		}
	})
}

// storedRules returns two rules for one that names both resources and paths, which RBAC keeps apart.
func storedRules(rule authorizationv1.PolicyRule) (stored []rbacv1.PolicyRule) {
	if len(rule.Resources) > 0 || len(rule.NonResourceURLsSlice) == 0 {
		onResources := rbacv1.PolicyRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, ResourceNames: rule.ResourceNames}

		// Such a rule predates API groups, and meant the resource wherever it is served.
		if len(rule.APIGroups) == 0 {
			onResources.APIGroups = []string{rbacv1.APIGroupAll}
		}

		seen := map[string]bool{}

		for _, named := range rule.Resources {
			for _, resource := range expand(named) {
				if !seen[resource] {
					seen[resource], onResources.Resources = true, append(onResources.Resources, resource)
				}
			}
		}

		stored = append(stored, onResources)
	}

	if len(rule.NonResourceURLsSlice) > 0 {
		stored = append(stored, rbacv1.PolicyRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLsSlice})
	}

	return stored
}

// expand returns the resources that a name in a rule stands for, and none for an unknown alias.
func expand(name string) (resources []string) {
	name = strings.ToLower(name)

	alias, isAlias := strings.CutPrefix(name, "resourcegroup:")
	if !isAlias {
		return []string{name}
	}

	group := resourceGroups[alias]
	resources = strings.Fields(group.resources)

	for included := range strings.FieldsSeq(group.includes) {
		resources = append(resources, expand("resourcegroup:"+included)...)
	}

	return resources
}
