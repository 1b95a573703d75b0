package argocd

import (
	"slices"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/refuse"
)

// Authorize returns nil if the reader may apply a verb to what is, or would be, registered at an address: by RBAC or,
// if that is scoped to a project, by the project's roles.
func (s Store) Authorize(reader kinds.Reader, verb, project, address string) error {
	access := kinds.Access{Verb: verb, Group: Group, Resource: secretTypes[s.Type].resource, Namespace: s.Namespace}

	refusal := explained(s.authority()(reader, access))
	if refusal == nil || project == "" || secretTypes[s.Type].isTemplate || !rbac.InScope(reader, access) {
		return refusal
	}

	// Whoever holds a role can see these in the detailed project anyway.
	held := rolesHeld(reader, ProjectKey(s.Namespace, project))
	if held != nil && (verb == "get" && s.Type != WriteRepositorySecret || held.allowEntry(access, address)) {
		return nil
	}

	return refusal
}

func (s Store) authority() func(kinds.Reader, kinds.Access) error {
	if s.Authority != nil {
		return s.Authority
	}

	return rbac.Authorize
}

// allowEntry reports whether one of the policies allows an access to a repository or a cluster, and none denies it.
func (h *heldRoles) allowEntry(access kinds.Access, address string) (allowed bool) {
	for _, policy := range h.policies {
		if !policy.isAbout(access) || policy.namespace != "" || !Matches(policy.name, address) {
			continue
		}

		if !policy.allows {
			return false
		}

		allowed = true
	}

	return allowed
}

func (p policy) isAbout(access kinds.Access) bool {
	return p.resource == access.Resource && (p.action == access.Verb || p.action == "*")
}

// onEntries returns what RBAC would have to allow for all that some policies do to repositories and clusters.
func onEntries(policies []policy, namespace string) (needed []kinds.Access) {
	for _, resource := range []string{"clusters", "repositories"} {
		for _, verb := range []string{"create", "update", "delete"} {
			access := kinds.Access{Verb: verb, Group: Group, Resource: resource, Namespace: namespace}
			if slices.ContainsFunc(policies, func(p policy) bool { return p.isAbout(access) }) {
				needed = append(needed, access)
			}
		}
	}

	return needed
}

// sees returns a function that reports whether the reader may get what is scoped to a project, or to none.
func (s Store) sees(reader kinds.Reader) func(project string) bool {
	return remembered(func(project string) bool { return s.Authorize(reader, "get", project, "") == nil })
}

// requireSecrets refuses something that would put credentials which the reader cannot read at its disposal.
func (s Store) requireSecrets(reader kinds.Reader, what string) error {
	if s.authority()(reader, kinds.Access{Verb: "get", Resource: secrets, Namespace: s.Namespace}) == nil {
		return nil
	}

	return refuse.Forbiddenf("permission denied: %s takes the right to get the Secrets of namespace %s", what, s.Namespace)
}
