package engine

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	mergeschema "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// own records the manager of a write that is not an apply as the owner of what it changes.
func (t *transaction) own(kind *kinds.Kind, object, old *kinds.Object) error {
	if kind.Virtual != nil {
		return nil
	}

	model, err := newMergeModel(kind)
	if err != nil {
		return err
	}

	if !isRoutine(object, old) {
		entries, err := t.askManager(model, object, old)
		object.ManagedFields = t.retimed(entries)

		return err
	}

	known, err := t.precedentFor(model, object, old)
	object.ManagedFields = known.after(old.ManagedFields, t.Now())

	return err
}

func (t *transaction) askManager(model *mergeModel, object, old *kinds.Object) ([]metav1.ManagedFieldsEntry, error) {
	manager, err := t.fieldManager(model, nil)
	if err != nil {
		return nil, err
	}

	before, after := *old, *object
	before.Content, after.Content = model.differences(model.TypeRef, old.Content, object.Content)

	if _, err := manager.Update(&before, &after, t.command.Options.FieldManager); err != nil {
		return old.ManagedFields, nil //nolint:nilerr // only a value of the wrong type does this, and validation will say which
	}

	return after.ManagedFields, nil
}

// apply merges the payload into old by server-side apply.
func (t *transaction) apply(kind *kinds.Kind, old *kinds.Object) (*kinds.Object, error) {
	configuration, err := t.configuration()
	if err != nil {
		return nil, apierrors.NewBadRequest("error decoding the applied object: " + err.Error())
	}

	model, err := newMergeModel(kind)
	if err != nil {
		return nil, err
	}

	manager, err := t.fieldManager(model, t.ownable(kind))
	if err != nil {
		return nil, err
	}

	// The manager may set fields of what it is given, and old is needed as it is.
	live, force := old.Clone(), t.command.Options.Force

	// A view keeps no record of owners, so nobody can be in conflict.
	if kind.Virtual != nil {
		live.ManagedFields, force = nil, true
	}

	merged, err := manager.Apply(live, configuration, t.command.Options.FieldManager, force)
	if _, refused := errors.AsType[*apierrors.StatusError](err); refused {
		return nil, err
	} else if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	object := merged.(*kinds.Object)
	object.ManagedFields = t.retimed(object.ManagedFields)

	if _, err := kind.Schema.Conform(object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	t.confine(kind, object, old)

	return object, t.place(kind, object)
}

// ownable limits what an apply comes to own to what [transaction.confine] lets it change.
func (t *transaction) ownable(kind *kinds.Kind) map[fieldpath.APIVersion]fieldpath.Filter {
	if !kind.HasStatus {
		return nil
	}

	filter := fieldpath.NewExcludeSetFilter(fieldpath.NewSet(fieldpath.MakePathOrDie("status")))

	if t.command.Subresource == kinds.StatusSubresource {
		included := make([]*fieldpath.SetMatcher, 0, len(kind.StatusMetadata)+1)
		for _, field := range kind.StatusMetadata {
			included = append(included, fieldpath.MakePrefixMatcherOrDie("metadata", field.Name))
		}

		filter = fieldpath.NewIncludeMatcherFilter(append(included, fieldpath.MakePrefixMatcherOrDie("status"))...)
	}

	return map[fieldpath.APIVersion]fieldpath.Filter{fieldpath.APIVersion(kind.APIVersion()): filter}
}

// configuration returns the payload of an apply as it was sent. Defaults must not be filled in, or the
// manager would come to own them.
func (t *transaction) configuration() (*unstructured.Unstructured, error) {
	parsed, err := document.ParseYAML(t.command.Payload)
	if err != nil {
		return nil, err
	}

	tree, err := parsed.Tree()
	if err != nil {
		return nil, err
	}

	return &unstructured.Unstructured{Object: tree}, t.reportStrays(parsed.Duplicates, nil)
}

func (t *transaction) fieldManager(
	model *mergeModel, owned map[fieldpath.APIVersion]fieldpath.Filter,
) (*managedfields.FieldManager, error) {
	manager, err := managedfields.NewDefaultFieldManager(
		model, model, model, model, model.kind.GroupVersionKind, model.kind.GroupVersion(), t.command.Subresource, owned)
	if err != nil {
		return nil, fmt.Errorf("prepare the field manager: %w", err)
	}

	return manager, nil
}

// isTouched reports whether the field manager has just stamped an entry. It goes by the wall clock, and stored times are
// whole seconds.
func isTouched(entry metav1.ManagedFieldsEntry) bool {
	return entry.Time != nil && entry.Time.Nanosecond() != 0
}

// retimed puts the command's time on the entries that the field manager has just touched.
func (t *transaction) retimed(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	for i, entry := range entries {
		if isTouched(entry) {
			entries[i].Time = new(metav1.NewTime(t.Now()))
		}
	}

	return entries
}

// sameOwnership compares two managedFields, their times and order aside.
func sameOwnership(a, b []metav1.ManagedFieldsEntry) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(entry metav1.ManagedFieldsEntry) bool {
		return !slices.ContainsFunc(b, func(other metav1.ManagedFieldsEntry) bool { return isSameEntry(entry, other) })
	})
}

func isSameEntry(a, b metav1.ManagedFieldsEntry) bool {
	return isSameOwner(a, b) && a.FieldsV1.GetRawString() == b.FieldsV1.GetRawString()
}

func isSameOwner(a, b metav1.ManagedFieldsEntry) bool {
	return a.Manager == b.Manager && a.Operation == b.Operation &&
		a.APIVersion == b.APIVersion && a.Subresource == b.Subresource
}

// differences returns two trees less the fields in which they agree. The field manager finds the same changes
// between those as between the originals, without walking what the write did not touch.
func (m *mergeModel) differences(at mergeschema.TypeRef, before, after document.Tree) (document.Tree, document.Tree) {
	atom, ok := m.Schema.Resolve(at)
	if !ok || atom.Map == nil || atom.Map.ElementRelationship == mergeschema.Atomic || len(before) == 0 {
		return before, after
	}

	removed, added := document.Tree{}, document.Tree{}

	for name, value := range after {
		if _, existed := before[name]; !existed {
			added[name] = value
		}
	}

	for name, was := range before {
		is, remains := after[name]
		wasTree, _ := was.(document.Tree)
		isTree, _ := is.(document.Tree)

		switch {
		case !remains:
			removed[name] = was
		case document.Equal(was, is):
		case wasTree != nil && isTree != nil:
			removed[name], added[name] = m.differences(typeOfField(atom.Map, name), wasTree, isTree)
		default:
			removed[name], added[name] = was, is
		}
	}

	return removed, added
}

func typeOfField(of *mergeschema.Map, name string) mergeschema.TypeRef {
	if declared, ok := of.FindField(name); ok {
		return declared.Type
	}

	return of.ElementType
}
