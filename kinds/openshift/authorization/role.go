package authorization

import (
	"fmt"
	"slices"
	"strings"

	authorizationv1 "github.com/openshift/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/legacy"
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
	rules := showAsWritten(stored)

	delete(stored.Annotations, legacy.RulesAnnotation)

	return typed.Object(&authorizationv1.ClusterRole{
		ObjectMeta: stored.ObjectMeta, Rules: rules, AggregationRule: stored.AggregationRule,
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
	path, written := field.NewPath("rules"), 0

	problems := typed.Each(path, rules, func(path *field.Path, rule *authorizationv1.PolicyRule) field.ErrorList {
		if isKeptAsWritten(*rule) {
			written++
		}

		return typed.Each(path.Child("resources"), rule.Resources, func(path *field.Path, resource *string) field.ErrorList {
			return typed.If(len(expand(*resource)) == 0, field.Invalid(path, *resource, "no such resource group"))
		})
	})

	return append(problems, typed.If(written > maxWritten, field.Invalid(path, written, fmt.Sprintf(
		"at most %d may have attributeRestrictions, or both resources and nonResourceURLs", maxWritten)))...)
}

func storeRole(tx kinds.Transaction, key events.Key, object, _ *kinds.Object) error {
	role, err := typed.Load[authorizationv1.ClusterRole](object)
	if err != nil {
		return err
	}

	var (
		rules   []rbacv1.PolicyRule
		written []writtenRule
	)

	// A legacy client cannot name a group, and a project's admin holds nothing in all of them.
	narrows := tx.Command().Legacy &&
		!rbac.Allows(tx, kinds.Access{Verb: "*", Group: "*", Resource: "*", Namespace: key.Namespace})

	for i, rule := range role.Rules {
		translated := storedRules(rule)

		switch {
		case len(translated) == 0:
			tx.Warn(fmt.Sprintf("rules[%d] grants nothing: no request meets its attributeRestrictions", i))

			fallthrough
		case isKeptAsWritten(rule):
			written = append(written, writtenRule{At: len(rules), Rule: rule})
		case narrows && len(rule.APIGroups) == 0 && len(rule.Resources) > 0:
			translated = byGroup(tx.Registry(), translated[0])
		}

		rules = append(rules, translated...)
	}

	if err := keepAsWritten(&role.ObjectMeta, written); err != nil {
		return err
	}

	return typed.Put(tx, key, intentOf(tx), func(stored *rbacv1.ClusterRole) {
		setMetadata(&stored.ObjectMeta, role.ObjectMeta)
		stored.Rules, stored.AggregationRule = rules, role.AggregationRule
	})
}

// byGroup returns a rule for each group that serves one of a rule's resources.
func byGroup(registry *kinds.Registry, whole rbacv1.PolicyRule) (parts []rbacv1.PolicyRule) {
	for _, resource := range whole.Resources {
		plural, _, _ := strings.Cut(resource, "/")
		group := groupOf(registry, plural)

		i := slices.IndexFunc(parts, func(part rbacv1.PolicyRule) bool { return part.APIGroups[0] == group })
		if i < 0 {
			i = len(parts)
			parts = append(parts, rbacv1.PolicyRule{
				Verbs: whole.Verbs, APIGroups: []string{group}, ResourceNames: whole.ResourceNames,
			})
		}

		parts[i].Resources = append(parts[i].Resources, resource)
	}

	return parts
}

// storedRules returns two rules for one that names both resources and paths, which RBAC keeps apart.
func storedRules(rule authorizationv1.PolicyRule) (stored []rbacv1.PolicyRule) {
	if isRestricted(rule) {
		return grantedUnderRestriction(rule)
	}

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
