package rbac

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// The scopes of a token. A role scope, "role:CLUSTERROLE:NAMESPACE", has "*" for every namespace, and leaves out
// what could lead to more rights unless it ends in ":!".
const (
	ScopeFull           = "user:full"
	ScopeInfo           = "user:info"
	ScopeCheckAccess    = "user:check-access"
	ScopeProjects       = "user:list-projects"
	ScopeScopedProjects = "user:list-scoped-projects"
)

var userScopes = map[string][]rbacv1.PolicyRule{
	ScopeInfo:           selfRules,
	ScopeCheckAccess:    selfReviewRules,
	ScopeScopedProjects: projectListRules,
	ScopeProjects:       append([]rbacv1.PolicyRule{rule("get", "", "namespaces")}, projectListRules...),
}

// RoleScope is a scope that is limited to what a cluster role allows.
type RoleScope struct {
	Role, Namespace string
	Escalating      bool
}

// ParseRoleScope reads a role scope. A role's name may hold colons, and a namespace's may not.
func ParseRoleScope(scope string) (parsed RoleScope, ok bool) {
	rest, ok := strings.CutPrefix(scope, "role:")
	rest, parsed.Escalating = strings.CutSuffix(rest, ":!")

	split := strings.LastIndexByte(rest, ':')
	if !ok || split <= 0 || split == len(rest)-1 {
		return RoleScope{}, false
	}

	parsed.Role, parsed.Namespace = rest[:split], rest[split+1:]

	return parsed, true
}

// IsScope reports whether a token can have a scope.
func IsScope(scope string) bool {
	_, isRole := ParseRoleScope(scope)

	return isRole || scope == ScopeFull || userScopes[scope] != nil
}

// IsNarrowed reports whether a subject's token has fewer rights than its user.
func IsNarrowed(subject *kinds.Subject) bool {
	return len(subject.Scopes) > 0 && !slices.Contains(subject.Scopes, ScopeFull)
}

// InScope reports whether the reader's token lets it use an access, if it holds that.
func InScope(reader kinds.Reader, access kinds.Access) bool { return scopesOf(reader).cover(access) }

// scopes are a token's scopes with their rules looked up. Nil covers everything.
type scopes []resolvedScope

type resolvedScope struct {
	RoleScope

	rules []rbacv1.PolicyRule
}

func scopesOf(reader kinds.Reader) scopes {
	if !IsNarrowed(reader.Subject()) {
		return nil
	}

	everywhere := RoleScope{Namespace: "*", Escalating: true}
	resolved := scopes{{everywhere, discoveryRules}}

	for _, scope := range reader.Subject().Scopes {
		if role, isRole := ParseRoleScope(scope); isRole {
			record := reader.Get(events.Key{Resource: ClusterRoles, Name: role.Role})
			resolved = append(resolved, resolvedScope{role, RulesOfRole(reader, record)})
		} else {
			resolved = append(resolved, resolvedScope{everywhere, userScopes[scope]})
		}
	}

	return resolved
}

func (s scopes) cover(access kinds.Access) bool {
	return s == nil || slices.ContainsFunc(s, func(scope resolvedScope) bool {
		return (scope.Namespace == "*" || scope.Namespace == access.Namespace) && (scope.Escalating || !escalates(access)) &&
			anyAllows(scope.rules, access)
	})
}

// escalates reports whether an access could give its holder a credential, or change who may do what.
func escalates(access kinds.Access) bool {
	switch access.Group {
	case rbacv1.GroupName, "oauth.openshift.io", "*":
		return true
	case "authorization.openshift.io":
		return !strings.HasSuffix(access.Resource, "reviews")
	case "user.openshift.io":
		return !slices.Contains([]string{"get", "list", "watch"}, access.Verb)
	default:
		return access.Verb == "impersonate" || access.Group == "" &&
			(access.Resource == "secrets" || access.Resource == "*" || access.Subresource == "token")
	}
}

// narrowed returns the parts of rules that the reader's scopes cover. A wildcard that a scope covers only in
// part is left out, so the result can fall short of what is allowed, and never exceeds it.
func narrowed(reader kinds.Reader, namespace string, rules []rbacv1.PolicyRule) (kept []rbacv1.PolicyRule) {
	within := scopesOf(reader)
	if within == nil {
		return rules
	}

	for _, whole := range rules {
		for _, part := range validation.BreakdownRule(whole) {
			if within.cover(accessOf(part, namespace)) {
				kept = append(kept, part)
			}
		}
	}

	return kept
}

// accessOf returns the one thing that a broken-down rule allows.
func accessOf(part rbacv1.PolicyRule, namespace string) kinds.Access {
	access := kinds.Access{Verb: part.Verbs[0]}

	if len(part.NonResourceURLs) > 0 {
		access.Path = part.NonResourceURLs[0]

		return access
	}

	access.Group, access.Namespace = part.APIGroups[0], namespace
	access.Resource, access.Subresource, _ = strings.Cut(part.Resources[0], "/")

	if len(part.ResourceNames) > 0 {
		access.Name = part.ResourceNames[0]
	}

	return access
}
