package engine

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// find returns the command's target.
func (t *transaction) find(kind *kinds.Kind) *kinds.Record { return t.lookUp(kind, t.command.Target) }

// lookUp returns an object that is to be written. A virtual one is as the subject sees it.
func (t *transaction) lookUp(kind *kinds.Kind, key events.Key) *kinds.Record {
	if kind.Virtual != nil && kind.Virtual.Target != nil {
		return kind.Virtual.Target(t, key)
	}

	return kind.View(t).Get(key)
}

// writeVirtual has a virtual kind carry a create or a change over to the objects that it shows. Those are then
// validated, guarded and owned as if they had been written directly.
func (t *transaction) writeVirtual(kind *kinds.Kind, object, old *kinds.Object) error {
	object.ManagedFields = nil

	if old == nil && object.Name != "" && t.lookUp(kind, kind.Key(object.Namespace, object.Name)) != nil {
		return apierrors.NewAlreadyExists(kind.GroupResource(), object.Name)
	}

	if problems := kind.Schema.Admit(t, object, old); len(problems) > 0 {
		return invalid(kind, object.Name, problems)
	}

	if err := kind.Virtual.Write(t, object, old); err != nil {
		return err
	}

	t.outcome.Created = old == nil

	return t.Show(kind, object)
}

func (t *transaction) deleteVirtual(kind *kinds.Kind, object *kinds.Object, policy *metav1.DeletionPropagation) error {
	t.propagation = policy

	if err := kind.Virtual.Write(t, nil, object); err != nil {
		return err
	}

	// A project is reported as deleted at once, though its namespace lingers.
	held := slices.ContainsFunc(t.written, func(event events.Event) bool { return event.Type == events.DeletionRequested })
	t.outcome.Created, t.outcome.Removed = false, kind.IsNamespace || !held && object.DeletionTimestamp == nil

	return t.showAs(kind, object)
}

// Show names the object for the gateway, which reads it from the state that the command leaves.
func (t *transaction) Show(kind *kinds.Kind, object *kinds.Object) error {
	t.outcome.Removed = false

	return t.showAs(kind, object)
}

func (t *transaction) showAs(kind *kinds.Kind, object *kinds.Object) (err error) {
	object.APIVersion, object.Kind = kind.APIVersion(), kind.Kind
	t.outcome.Objects = []events.Version{{Key: kind.Key(object.Namespace, object.Name)}}
	t.outcome.Preview, err = object.JSON()

	return err
}

func (t *transaction) Answer(reply []byte) {
	t.outcome.Objects, t.outcome.Preview, t.outcome.Created, t.outcome.Removed = nil, reply, true, false
}
