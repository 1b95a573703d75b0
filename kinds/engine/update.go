package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
)

// modify decides a replace, a patch or an apply, on an object or on one of its subresources.
func (t *transaction) modify(kind *kinds.Kind) error {
	record := t.find(kind)
	if record == nil {
		return t.createMissing(kind)
	}

	old, err := kind.Decode(record)
	if err != nil {
		return err
	}

	if t.command.Subresource == kinds.ScaleSubresource {
		return t.scale(kind, old)
	}

	object, err := t.propose(kind, old)
	if err != nil {
		return err
	}

	return t.admitChange(kind, object, old, t.intent())
}

func (t *transaction) intent() events.Type {
	switch {
	case t.command.Action == events.Replace:
		return events.Replaced
	case t.command.MediaType == string(types.ApplyYAMLPatchType):
		return events.Applied
	default:
		return events.Patched
	}
}

func (t *transaction) createMissing(kind *kinds.Kind) error {
	var (
		object *kinds.Object
		err    error
	)

	intent, whole := t.intent(), t.command.Subresource == ""

	// A body that is wrong in itself is reported before the missing object is.
	if intent == events.Replaced {
		if object, err = t.Input(t.payloadKind(kind)); err != nil {
			return err
		}
	}

	switch {
	case whole && intent == events.Applied:
		object, err = t.apply(kind, kind.NewObject("", ""))
	case whole && intent == events.Replaced && kind.CreatesOnReplace:
		nothing := kind.NewObject("", "")
		t.confine(kind, object, nothing)
		err = t.own(kind, object, nothing)
	default:
		err = apierrors.NewNotFound(kind.GroupResource(), t.command.Target.Name)
	}

	if err != nil {
		return err
	}

	// The right to change an object is not the right to make one.
	if err := rbac.Authorize(t, kind.Access("create", t.command.Target, "")); err != nil {
		return err
	}

	if object.UID != "" {
		return apierrors.NewConflict(kind.GroupResource(), object.Name,
			fmt.Errorf("uid mismatch: the provided object specified UID %s, and no existing object was found", object.UID))
	}

	return t.admitNew(kind, object)
}

// propose returns what the payload would make of old, with field ownership recorded. On the scale subresource
// both are a Scale.
func (t *transaction) propose(kind *kinds.Kind, old *kinds.Object) (object *kinds.Object, err error) {
	shown := t.payloadKind(kind)

	switch t.intent() {
	case events.Applied:
		return t.apply(shown, old)
	case events.Patched:
		object, err = t.Patched(shown, old)
	default:
		if object, err = t.Input(shown); err == nil && object.UID != "" {
			err = checkUID(kind.GroupResource(), old, object.UID)
		}
	}

	if err == nil {
		err = t.settleLegacy(shown, object, old)
	}

	if err != nil {
		return nil, err
	}

	t.confine(shown, object, old)

	return object, t.own(shown, object, old)
}

// Update replaces old, and makes the command's field manager the owner of the fields that change.
func (t *transaction) Update(kind *kinds.Kind, object, old *kinds.Object, intent events.Type) error {
	if err := conform(kind, object); err != nil {
		return err
	}

	if err := t.own(kind, object, old); err != nil {
		return err
	}

	return t.admitChange(kind, object, old, intent)
}

// Amend replaces old, and leaves each field with the owners that it has.
func (t *transaction) Amend(kind *kinds.Kind, object, old *kinds.Object, intent events.Type) error {
	if err := conform(kind, object); err != nil {
		return err
	}

	return t.admitChange(kind, object, old, intent)
}

// confine undoes whatever a client may not change: the status, or on the status subresource nearly all else.
func (t *transaction) confine(kind *kinds.Kind, object, old *kinds.Object) {
	if !kind.HasStatus {
		return
	}

	statusFrom := old.Content

	if t.command.Subresource == kinds.StatusSubresource {
		sent := *object
		statusFrom, *object = sent.Content, *old.Clone()
		object.UID, object.ResourceVersion, object.ManagedFields = sent.UID, sent.ResourceVersion, sent.ManagedFields

		for _, field := range kind.StatusMetadata {
			field.Copy(object, &sent)
		}
	} else if kind.StatusOnEdit != nil {
		sent, _ := object.Content["status"].(document.Tree)
		stored, _ := old.Content["status"].(document.Tree)
		statusFrom = kinds.Content{"status": kind.StatusOnEdit(t.command, sent, stored)}
	}

	if status, ok := statusFrom["status"]; ok {
		object.Content["status"] = status
	} else {
		delete(object.Content, "status")
	}
}

