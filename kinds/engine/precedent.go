package engine

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	mergeschema "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/decklog/decklog/kinds"
)

// Who owns what after a write depends on who did before, and on which fields the write changes. It does not depend on
// their values. Pipelines and controllers make the same changes to object after object, so the field manager's answer is
// remembered by the outline of the write. No decision can tell whether it was.

const (
	maxPrecedents     = 1024
	maxPrecedentBytes = 16 << 10
	// crowded is the number of managers from which the field manager merges the oldest, going by their times.
	crowded = 10
)

var precedents = lru.New(maxPrecedents)

type precedentKey struct {
	schema  *mergeschema.Schema
	outline [sha256.Size]byte
}

// precedent is the managedFields that a write led to. Only the entries that it touched have a time.
type precedent []metav1.ManagedFieldsEntry

// isRoutine reports whether a write's ownership follows from its outline: the client has not edited managedFields itself.
func isRoutine(object, old *kinds.Object) bool {
	return len(old.ManagedFields) < crowded && (len(object.ManagedFields) == 0 ||
		slices.EqualFunc(object.ManagedFields, old.ManagedFields, func(a, b metav1.ManagedFieldsEntry) bool {
			return isSameEntry(a, b) && a.FieldsType == b.FieldsType && a.Time.Equal(b.Time)
		}))
}

// precedentFor returns the answer for a routine write, and asks the field manager if it has none.
func (t *transaction) precedentFor(model *mergeModel, object, old *kinds.Object) (precedent, error) {
	drawn, err := t.outlineOf(model, object, old)
	if err != nil {
		return nil, err
	}

	key := precedentKey{model.Schema, sha256.Sum256(drawn)}
	if known, ok := precedents.Get(key); ok {
		return known.(precedent), nil
	}

	entries, err := t.askManager(model, object, old)
	if err != nil {
		return nil, err
	}

	answer, size := precedent(slices.Clone(entries)), 0

	for i, entry := range answer {
		if size += len(entry.FieldsV1.GetRawString()); !isTouched(entry) {
			answer[i].Time = nil
		}
	}

	if size <= maxPrecedentBytes {
		precedents.Add(key, answer)
	}

	return answer, nil
}

// after returns the entries with their times, and in the order that those give.
func (p precedent) after(old []metav1.ManagedFieldsEntry, now time.Time) []metav1.ManagedFieldsEntry {
	entries := slices.Clone(p)

	for i, entry := range p {
		// A write through the scale subresource can leave an owner listed twice, and then the last counts.
		for _, was := range old {
			if isSameOwner(was, entry) {
				entries[i].Time = was.Time
			}
		}

		if entry.Time != nil {
			entries[i].Time = new(metav1.NewTime(now))
		}
	}

	slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation),
			cmp.Or(a.Time, &metav1.Time{}).Compare(cmp.Or(b.Time, &metav1.Time{}).Time),
			cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Subresource, b.Subresource))
	})

	return entries
}
