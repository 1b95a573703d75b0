package engine

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// What is here is how a write by /oapi/v1 differs. It cannot be left to the gateway, since it depends on state.

func (t *transaction) legacyChange(kind *kinds.Kind) kinds.LegacyChange {
	change := kinds.LegacyChange{Patched: t.command.Action == events.Patch}
	if t.command.Action != events.Create && kind.Resource() == t.command.Target.Resource {
		change.Before = t.find(kind)
	}

	return change
}

// settleLegacy holds a legacy replace to naming a version, and has any other keep the legacy fields.
func (t *transaction) settleLegacy(kind *kinds.Kind, object, old *kinds.Object) error {
	switch legacy := t.registry.Legacy(); {
	case legacy == nil, t.command.Action != events.Replace:
	case !t.command.Legacy:
		legacy.Preserve(kind, object, old)
	case object.ResourceVersion == "" && legacy.RequiresVersion(kind):
		return apierrors.NewConflict(kind.GroupResource(), old.Name,
			errors.New("metadata.resourceVersion is missing; please apply your changes to the latest version and try again"))
	}

	return nil
}

// orphanAtOnce releases an owner's dependents in the command that deletes it, since a legacy client expects the
// owner to be gone by the reply. If they are too many for that, it returns the policy that releases the rest.
// decklog's own records are no client's to keep, and go with their owner.
func (t *transaction) orphanAtOnce(owner *kinds.Object) (rest *metav1.DeletionPropagation, err error) {
	for found := range t.dependents(owner) {
		// A deletecollection may have changed or removed it since the scan.
		record := t.Get(found.Key)
		if record == nil || record.UID == string(owner.UID) {
			continue
		}

		if t.stepIsFull() {
			return new(metav1.DeletePropagationOrphan), nil
		}

		kind, dependent, err := t.open(record)
		if err == nil && !kind.Hidden {
			err = t.disown(kind, dependent, owner)
		}

		if err != nil {
			return nil, err
		}
	}

	return nil, nil //nolint:nilnil // nothing is left to do
}

// orphansByPath spares cluster kinds: what a user owns, such as its password, must not outlive it.
func (t *transaction) orphansByPath(kind *kinds.Kind, object *kinds.Object) bool {
	return t.command.Legacy && kind.Namespaced && object.DeletionTimestamp == nil &&
		!slices.Contains(object.Finalizers, metav1.FinalizerDeleteDependents)
}
