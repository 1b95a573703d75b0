package engine

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// reinstate makes one write of a restore, under the rules for any other. The object gets back the field managers
// that it had, and none for the restore, so whoever applied it then can apply it again.
func (t *transaction) reinstate(step *reinstatement) error {
	kind, object := step.kind, step.wanted
	if object == nil {
		return t.delete(kind, t.Get(step.key), metav1.DeleteOptions{})
	}

	if object.DeletionTimestamp != nil {
		object.Finalizers = finalizersFor(new(metav1.DeletePropagationBackground), object.Finalizers)
	}

	object.UID, object.ResourceVersion = "", ""
	object.DeletionTimestamp, object.DeletionGracePeriodSeconds = nil, nil
	step.keepPresent()

	dropped, err := kind.Schema.Conform(object)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("%s no longer fits its kind: %v", describe(step.key), err))
	}

	for _, path := range dropped {
		t.Warn(fmt.Sprintf("%s: %s is left out, since the kind no longer has that field", describe(step.key), path))
	}

	if step.live != nil {
		object.ResourceVersion = step.live.ResourceVersion

		return t.admitChange(kind, object, step.live, events.Restored)
	}

	if err := t.checkContainers(kind, object); err != nil {
		return err
	}

	return t.admitAs(kind, object, t.uidOf(step), events.Restored)
}

// presentFields are the top-level fields that a restore leaves as they are: they report on the world, or ask for
// something to be done in it, and the world is not put back.
func presentFields(kind *kinds.Kind) []string { return append([]string{"status"}, kind.Orders...) }

func (r *reinstatement) keepPresent() {
	live := r.live
	if live == nil {
		live = r.kind.NewObject("", "")

		// Where status is a field like any other, the schema may require it.
		if status, had := r.wanted.Content["status"]; had && (!r.kind.HasStatus || r.kind.RestoredStatus != kinds.NoStatus) {
			live.Content["status"] = status
		}
	}

	for _, name := range presentFields(r.kind) {
		if value, has := live.Content[name]; has {
			r.wanted.Content[name] = value
		} else {
			delete(r.wanted.Content, name)
		}
	}

	ownsStatus := func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == kinds.StatusSubresource }
	r.wanted.ManagedFields = slices.DeleteFunc(r.wanted.ManagedFields, ownsStatus)

	for _, entry := range live.ManagedFields {
		if ownsStatus(entry) {
			r.wanted.ManagedFields = append(r.wanted.ManagedFields, entry)
		}
	}
}

// uidOf returns the uid that an object has once its step is taken, which its dependents may need earlier.
func (t *transaction) uidOf(step *reinstatement) types.UID {
	if step.live != nil {
		return step.live.UID
	}

	if step.uid == "" {
		step.uid = t.newUID()
	}

	return step.uid
}

// repairOwners points each owner reference at whichever object will have the owner's name, and drops it if none
// will. Left as it was, it would have the garbage collector undo the restore.
func (t *transaction) repairOwners(step *reinstatement, planned map[events.Key]*reinstatement) error {
	var kept []metav1.OwnerReference

	for _, reference := range step.wanted.OwnerReferences {
		key, known, err := ownerKey(t.registry, t, step.key.Namespace, reference)
		if err == nil && known {
			reference.UID, err = t.successor(key, reference.UID, planned[key])
		}

		switch {
		case err != nil:
			return err
		case reference.UID == "":
			t.Warn(fmt.Sprintf("%s: the reference to its owner %s is dropped, since that is gone",
				describe(step.key), describe(key)))
		default:
			kept = append(kept, reference)
		}
	}

	step.wanted.OwnerReferences = kept

	return nil
}

// successor returns the uid of the object that stands in for an owner, or none.
func (t *transaction) successor(key events.Key, uid types.UID, step *reinstatement) (types.UID, error) {
	owner := t.Get(key)

	switch {
	case step != nil && step.wanted != nil:
		return t.uidOf(step), nil
	case step != nil || owner == nil || owner.Deleting:
		return "", nil
	case owner.UID == string(uid):
		return uid, nil
	}

	// Anyone can write a reference to anything, and must not learn a uid by restoring it.
	kind, err := t.registry.Find(t, key.Resource, "")
	if err != nil || !rbac.Allows(t, kind.Access("get", key, "")) {
		return "", err
	}

	return types.UID(owner.UID), nil
}

func describe(key events.Key) string { return key.Resource + "/" + key.Name }