// admitChange checks an object against the one it replaces, and emits it unless nothing has changed.
func (t *transaction) admitChange(kind *kinds.Kind, object, old *kinds.Object, intent events.Type) error {
	if err := checkVersion(kind, object, old); err != nil {
		return err
	}

	object.ResourceVersion, object.Generation = old.ResourceVersion, old.Generation
	object.UID, object.CreationTimestamp = cmp.Or(object.UID, old.UID), old.CreationTimestamp
	object.DeletionTimestamp = cmp.Or(old.DeletionTimestamp, object.DeletionTimestamp)
	object.DeletionGracePeriodSeconds = cmp.Or(object.DeletionGracePeriodSeconds, old.DeletionGracePeriodSeconds)

	if kind.Virtual != nil {
		return t.writeVirtual(kind, object, old)
	}

	warned := len(t.outcome.Warnings)
	problems := kind.Schema.Admit(t, object, old)

	if kind.Generational != nil && t.command.Subresource != kinds.StatusSubresource && kind.Generational(object, old) {
		object.Generation++
	}

	// The update check covers labels, annotations, owners and managed fields again, and the name cannot change.
	problems = append(problems, apivalidation.ValidateObjectMetaUpdate(&object.ObjectMeta, &old.ObjectMeta, metadataPath)...)
	problems = append(problems, apivalidation.ValidateFinalizers(object.Finalizers, metadataPath.Child("finalizers"))...)

	if len(problems) > 0 {
		t.outcome.Warnings = t.outcome.Warnings[:warned] // advice is for objects that are accepted

		return invalid(kind, object.Name, problems)
	}

	if err := t.guard(kind, object, old); err != nil {
		return err
	}

	if record := t.Get(kind.Key(old.Namespace, old.Name)); isUnchanged(object, old, record) {
		t.show(record)

		return nil
	}

	if err := t.accompany(kind, object, old); err != nil {
		return err
	}

	if object.DeletionTimestamp != nil && !t.isHeld(kind, object) {
		intent = events.Deleted
	}

	return t.emitWithinLimit(kind, object, intent)
}

func checkVersion(kind *kinds.Kind, object, old *kinds.Object) error {
	switch {
	case object.ResourceVersion == old.ResourceVersion:
		return nil
	case object.ResourceVersion != "":
		return apierrors.NewConflict(kind.GroupResource(), old.Name,
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	case kind.RequiresVersion:
		return apierrors.NewInvalid(schema.GroupKind{Group: kind.Group, Kind: kind.Plural}, old.Name, field.ErrorList{
			field.Invalid(metadataPath.Child("resourceVersion"), 0, "must be specified for an update"),
		})
	default:
		return nil
	}
}

func checkUID(resource schema.GroupResource, object *kinds.Object, expected types.UID) error {
	if expected == object.UID {
		return nil
	}

	return apierrors.NewConflict(resource, object.Name, fmt.Errorf("the UID in the precondition (%s) does "+
		"not match the UID in record (%s). The object might have been deleted and then recreated", expected, object.UID))
}

// isUnchanged reports whether storing object would give the record again, the times in managedFields aside.
func isUnchanged(object, old *kinds.Object, record *kinds.Record) bool {
	// Most writes are told apart here, without being encoded.
	if !maps.Equal(object.Labels, old.Labels) || !maps.Equal(object.Annotations, old.Annotations) ||
		!document.Equal(object.Content, old.Content) || !sameOwnership(object.ManagedFields, old.ManagedFields) {
		return false
	}

	untimed := *object
	untimed.ManagedFields = old.ManagedFields

	body, err := untimed.Body()
	if err != nil {
		return false
	}

	candidate, err := kinds.NewRecord(&events.Event{Position: record.Position, Body: body}, nil)

	return err == nil && bytes.Equal(candidate.Untyped(), record.Untyped())
}
