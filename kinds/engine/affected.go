package engine

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// Affected returns the objects that may have a step of collection to take now that one has changed from before
// to after. Either is nil if the object did not, or no longer does, exist.
func Affected(registry *kinds.Registry, view kinds.View, before, after *kinds.Record) []events.Key {
	var keys []events.Key

	addIfDeleting := func(record *kinds.Record) {
		if record != nil && record.Deleting {
			keys = append(keys, record.Key)
		}
	}

	if after != nil && (after.Deleting || after.HasOwners()) {
		keys = append(keys, after.Key)
	}

	for _, record := range []*kinds.Record{before, after} {
		if record == nil || !record.HasOwners() {
			continue
		}

		for _, owner := range record.Get("metadata.ownerReferences").Array() {
			// A definition that cannot be read is reported when the dependent itself is collected.
			if key, known, _ := ownerKey(registry, view, record.Key.Namespace, metav1.OwnerReference{
				APIVersion: owner.Get("apiVersion").Str, Kind: owner.Get("kind").Str, Name: owner.Get("name").Str,
			}); known {
				addIfDeleting(view.Get(key))
			}
		}
	}

	if after == nil {
		addIfDeleting(view.Get(events.Key{Resource: namespaces, Name: before.Key.Namespace}))
		addIfDeleting(registry.DefinitionOf(view, before.Key.Resource))

		for dependent := range view.Scan(kinds.Query{Term: kinds.OwnerTerm(before.UID)}) {
			keys = append(keys, dependent.Key)
		}
	}

	return keys
}
