package rbac

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/decklog/decklog/kinds"
)

// maxHeld bounds the work of checking a grant, which can fall to the one goroutine that commits.
const maxHeld = 2 * maxPermissions

// permission is a resource rule that has been broken down. anyName tells it from one for the empty name.
type permission struct {
	verb, group, resource, name string
	anyName                     bool
}

func permissionOf(part rbacv1.PolicyRule) permission {
	single := permission{verb: part.Verbs[0], group: part.APIGroups[0], resource: part.Resources[0], anyName: true}
	if len(part.ResourceNames) > 0 {
		single.name, single.anyName = part.ResourceNames[0], false
	}

	return single
}

// holdings is what a subject holds in one place. Its author controls both sides of a grant, so asking whether
// something is held must not take longer the more is.
type holdings struct {
	resources map[permission]bool
	paths     []rbacv1.PolicyRule
	// partial means that the subject holds more than [maxHeld], and the rest was not looked at.
	partial bool
}

func holdingsOf(reader kinds.Reader, namespace string) *holdings {
	held, counted, count := &holdings{resources: map[permission]bool{}}, map[*kinds.Record]bool{}, 0

	for grant := range grantsOf(reader, namespace) {
		if counted[grant.role] {
			continue
		}

		if held.partial = count > maxHeld; held.partial {
			break
		}

		counted[grant.role] = true

		for _, whole := range grant.rules {
			for _, part := range validation.BreakdownRule(whole) {
				if count++; len(part.NonResourceURLs) > 0 {
					held.paths = append(held.paths, part)
				} else {
					held.resources[permissionOf(part)] = true
				}
			}
		}
	}

	return held
}

// covers reports whether a broken-down rule is held. A wildcard is covered only by a wildcard.
func (h *holdings) covers(part rbacv1.PolicyRule) bool {
	if len(part.NonResourceURLs) > 0 {
		covered, _ := validation.Covers(h.paths, []rbacv1.PolicyRule{part})

		return covered
	}

	wanted := permissionOf(part)

	resources := []string{wanted.resource, "*"}
	if _, subresource, ok := strings.Cut(wanted.resource, "/"); ok {
		resources = append(resources, "*/"+subresource)
	}

	for _, verb := range []string{wanted.verb, "*"} {
		for _, group := range []string{wanted.group, "*"} {
			for _, resource := range resources {
				if h.resources[permission{verb, group, resource, "", true}] ||
					h.resources[permission{verb, group, resource, wanted.name, wanted.anyName}] {
					return true
				}
			}
		}
	}

	return false
}
