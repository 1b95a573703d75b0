package engine

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// overlap is a later change that stands in the way of a revert: to one field, or to the object as a whole.
type overlap struct {
	key         events.Key
	field, what string
}

// undo narrows a step from all that an object was to what one command changed, given what that command left.
func (r *reinstatement) undo(left []byte) (_ []overlap, err error) {
	var after *kinds.Object

	if left != nil {
		if after, err = r.kind.Decode(&kinds.Record{JSON: left}); err != nil {
			return nil, err
		}
	}

	before := r.wanted
	deleted := before != nil && (after == nil || after.DeletionTimestamp != nil && before.DeletionTimestamp == nil)

	switch {
	case r.live == nil && (deleted || before == nil):
		return nil, nil
	case r.live == nil:
		return []overlap{{key: r.key, what: "has been deleted"}}, nil
	case after == nil || r.live.UID != after.UID:
		return []overlap{{key: r.key, what: "has been created again"}}, nil
	case before == nil:
		// Whatever differs would be lost with the object.
		return r.merge(nil, after)
	default:
		return r.merge(before, after)
	}
}

func (r *reinstatement) merge(before, after *kinds.Object) ([]overlap, error) {
	var trees [3]document.Tree

	for i, object := range []*kinds.Object{before, after, r.live} {
		if object == nil {
			continue
		}

		var err error
		if trees[i], err = intentOf(r.kind, object); err != nil {
			return nil, err
		}
	}

	merger := &unmerger{opaqueLists: r.kind.Sealed}

	if before == nil {
		merger.differences("", trees[1], trees[2])
	} else {
		wanted, _, err := kinds.FromTree(merger.members("", trees[0], trees[1], trees[2]))
		if err != nil {
			return nil, err
		}

		wanted.TypeMeta, r.wanted = r.live.TypeMeta, wanted
		undoNotes(wanted, before, after, r.live)

		if wanted.ManagedFields, err = undoOwnership(before, after, r.live); err != nil {
			return nil, err
		}
	}

	overlaps := make([]overlap, len(merger.conflicts))
	for i, path := range merger.conflicts {
		overlaps[i] = overlap{key: r.key, field: path, what: "has changed"}
	}

	return overlaps, nil
}

// intentOf returns the fields that a revert goes by: not what the server keeps, nor what every write rewrites.
func intentOf(kind *kinds.Kind, object *kinds.Object) (document.Tree, error) {
	intent := object.Clone()
	intent.ResourceVersion, intent.Generation = "", 0
	intent.DeletionTimestamp, intent.DeletionGracePeriodSeconds = nil, nil

	delete(intent.Annotations, corev1.LastAppliedConfigAnnotation)
	delete(intent.Annotations, kinds.ChangeCause)

	for _, name := range presentFields(kind) {
		delete(intent.Content, name)
	}

	return intent.Tree()
}

// undoNotes sets the annotations that describe the latest write. They never stand in the way of a revert.
func undoNotes(wanted, before, after, live *kinds.Object) {
	for _, name := range []string{corev1.LastAppliedConfigAnnotation, kinds.ChangeCause} {
		was, left, note := before.Annotations[name], after.Annotations[name], live.Annotations[name]

		if note == left {
			note = was
		} else if name == corev1.LastAppliedConfigAnnotation && was != left {
			note = undoApplied(was, left, note)
		}

		if note != "" {
			metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, name, note)
		}
	}
}

// undoApplied takes a change out of kubectl's record of what it applied, by which it decides what to remove next time.
func undoApplied(before, after, live string) string {
	var trees [3]document.Tree

	for i, text := range []string{before, after, live} {
		parsed, err := document.ParseJSON([]byte(text))
		if err == nil {
			trees[i], err = parsed.Tree()
		}

		if err != nil {
			return live
		}
	}

	encoded, err := document.Encode(new(unmerger).members("", trees[0], trees[1], trees[2]))
	if err != nil {
		return live
	}

	return string(encoded) + "\n"
}

// undoOwnership takes from each manager the fields that a command gave it, and gives back those that it took.
func undoOwnership(before, after, live *kinds.Object) (entries []metav1.ManagedFieldsEntry, err error) {
	var seen []metav1.ManagedFieldsEntry

	for _, entry := range slices.Concat(live.ManagedFields, before.ManagedFields) {
		same := func(other metav1.ManagedFieldsEntry) bool {
			return other.Manager == entry.Manager && other.Operation == entry.Operation && other.Subresource == entry.Subresource &&
				(other.APIVersion == entry.APIVersion || entry.Operation == metav1.ManagedFieldsOperationApply)
		}
		if slices.ContainsFunc(seen, same) {
			continue
		}

		seen = append(seen, entry)

		var had, got, has fieldpath.Set

		for object, set := range map[*kinds.Object]*fieldpath.Set{before: &had, after: &got, live: &has} {
			if i := slices.IndexFunc(object.ManagedFields, same); i >= 0 && object.ManagedFields[i].FieldsV1 != nil {
				err = errors.Join(err, set.FromJSON(strings.NewReader(object.ManagedFields[i].FieldsV1.GetRawString())))
			}
		}

		if owned := has.Difference(got.Difference(&had)).Union(had.Difference(&got)); !owned.Empty() {
			encoded, failure := owned.ToJSON()
			entry.FieldsV1, err = metav1.NewFieldsV1(string(encoded)), errors.Join(err, failure)
			entries = append(entries, entry)
		}
	}

	return entries, err
}

// takesOthersAlong reports whether removing an object would have any outside the plan collected with it. A refusal
// does not name them, since they may not be the subject's to see.
func (t *transaction) takesOthersAlong(step *reinstatement, planned map[events.Key]*reinstatement) bool {
	queries := []kinds.Query{{Scope: events.Scope{Namespace: step.key.Namespace}, Term: kinds.OwnerTerm(string(step.live.UID))}}
	if step.kind.Container != nil {
		queries = append(queries, kinds.Query{Scope: step.kind.Container.Contents(step.key.Name)})
	}

	for _, query := range queries {
		for record := range t.Scan(query) {
			if planned[record.Key] == nil && !record.Deleting {
				return true
			}
		}
	}

	return false
}

// overlapping returns the 409 that names each overlap. It quotes no value.
func overlapping(overlaps []overlap) error {
	var (
		details  metav1.StatusDetails
		messages []string
	)

	for _, found := range overlaps[:min(len(overlaps), maxCauses)] {
		message := strings.TrimSpace(describe(found.key)+" "+found.field) + " " + found.what
		messages = append(messages, message)
		details.Causes = append(details.Causes, metav1.StatusCause{Type: "LaterChange", Field: found.field, Message: message})
	}

	if more := len(overlaps) - maxCauses; more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", more))
	}

	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusConflict, Reason: metav1.StatusReasonConflict, Details: &details,
		Message: "later changes overlap, so nothing was reverted: " + strings.Join(messages, "; "),
	}}
}
