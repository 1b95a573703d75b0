package argocd

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/structural"
)

// holds reports whether a subject is one of a role's tokens, or is in one of its groups.
func holds(subject *kinds.Subject, project events.Key, role *message.ProjectRole) bool {
	if acting, isRole := rbac.ParseProjectRole(subject.Name); isRole {
		return acting == rbac.ProjectRole{Project: project, Name: role.Name}
	}

	// Argo CD wants quotes around a group that has a comma in its name.
	return slices.ContainsFunc(role.Groups, func(group string) bool {
		return slices.Contains(subject.Groups, strings.Trim(group, `"`))
	})
}

// policiesOf passes over a line that is not the role's, which only those of [withoutStrays] can be.
func policiesOf(project string, role *message.ProjectRole) (policies []policy) {
	for _, line := range role.Policies {
		if policy, err := parsePolicy(project, role.Name, line); err == nil {
			policies = append(policies, policy)
		}
	}

	return policies
}

// heldRoles is what a subject has by the roles of one project. Nil is nothing.
type heldRoles struct {
	project  *message.Project
	policies []policy
}

// rolesHeld returns nil if the reader holds no role of a project. As with a binding, one that has been deleted grants
// nothing while a finalizer keeps it.
func rolesHeld(reader kinds.Reader, key events.Key) (held *heldRoles) {
	record := reader.Get(key)
	if record == nil || record.Deleting {
		return nil
	}

	project := kinds.Parsed[message.Project](record)

	for _, role := range project.Spec.Roles {
		if !holds(reader.Subject(), key, &role) {
			continue
		}

		if held == nil {
			held = &heldRoles{project: project}
		}

		held.policies = append(held.policies, policiesOf(key.Name, &role)...)
	}

	return held
}

// actionOfVerb has the verbs that Argo CD counts as another.
var actionOfVerb = map[string]string{"list": "get", "watch": "get", "patch": "update"}

// allow reports whether one of the policies allows a verb, and none denies it.
func (h *heldRoles) allow(verb string, application events.Key) (allowed bool) {
	if action, differs := actionOfVerb[verb]; differs {
		verb = action
	}

	if h == nil || !slices.Contains(roleVerbs, verb) {
		return false
	}

	isOwnNamespace := application.Namespace == h.project.Metadata.Namespace

	for _, policy := range h.policies {
		if policy.concerns(verb) && policy.names(application.Namespace, application.Name, isOwnNamespace) {
			if !policy.allows {
				return false
			}

			allowed = true
		}
	}

	return allowed
}

// enforceRoles gives the kind of projects what their roles need, whichever API writes them.
func enforceRoles(project *kinds.Kind, schema *structural.Schema) {
	project.Schema, project.Guard, project.Accompany = schemaWithRoles{schema}, guardRoles, revokeUnlisted
	project.Actions = map[events.Action]*kinds.Action{
		IssueToken: tokenAction((*tokenCommand).issue), RevokeToken: tokenAction((*tokenCommand).revoke),
	}
}

type schemaWithRoles struct{ *structural.Schema }

func (s schemaWithRoles) Admit(ctx kinds.Context, object, old *kinds.Object) field.ErrorList {
	if problems := s.Schema.Admit(ctx, object, old); len(problems) > 0 {
		return problems
	}

	if action := ctx.Command().Action; old != nil && action != RevokeToken && action != events.Restore {
		keepTokens(object, old)
	}

	roles := grantsOf(object).Roles
	mirrorTokens(object, roles)

	return validateRoles(object.Name, withoutStrays(object.Name, roles))
}
