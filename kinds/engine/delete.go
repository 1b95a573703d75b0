package engine

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

func (t *transaction) deleteOne(kind *kinds.Kind) error {
	options, err := t.deleteOptions()
	if err != nil {
		return err
	}

	record := t.find(kind)
	if record == nil {
		return apierrors.NewNotFound(kind.GroupResource(), t.command.Target.Name)
	}

	return t.delete(kind, record, options)
}

func (t *transaction) Delete(key events.Key) error {
	record := t.Get(key)
	if record == nil {
		return nil
	}

	kind, object, err := t.open(record)
	if err != nil {
		return err
	}

	return t.deleteObject(kind, object, t.propagation)
}

// deleteSelected is one step of a deletecollection. The reply lists the objects as they were.
func (t *transaction) deleteSelected(kind *kinds.Kind) error {
	options, err := t.deleteOptions()
	if err != nil {
		return err
	}

	selection, err := kind.Select(t.command.Target.Namespace, t.command.Options.LabelSelector, t.command.Options.FieldSelector)
	if err != nil {
		return err
	}

	var selected []events.Version

	for record := range selection.In(kind.View(t), t.command.Target) {
		if t.outcome.More = len(selected) == stepEvents; t.stepIsFull() {
			break
		}

		if err := t.delete(kind, record, options); err != nil {
			return err
		}

		selected = append(selected, events.Version{Key: record.Key, Position: record.Position})
	}

	t.outcome.Objects = selected

	return nil
}

func (t *transaction) deleteOptions() (options metav1.DeleteOptions, err error) {
	if len(t.command.Payload) > 0 {
		if err := json.Unmarshal(t.command.Payload, &options); err != nil {
			return options, apierrors.NewBadRequest("invalid delete options: " + err.Error())
		}
	}

	return options, nil
}

// delete removes an object or, if something holds it, marks it.
func (t *transaction) delete(kind *kinds.Kind, record *kinds.Record, options metav1.DeleteOptions) error {
	object, err := kind.Decode(record)
	if err != nil {
		return err
	}

	if err := checkPreconditions(kind, object, options.Preconditions); err != nil {
		return err
	}

	if kind.Virtual != nil {
		return t.deleteVirtual(kind, object, options.PropagationPolicy)
	}

	if options.PropagationPolicy == nil && t.orphansByPath(kind, object) {
		if options.PropagationPolicy, err = t.orphanAtOnce(object); err != nil {
			return err
		}
	}

	if options.PropagationPolicy == nil && kind.OrphansByDefault && !record.Deleting &&
		!slices.Contains(object.Finalizers, metav1.FinalizerDeleteDependents) {
		options.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}

	return t.deleteObject(kind, object, options.PropagationPolicy)
}

func (t *transaction) deleteObject(kind *kinds.Kind, object *kinds.Object, policy *metav1.DeletionPropagation) error {
	finalizers := object.Finalizers
	object.Finalizers = finalizersFor(policy, finalizers)

	switch {
	case object.DeletionTimestamp != nil && slices.Equal(finalizers, object.Finalizers):
		t.show(t.Get(kind.Key(object.Namespace, object.Name)))

		return nil
	case object.DeletionTimestamp != nil:
		return t.release(kind, object, events.DeletionRequested)
	case kind.Container == nil && !t.isHeld(kind, object):
		return t.emit(kind, object, events.Deleted)
	}

	object.DeletionTimestamp, object.DeletionGracePeriodSeconds = new(metav1.NewTime(t.Now())), new(int64(0))

	if object.Generation > 0 {
		object.Generation++
	}

	if kind.Container != nil {
		if err := kind.Container.Terminate(t, object); err != nil {
			return err
		}
	}

	return t.emit(kind, object, events.DeletionRequested)
}

// release emits a change to a marked object, or its removal if nothing holds it any longer.
func (t *transaction) release(kind *kinds.Kind, object *kinds.Object, intent events.Type) error {
	if !t.isHeld(kind, object) {
		intent = events.Deleted
	}

	return t.emit(kind, object, intent)
}

// isHeld reports whether a marked object must stay. Contents hold their container whatever its finalizers
// say, so that no object can outlive its namespace and turn up in a later one of the same name.
func (t *transaction) isHeld(kind *kinds.Kind, object *kinds.Object) bool {
	for _, finalizer := range object.Finalizers {
		if kind.Moot == nil || !kind.Moot(object, finalizer) {
			return true
		}
	}

	if kind.Container != nil {
		for range t.Scan(kinds.Query{Scope: kind.Container.Contents(object.Name)}) {
			return true
		}
	}

	return false
}

// finalizersFor returns finalizers with the garbage collector's own set to match a policy.
func finalizersFor(policy *metav1.DeletionPropagation, finalizers []string) []string {
	if policy == nil {
		return finalizers
	}

	finalizers = slices.Clone(finalizers)

	for name, askedFor := range map[string]bool{
		metav1.FinalizerOrphanDependents: *policy == metav1.DeletePropagationOrphan,
		metav1.FinalizerDeleteDependents: *policy == metav1.DeletePropagationForeground,
	} {
		if !askedFor {
			finalizers = without(finalizers, name)
		} else if !slices.Contains(finalizers, name) {
			finalizers = append(finalizers, name)
		}
	}

	return finalizers
}

func without(finalizers []string, name string) []string {
	return slices.DeleteFunc(finalizers, func(finalizer string) bool { return finalizer == name })
}

func checkPreconditions(kind *kinds.Kind, object *kinds.Object, expected *metav1.Preconditions) error {
	if expected == nil {
		return nil
	}

	// kube-apiserver names the kind here, where its other conflicts name the resource.
	name := schema.GroupResource{Group: kind.Group, Resource: kind.Kind}

	if version := expected.ResourceVersion; version != nil && *version != object.ResourceVersion {
		return apierrors.NewConflict(name, object.Name, fmt.Errorf("the ResourceVersion in the "+
			"precondition (%s) does not match the ResourceVersion in record (%s). The object might have been modified",
			*version, object.ResourceVersion))
	}

	if expected.UID != nil {
		return checkUID(name, object, *expected.UID)
	}

	return nil
}
