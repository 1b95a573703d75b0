package harness

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/refuse"
)

// Authorize returns nil if the reader may apply a verb to a resource in a scope: by a binding in the namespace of that
// scope or of one that contains it, or by a cluster-wide one. The refusal does not say whether the scope exists.
func Authorize(reader kinds.Reader, verb, resource string, scope Scope) error {
	if err := scope.Check(); err != nil {
		return err
	}

	access := accessTo(verb, resource)

	for _, holder := range scope.lineage() {
		if access.Namespace = holder.Namespace(); rbac.Allows(reader, access) && standsForScope(reader, access.Namespace) {
			return nil
		}
	}

	if access.Namespace = ""; rbac.Allows(reader, access) {
		return nil
	}

	return refuse.Forbiddenf(
		"user %q cannot %s %s in Harness %s: that takes a role in the namespace %s",
		reader.Subject().Name, verb, access.Resource, scope.described(), scope.Namespace())
}

func accessTo(verb, resource string) kinds.Access {
	parsed := schema.ParseGroupResource(resource)

	return kinds.Access{Verb: verb, Group: parsed.Group, Resource: parsed.Resource}
}

// standsForScope is false of a namespace that is on its way out, and of one that a user has asked for as a project.
func standsForScope(view kinds.View, namespace string) bool {
	record := view.Get(namespaceKey(namespace))

	return record != nil && !record.Deleting && !bool(*kinds.Derived(record, isRequested))
}

// requested is asked of a namespace on every request, and so is kept with it.
type requested bool

func isRequested(namespace *kinds.Record) *requested {
	return new(requested(namespace.Get(`metadata.annotations.openshift\.io/requester`).Exists()))
}

// sight is what a reader may see of one resource: all that is in the scopes where it may get that, and all that is in
// the scopes above them, which is there for it to use.
type sight struct {
	reader   kinds.Reader
	resource string
	// granted holds the scopes in whose own namespaces the reader may get the resource.
	granted []Scope
}

func sightOf(reader kinds.Reader, resource string) sight {
	s := sight{reader: reader, resource: resource}
	bound, _ := rbac.Reach(reader, accessTo("get", resource))

	for _, namespace := range bound {
		if scope, ok := scopeAt(reader, namespace); ok && Authorize(reader, "get", resource, scope) == nil {
			s.granted = append(s.granted, scope)
		}
	}

	return s
}

// check returns nil if the reader sees what is in a scope.
func (s sight) check(scope Scope) error {
	if scope.Check() == nil && slices.ContainsFunc(s.granted, scope.Contains) {
		return nil
	}

	return Authorize(s.reader, "get", s.resource, scope)
}

func (s sight) takesIn(scope Scope) bool { return s.check(scope) == nil }
