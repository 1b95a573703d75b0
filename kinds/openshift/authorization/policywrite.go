package authorization

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// change is what a write to a policy does to one member.
type change struct {
	verb string
	// key has no name on a create, as in a request.
	key   events.Key
	apply func() error
}

// write carries the difference between two policies over to their members.
func (p *policy) write(tx kinds.Transaction, object, old *kinds.Object) error {
	if object != nil {
		if err := p.admit(tx, object, old); err != nil {
			return err
		}
	}

	changes, err := p.diff(tx, object, old)
	if err != nil {
		return err
	}

	// All are authorized first, since one of them may take away the right to make the next.
	for _, change := range changes {
		if err := rbac.Authorize(tx, p.members.kind.Access(change.verb, change.key, "")); err != nil {
			return err
		}
	}

	for _, change := range changes {
		if err := change.apply(); err != nil {
			return err
		}
	}

	return nil
}

// admit gives a new policy the only name that it can have, and checks what lies outside the members.
func (p *policy) admit(tx kinds.Transaction, object, old *kinds.Object) error {
	rolesIn, path := namespaceIn(object, "policyRef"), field.NewPath("policyRef", "namespace")

	if tx.Command().Action == events.Create {
		object.Name = p.nameFor(rolesIn)
	}

	if problems := slices.Concat(
		typed.If(rolesIn != "" && rolesIn != object.Namespace,
			field.Invalid(path, rolesIn, "must be empty, for cluster roles, or the object's own namespace")),
		typed.If(old != nil && rolesIn != namespaceIn(old, "policyRef"), field.Invalid(path, rolesIn, "field is immutable")),
		typed.If(old == nil && object.Name != p.nameFor(rolesIn),
			field.Invalid(field.NewPath("metadata", "name"), object.Name, "must be "+p.nameFor(rolesIn))),
	); len(problems) > 0 {
		return apierrors.NewInvalid(p.kind.GroupKind(), object.Name, problems)
	}

	if old == nil && p.get(tx, p.kind.Key(object.Namespace, object.Name)) != nil {
		return apierrors.NewAlreadyExists(p.kind.GroupResource(), object.Name)
	}

	delete(object.Annotations, corev1.LastAppliedConfigAnnotation)

	if len(object.Labels)+len(object.Annotations)+len(object.Finalizers)+len(object.OwnerReferences) > 0 {
		tx.Warn("a " + p.kind.Kind + " keeps no labels, annotations, finalizers or owners; set them on its members")
	}

	if len(p.entriesOf(object)) == 0 {
		tx.Warn("a " + p.kind.Kind + " exists only while it has a member")
	}

	return nil
}

func (p *policy) diff(tx kinds.Transaction, object, old *kinds.Object) (changes []change, err error) {
	wanted, err := p.membersOf(object)
	if err != nil {
		return nil, err
	}

	present, err := p.membersOf(old)
	if err != nil {
		return nil, err
	}

	kind := p.members.kind

	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		member, was := wanted[name], present[name]

		switch {
		case was == nil && old != nil && member.ResourceVersion != "":
			// A policy's version does not rise when a member is deleted, so this is how a stale copy shows.
			return nil, apierrors.NewConflict(p.kind.GroupResource(), old.Name,
				errors.New("its member "+name+" has been deleted; apply your changes to the latest version and try again"))
		case was == nil:
			member.ResourceVersion = ""
			changes = append(changes, change{"create", kind.Key(member.Namespace, ""), func() error {
				return tx.Create(kind, member)
			}})
		case !isSame(member, was):
			changes = append(changes, change{"update", kind.Key(member.Namespace, name), func() error {
				return tx.Update(kind, member, was, intentOf(tx))
			}})
		}
	}

	for _, name := range slices.Sorted(maps.Keys(present)) {
		switch was := present[name]; {
		case wanted[name] != nil:
		case p.letsAdministratorIn(name):
			tx.Warn(name + " was kept, since the administrator's rights come from it; delete it by its own name if you mean to")
		default:
			changes = append(changes, change{"delete", kind.Key(was.Namespace, name), func() error {
				return kind.Virtual.Write(tx, nil, was)
			}})
		}
	}

	return changes, nil
}

// letsAdministratorIn reports whether a member is one without which nobody could undo the write.
func (p *policy) letsAdministratorIn(member string) bool {
	if p.binds {
		return !p.kind.Namespaced && member == rbac.AdministratorBinding().Name
	}

	return !p.kind.Namespaced && member == rbac.AdministratorRole().Name
}

func (p *policy) entriesOf(object *kinds.Object) []document.Value {
	entries, _ := object.Content[p.listField].([]document.Value)

	return entries
}

// membersOf returns the members of a conformed policy by name, and none for nil.
func (p *policy) membersOf(object *kinds.Object) (map[string]*kinds.Object, error) {
	members := map[string]*kinds.Object{}
	if object == nil {
		return members, nil
	}

	for i, value := range p.entriesOf(object) {
		entry, _ := value.(document.Tree)
		name, _ := entry["name"].(string)
		tree, _ := entry[p.memberField].(document.Tree)

		member, _, err := kinds.FromTree(tree)
		if err != nil {
			return nil, err
		}

		typed.Fill(&member.Name, name)
		typed.Fill(&member.Namespace, object.Namespace)

		path := field.NewPath(p.listField).Index(i)
		inner, rolesIn := path.Child(p.memberField), namespaceIn(member, "roleRef")

		if problems := slices.Concat(
			typed.Required(path.Child("name"), name),
			typed.If(members[name] != nil, field.Duplicate(path.Child("name"), name)),
			typed.If(member.Name != name, field.Invalid(inner.Child("metadata", "name"), member.Name, "must be the entry's name")),
			typed.If(member.Namespace != object.Namespace,
				field.Invalid(inner.Child("metadata", "namespace"), member.Namespace, "must be the policy's namespace")),
			typed.If(rolesIn != namespaceIn(object, "policyRef"),
				field.Invalid(inner.Child("roleRef", "namespace"), rolesIn, "must be policyRef.namespace")),
		); len(problems) > 0 {
			return nil, apierrors.NewInvalid(p.kind.GroupKind(), object.Name, problems)
		}

		members[name] = member
	}

	return members, nil
}

// namespaceIn returns the namespace in one of an object's references. It is empty if there is no such reference.
func namespaceIn(object *kinds.Object, reference string) string {
	namespace, _, _ := unstructured.NestedString(object.Content, reference, "namespace")

	return namespace
}

// isSame compares what a client can set.
func isSame(a, b *kinds.Object) bool {
	settable := func(object *kinds.Object) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Labels: object.Labels, Annotations: object.Annotations,
			Finalizers: object.Finalizers, OwnerReferences: object.OwnerReferences,
		}
	}

	return document.Equal(a.Content, b.Content) && equality.Semantic.DeepEqual(settable(a), settable(b))
}
