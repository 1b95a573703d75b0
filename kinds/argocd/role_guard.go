package argocd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
)

// grants is the part of a project that says who may do what.
type grants struct {
	Roles            []message.ProjectRole `json:"roles"`
	SourceNamespaces []string              `json:"sourceNamespaces"`
}

// grantsOf takes a conformed project, or nil. What it cannot read, validation refuses.
func grantsOf(project *kinds.Object) (read grants) {
	if project != nil {
		spec, _ := project.Content["spec"].(document.Tree)
		_, _ = kinds.Unmarshal(document.Tree{"roles": spec["roles"], "sourceNamespaces": spec["sourceNamespaces"]}, &read)
	}

	return read
}

// guardRoles refuses a change to who may do what, unless its author holds all that the project then grants, or may
// escalate. All of it, since even dropping a role can lift a denial from another.
func guardRoles(ctx kinds.Context, kind *kinds.Kind, object, old *kinds.Object) error {
	key, wanted, before := kind.Key(object.Namespace, object.Name), grantsOf(object), grantsOf(old)
	opens := !sets.New(before.SourceNamespaces...).HasAll(wanted.SourceNamespaces...)

	if !opens && slices.EqualFunc(wanted.Roles, before.Roles, grantTheSame) {
		return nil
	}

	needed := wanted.accesses(key)

	// Whoever can create applications in a source namespace can then do so in this project.
	if opens {
		needed = append(needed, accessTo(Applications, "create", events.Key{Namespace: key.Namespace}))
	}

	return mustHold(ctx, key, needed)
}

func grantTheSame(a, b message.ProjectRole) bool {
	return a.Name == b.Name && slices.Equal(a.Policies, b.Policies) && slices.Equal(a.Groups, b.Groups)
}

// accesses returns what RBAC would have to allow for all that the roles do, whatever they deny.
func (g grants) accesses(project events.Key) (needed []kinds.Access) {
	allowing := make([]policy, 0, len(g.Roles))

	for _, role := range g.Roles {
		allowing = append(allowing, slices.DeleteFunc(policiesOf(project.Name, &role), policy.denies)...)
	}

	for _, verb := range roleVerbs {
		namespaces, roams := sets.New[string](), false

		for _, policy := range allowing {
			switch {
			case !policy.concerns(verb):
			case isOneNamespace(policy.namespace):
				namespaces.Insert(policy.namespace)
			default:
				namespaces.Insert(project.Namespace)
				roams = roams || policy.namespace != "" || strings.Contains(policy.name, "*")
			}
		}

		if roams {
			namespaces.Insert(g.SourceNamespaces...)
		}

		needed = append(needed, onApplicationsIn(verb, sets.List(namespaces))...)
	}

	needed = append(needed, onEntries(allowing, project.Namespace)...)

	if len(g.Roles) > 0 {
		needed = append(needed, accessTo(Projects, "get", project))
	}

	return needed
}

// onApplicationsIn asks for a verb across the cluster where a pattern could come to match any namespace.
func onApplicationsIn(verb string, patterns []string) (needed []kinds.Access) {
	for _, namespace := range patterns {
		if !isOneNamespace(namespace) {
			return []kinds.Access{accessTo(Applications, verb, events.Key{})}
		}

		needed = append(needed, accessTo(Applications, verb, events.Key{Namespace: namespace}))
	}

	return needed
}

func isOneNamespace(pattern string) bool { return len(validation.IsDNS1123Label(pattern)) == 0 }

// mustHold counts only what the reader has by RBAC, so that no role can be used to widen itself.
func mustHold(reader kinds.Reader, project events.Key, needed []kinds.Access) error {
	refuse := func(reason string) error {
		return apierrors.NewForbidden(schema.ParseGroupResource(Projects), project.Name, errors.New(reason))
	}

	// A token that may not bind a role may not do the same by other means.
	binding := kinds.Access{Verb: "create", Group: rbacv1.GroupName, Resource: "rolebindings", Namespace: project.Namespace}
	if !rbac.InScope(reader, binding) {
		return refuse(fmt.Sprintf("the token's scopes %v prevent it from granting access", reader.Subject().Scopes))
	}

	// A project can reach beyond its namespace, so that verb counts only if it is held cluster-wide.
	if rbac.Allows(reader, accessTo(Projects, "escalate", events.Key{Name: project.Name})) {
		return nil
	}

	for _, access := range needed {
		if rbac.Allows(reader, access) {
			continue
		}

		where := "every namespace"
		if access.Namespace != "" {
			where = fmt.Sprintf("the namespace %q", access.Namespace)
		}

		return refuse(fmt.Sprintf("user %q is attempting to grant permissions not currently held, such as %s on %s in %s",
			reader.Subject().Name, access.Verb, access.Resource, where))
	}

	return nil
}
