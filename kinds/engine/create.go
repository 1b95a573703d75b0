package engine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

const namespaces = "namespaces"

var metadataPath = field.NewPath("metadata")

func (t *transaction) createFromInput(kind *kinds.Kind) error {
	object, err := t.Input(kind)
	if err != nil {
		return err
	}

	t.confine(kind, object, kind.NewObject("", ""))

	return t.create(kind, object)
}

func (t *transaction) Create(kind *kinds.Kind, object *kinds.Object) error {
	if err := conform(kind, object); err != nil {
		return err
	}

	return t.create(kind, object)
}

// conform readies an object that a rule has made, rather than a client.
func conform(kind *kinds.Kind, object *kinds.Object) error {
	object.APIVersion, object.Kind = kind.APIVersion(), kind.Kind
	_, err := kind.Schema.Conform(object)

	return err
}

// create stores a new object, and makes the command's field manager the owner of all its fields.
func (t *transaction) create(kind *kinds.Kind, object *kinds.Object) error {
	if object.ResourceVersion != "" {
		return apierrors.NewBadRequest("resourceVersion should not be set on objects to be created")
	}

	object.DeletionTimestamp, object.DeletionGracePeriodSeconds = nil, nil

	if err := t.own(kind, object, kind.NewObject("", "")); err != nil {
		return err
	}

	return t.admitNew(kind, object)
}

// admitNew gives an object its identity, validates it and emits it. Field ownership is already recorded.
func (t *transaction) admitNew(kind *kinds.Kind, object *kinds.Object) error {
	if err := t.checkContainers(kind, object); err != nil {
		return err
	}

	if object.Name == "" && object.GenerateName != "" {
		object.Name = t.generateName(kind, object)
	}

	if kind.Virtual != nil {
		return t.writeVirtual(kind, object, nil)
	}

	if err := t.admitAs(kind, object, t.newUID(), events.Created); err != nil {
		return err
	}

	return t.furnish(kind, object)
}

// furnish leaves the reply showing the container, and not what it is given.
func (t *transaction) furnish(kind *kinds.Kind, object *kinds.Object) error {
	if kind.Container == nil || kind.Container.Furnish == nil || t.command.Options.DryRun {
		return nil
	}

	shown := t.outcome
	defer func() { t.outcome = shown }()

	return kind.Container.Furnish(t, object)
}

// admitAs is the rest of [transaction.admitNew], for a stored object that has its name and may be in its containers.
func (t *transaction) admitAs(kind *kinds.Kind, object *kinds.Object, uid types.UID, intent events.Type) error {
	object.UID, object.CreationTimestamp = uid, metav1.NewTime(t.Now())
	object.ResourceVersion, object.Generation = "", 0
	object.DeletionTimestamp, object.DeletionGracePeriodSeconds = nil, nil

	if kind.Generational != nil {
		object.Generation = 1
	}

	warned := len(t.outcome.Warnings)
	problems := kind.Schema.Admit(t, object, nil)
	problems = append(apivalidation.ValidateObjectMeta(&object.ObjectMeta, kind.Namespaced, kind.ValidateName, metadataPath),
		problems...)

	if len(problems) > 0 {
		t.outcome.Warnings = t.outcome.Warnings[:warned]

		return invalid(kind, object.Name, problems)
	}

	if err := t.guard(kind, object, nil); err != nil {
		return err
	}

	if existing := t.Get(kind.Key(object.Namespace, object.Name)); existing != nil {
		taken := apierrors.NewAlreadyExists(kind.GroupResource(), object.Name)
		if existing.Deleting {
			taken.ErrStatus.Message = "object is being deleted: " + taken.ErrStatus.Message
		}

		return taken
	}

	if err := t.accompany(kind, object, nil); err != nil {
		return err
	}

	return t.emitWithinLimit(kind, object, intent)
}

// accompany comes before the object's own event, which is the one that the reply shows.
func (t *transaction) accompany(kind *kinds.Kind, object, old *kinds.Object) error {
	if kind.Accompany == nil {
		return nil
	}

	return kind.Accompany(t, object, old)
}

// emitWithinLimit is for what clients write. The server's own changes are exempt, so that an object of the
// largest size can still be marked for deletion.
func (t *transaction) emitWithinLimit(kind *kinds.Kind, object *kinds.Object, intent events.Type) error {
	before := t.writtenBytes

	if err := t.emit(kind, object, intent); err != nil {
		return err
	}

	if size := t.writtenBytes - before; size > document.MaxBytes && intent != events.Deleted {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"the object would take %d bytes with its metadata, and the limit is %d", size, document.MaxBytes))
	}

	return nil
}

// checkContainers refuses to add to a namespace or a definition that is missing or being deleted. These reads
// are what stops a create from slipping in behind a teardown.
func (t *transaction) checkContainers(kind *kinds.Kind, object *kinds.Object) error {
	if definition := t.registry.DefinitionOf(t, kind.Resource()); definition != nil && definition.Deleting {
		return apierrors.NewForbidden(kind.GroupResource(), object.Name,
			errors.New("create not allowed while custom resource definition is terminating"))
	}

	if !kind.Namespaced {
		return nil
	}

	namespace := t.Get(events.Key{Resource: namespaces, Name: object.Namespace})
	if namespace == nil {
		return apierrors.NewNotFound(corev1.Resource(namespaces), object.Namespace)
	}

	if !namespace.Deleting {
		return nil
	}

	forbidden := apierrors.NewForbidden(kind.GroupResource(), object.Name,
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", object.Namespace))
	forbidden.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type:    corev1.NamespaceTerminatingCause,
		Message: fmt.Sprintf("namespace %s is being terminated", object.Namespace),
		Field:   "metadata.namespace",
	}}

	return forbidden
}

// generateName adds a suffix that keeps the name within one DNS label, and that can spell no word.
func (t *transaction) generateName(kind *kinds.Kind, object *kinds.Object) (name string) {
	const (
		alphabet  = "bcdfghjklmnpqrstvwxz2456789"
		suffix    = 5
		maxPrefix = 63 - suffix
		tries     = 8
	)

	for range tries {
		candidate := []byte(object.GenerateName[:min(len(object.GenerateName), maxPrefix)])
		for range suffix {
			candidate = append(candidate, alphabet[t.Random().IntN(len(alphabet))])
		}

		if name = string(candidate); kind.View(t).Get(kind.Key(object.Namespace, name)) == nil {
			break
		}
	}

	return name
}

// newUID returns a version 4 UUID.
func (t *transaction) newUID() types.UID {
	var id uuid.UUID

	binary.BigEndian.PutUint64(id[:8], t.Random().Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], t.Random().Uint64()>>2|1<<63)

	return types.UID(id.String())
}
