package engine

import (
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// collect takes the next step of garbage collection or teardown that an object calls for. It goes by current
// state alone, so a repeat is harmless and a crash loses nothing. Scans do not see the step's own writes, so a
// step that has changed other objects leaves the object itself to the next.
func (t *transaction) collect(key events.Key) error {
	record := t.Get(key)
	if record == nil {
		return nil
	}

	if expiry, expires := t.registry.Expiry(record); expires && !record.Deleting {
		if !t.command.Time.Before(expiry) {
			return t.Delete(key)
		}

		// A write may have put it off since the timer was set.
		t.WakeAt(expiry)
	}

	if !record.Deleting && !record.HasOwners() {
		return nil
	}

	kind, object, err := t.open(record)
	if err != nil {
		return err
	}

	switch {
	case !record.Deleting:
		return t.collectDependent(kind, object)
	case slices.Contains(object.Finalizers, metav1.FinalizerOrphanDependents):
		return t.orphanDependents(kind, object)
	case slices.Contains(object.Finalizers, metav1.FinalizerDeleteDependents):
		// A container's contents may be among its dependents, so waiting must not hold up the teardown.
		if err := t.awaitDependents(kind, object); err != nil || len(t.written) > 0 {
			return err
		}
	}

	if kind.Container != nil {
		return t.tearDown(kind, object)
	}

	return nil
}

// open decodes any stored object, even one whose definition serves no version at present.
func (t *transaction) open(record *kinds.Record) (*kinds.Kind, *kinds.Object, error) {
	kind, err := t.registry.Find(t, record.Key.Resource, "")
	if err != nil {
		return nil, nil, err
	}

	if kind == nil {
		kind = &kinds.Kind{
			GroupVersionKind: schema.FromAPIVersionAndKind(record.Get("apiVersion").Str, record.Get("kind").Str),
			Plural:           schema.ParseGroupResource(record.Key.Resource).Resource,
		}
	}

	object, err := kind.Decode(record)

	return kind, object, err
}

// dependents yields the objects that name owner. One in another namespace cannot really be owned by it.
func (t *transaction) dependents(owner *kinds.Object) iter.Seq[*kinds.Record] {
	return t.Scan(kinds.Query{Scope: events.Scope{Namespace: owner.Namespace}, Term: kinds.OwnerTerm(string(owner.UID))})
}

func (t *transaction) hasDependents(owner *kinds.Object) bool {
	for range t.dependents(owner) {
		return true
	}

	return false
}

// collectDependent deletes an object whose owners have all gone or are waiting for it. If one remains, it only
// forgets the others.
func (t *transaction) collectDependent(kind *kinds.Kind, object *kinds.Object) error {
	var (
		standing []metav1.OwnerReference
		awaited  bool
	)

	for _, reference := range object.OwnerReferences {
		key, known, err := ownerKey(t.registry, t, object.Namespace, reference)
		if err != nil {
			return err
		}

		if !known {
			standing = append(standing, reference)
		} else if owner := t.Get(key); owner != nil && owner.UID == string(reference.UID) {
			if awaitsDependents(owner) {
				awaited = true
			} else {
				standing = append(standing, reference)
			}
		}
	}

	switch {
	case len(standing) == len(object.OwnerReferences):
		return nil
	case len(standing) > 0:
		object.OwnerReferences = standing

		return t.emit(kind, object, events.Released)
	case awaited && t.hasDependents(object):
		t.breakCycle(object)

		return t.deleteObject(kind, object, new(metav1.DeletePropagationForeground))
	default:
		return t.deleteObject(kind, object, nil)
	}
}

// breakCycle stops an object from blocking its owners if one of its own dependents is waiting already, since
// that one may be waiting for it.
func (t *transaction) breakCycle(object *kinds.Object) {
	for dependent := range t.dependents(object) {
		if awaitsDependents(dependent) {
			for i := range object.OwnerReferences {
				object.OwnerReferences[i].BlockOwnerDeletion = new(false)
			}

			return
		}
	}
}

func (t *transaction) orphanDependents(kind *kinds.Kind, owner *kinds.Object) error {
	for record := range t.dependents(owner) {
		if t.stepIsFull() {
			break
		}

		dependentKind, dependent, err := t.open(record)
		if err == nil {
			err = t.disown(dependentKind, dependent, owner)
		}

		if err != nil {
			return err
		}
	}

	return t.finishWith(metav1.FinalizerOrphanDependents, kind, owner)
}

func (t *transaction) disown(kind *kinds.Kind, dependent, owner *kinds.Object) error {
	dependent.OwnerReferences = slices.DeleteFunc(dependent.OwnerReferences,
		func(reference metav1.OwnerReference) bool { return reference.UID == owner.UID })

	return t.emit(kind, dependent, events.Released)
}

// awaitDependents deletes an owner's dependents, and lets it go once none that blocks it is left.
func (t *transaction) awaitDependents(kind *kinds.Kind, owner *kinds.Object) error {
	blocked := false

	for record := range t.dependents(owner) {
		if t.stepIsFull() {
			break
		}

		if record.Deleting {
			blocked = blocked || record.UID != string(owner.UID) &&
				record.Get(`metadata.ownerReferences.#(uid=="`+string(owner.UID)+`").blockOwnerDeletion`).Bool()

			continue
		}

		dependentKind, dependent, err := t.open(record)
		if err == nil {
			err = t.collectDependent(dependentKind, dependent)
		}

		if err != nil {
			return err
		}
	}

	if blocked {
		return nil
	}

	return t.finishWith(metav1.FinalizerDeleteDependents, kind, owner)
}

// finishWith drops one of the collector's finalizers, in a step that found nothing else to do.
func (t *transaction) finishWith(finalizer string, kind *kinds.Kind, owner *kinds.Object) error {
	if len(t.written) > 0 {
		return nil
	}

	owner.Finalizers = without(owner.Finalizers, finalizer)

	return t.release(kind, owner, events.Released)
}

// tearDown deletes what a container holds, and then the container.
func (t *transaction) tearDown(kind *kinds.Kind, container *kinds.Object) error {
	err := t.eachStanding(kinds.Query{Scope: kind.Container.Contents(container.Name)},
		func(kind *kinds.Kind, held *kinds.Object) error { return t.deleteObject(kind, held, nil) })
	if err != nil || len(t.written) > 0 {
		return err
	}

	// Once a definition is gone, nobody can tell that an owner of its kind is gone too. So it waits for their
	// dependents to be dealt with.
	if kind.Defines != nil {
		defined, err := t.registry.Find(t, container.Name, "")
		if defined != nil {
			err = t.eachStanding(kinds.Query{Term: kinds.OwnerKindTerm(defined.GroupKind())}, t.collectDependent)
		}

		if err != nil {
			return err
		}
	}

	if len(t.written) > 0 || t.isHeld(kind, container) {
		return nil
	}

	return t.emit(kind, container, events.Deleted)
}

// eachStanding visits the objects of a query that are not being deleted, until the step is full.
func (t *transaction) eachStanding(query kinds.Query, visit func(*kinds.Kind, *kinds.Object) error) error {
	for record := range t.Scan(query) {
		if t.stepIsFull() {
			break
		}

		if record.Deleting {
			continue
		}

		kind, object, err := t.open(record)
		if err == nil {
			err = visit(kind, object)
		}

		if err != nil {
			return err
		}
	}

	return nil
}

func awaitsDependents(record *kinds.Record) bool {
	return record.Deleting && record.Get(`metadata.finalizers.#(=="`+metav1.FinalizerDeleteDependents+`")`).Exists()
}

// ownerKey returns where a reference points. An owner whose kind is not stored here is unknown rather than
// missing, and so keeps its dependents.
func ownerKey(
	registry *kinds.Registry, view kinds.View, namespace string, reference metav1.OwnerReference,
) (key events.Key, known bool, err error) {
	kind, err := registry.FindKind(view, schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind())
	if kind == nil || !kind.IsStored() || kind.Namespaced && namespace == "" {
		return events.Key{}, false, err
	}

	if !kind.Namespaced {
		namespace = ""
	}

	return kind.Key(namespace, reference.Name), true, nil
}
