package argocd

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// The verbs on applications that are Argo CD's own.
const (
	// SyncVerb is the right to start, roll back and stop a sync.
	SyncVerb = "sync"
	// OverrideVerb is the right to sync something other than what the spec names.
	OverrideVerb = "override"
)

// ControlNamespace returns the namespace that holds the projects, repositories and clusters for the applications of
// a namespace.
func ControlNamespace(view kinds.View, namespace string) string {
	if record := view.Get(events.Key{Resource: "namespaces", Name: namespace}); record != nil {
		if _, found := slices.BinarySearch(record.Terms, kinds.LabelTerm(ControlLabel, "true")); found {
			return namespace
		}
	}

	return Namespace
}

// Authorize returns nil if the reader may apply a verb to an application that is, or would be, in a project: by
// RBAC, or else by that project's roles. The refusal is RBAC's, and so says nothing about the project.
func Authorize(reader kinds.Reader, verb string, application events.Key, project string) error {
	access := accessTo(Applications, verb, application)

	refusal := rbac.Authorize(reader, access)
	if refusal == nil {
		return nil
	}

	if rolesFor(reader, application.Namespace, project).allow(verb, application) && rbac.InScope(reader, access) {
		return nil
	}

	return refusal
}

// AuthorizeProject returns nil if the reader may apply a verb to a project. Whoever holds one of its roles may get it.
func AuthorizeProject(reader kinds.Reader, verb string, project events.Key) error {
	access := accessTo(Projects, verb, project)

	refusal := rbac.Authorize(reader, access)
	if refusal != nil && verb == "get" && rolesHeld(reader, project) != nil && rbac.InScope(reader, access) {
		return nil
	}

	return refusal
}

// Visible returns a function that reports whether the reader may list or get an application or a project. It
// remembers what it learns of each namespace and project, so it is for one goroutine and one state. A watch needs
// a new one whenever its permit is in doubt.
func Visible(reader kinds.Reader) func(*kinds.Record) bool {
	sights := map[events.Scope]*sight{}

	return func(record *kinds.Record) bool {
		scope := events.Scope{Resource: record.Key.Resource, Namespace: record.Key.Namespace}
		if sights[scope] == nil {
			sights[scope] = newSight(reader, scope)
		}

		return sights[scope].takesIn(record)
	}
}

// sight is what a reader may see of one resource in one namespace.
type sight struct {
	reader kinds.Reader
	whole  bool
	// named holds the names that RBAC has rules for.
	named sets.Set[string]
	// inScope means that the reader's token does not keep it from what roles grant.
	inScope bool
	// roles holds, by project, the reader's roles that reach the namespace.
	roles map[string]*heldRoles
}

func newSight(reader kinds.Reader, scope events.Scope) *sight {
	all := events.Key{Namespace: scope.Namespace}
	get, list := accessTo(scope.Resource, "get", all), accessTo(scope.Resource, "list", all)

	if rbac.Allows(reader, list) || rbac.Allows(reader, get) {
		return &sight{whole: true}
	}

	return &sight{
		reader: reader, named: rbac.Names(reader, get), inScope: rbac.InScope(reader, get), roles: map[string]*heldRoles{},
	}
}

func (s *sight) takesIn(record *kinds.Record) bool {
	switch key := record.Key; {
	case s.whole || s.named.Has(key.Name):
		return true
	case !s.inScope:
		return false
	case key.Resource == Projects:
		return rolesHeld(s.reader, key) != nil
	default:
		return s.rolesIn(key.Namespace, record.Get("spec.project").Str).allow("get", key)
	}
}

func (s *sight) rolesIn(namespace, project string) *heldRoles {
	held, known := s.roles[project]
	if !known {
		held = rolesFor(s.reader, namespace, project)
		s.roles[strings.Clone(project)] = held
	}

	return held
}

// rolesFor returns the reader's roles in a project, if that takes applications from a namespace.
func rolesFor(reader kinds.Reader, namespace, project string) *heldRoles {
	held := rolesHeld(reader, ProjectKey(ControlNamespace(reader, namespace), cmp.Or(project, DefaultProject)))
	if held == nil || !isOpenTo(held.project, namespace) {
		return nil
	}

	return held
}

func accessTo(resource, verb string, key events.Key) kinds.Access {
	return kinds.Access{
		Verb: verb, Group: Group, Resource: strings.TrimSuffix(resource, "."+Group), Namespace: key.Namespace, Name: key.Name,
	}
}
