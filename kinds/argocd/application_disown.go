package argocd

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/decklog/decklog/kinds"
)

// removes returns the fields that a report takes away, and that someone else wrote.
func (r *Report) removes() *fieldpath.Set {
	removed := fieldpath.NewSet()

	if r.Refreshed {
		removed.Insert(fieldpath.MakePathOrDie("metadata", "annotations", RefreshAnnotation))
	}

	if r.State != nil && r.State.FinishedAt != nil {
		removed.Insert(fieldpath.MakePathOrDie("operation"))
	}

	return removed
}

// disown takes fields from their managers. One that kept a field which is gone would conflict with the next to apply it.
func disown(application *kinds.Object, removed *fieldpath.Set) error {
	if removed.Empty() {
		return nil
	}

	var entries []metav1.ManagedFieldsEntry

	for _, entry := range application.ManagedFields {
		if entry.FieldsV1 == nil {
			continue
		}

		var owned fieldpath.Set
		if err := owned.FromJSON(strings.NewReader(entry.FieldsV1.GetRawString())); err != nil {
			return err
		}

		if left := owned.RecursiveDifference(removed); !left.Empty() {
			encoded, err := left.ToJSON()
			if err != nil {
				return err
			}

			entry.FieldsV1 = metav1.NewFieldsV1(string(encoded))
			entries = append(entries, entry)
		}
	}

	application.ManagedFields = entries

	return nil
}
