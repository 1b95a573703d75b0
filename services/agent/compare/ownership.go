package compare

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/decklog/decklog/services/agent/manifest"
)

// fieldSet is a node of managedFields. Its members are "f:NAME" for a field, "k:KEY" for an item of a keyed list and
// "v:VALUE" for one of a set. It is empty where a value is owned whole.
type fieldSet map[string]any

// fieldSets returns what the chosen managers own.
func fieldSets(live *manifest.Object, chosen func(manager, operation any) bool) (sets []fieldSet) {
	if live == nil {
		return nil
	}

	managed, _, _ := unstructured.NestedFieldNoCopy(live.Object, "metadata", "managedFields")
	entries, _ := managed.([]any)

	for _, entry := range entries {
		set, is := memberOf(entry, "fieldsV1").(map[string]any)
		if is && chosen(memberOf(entry, "manager"), memberOf(entry, "operation")) {
			sets = append(sets, set)
		}
	}

	return sets
}

// appliedFields returns what the last server-side apply set, or nil.
func appliedFields(live *manifest.Object) fieldSet {
	sets := fieldSets(live, func(manager, operation any) bool {
		return manager == Manager && operation == string(metav1.ManagedFieldsOperationApply)
	})
	if len(sets) == 0 {
		return nil
	}

	return sets[0]
}

// below is nil for a value that is owned whole.
func (s fieldSet) below(member string) any {
	if set, _ := s[member].(map[string]any); len(set) > 0 {
		return fieldSet(set)
	}

	return nil
}

func (s fieldSet) fields() map[string]any {
	fields := map[string]any{}

	for member := range s {
		if name, is := strings.CutPrefix(member, "f:"); is {
			fields[name] = s.below(member)
		}
	}

	return fields
}

// items returns the key or the value of each item, and what is owned within it.
func (s fieldSet) items() (identities, owned []any) {
	for _, member := range slices.Sorted(maps.Keys(s)) {
		var identity any

		form, text, _ := strings.Cut(member, ":")
		if (form == "k" || form == "v") && json.Unmarshal([]byte(text), &identity) == nil {
			identities, owned = append(identities, identity), append(owned, s.below(member))
		}
	}

	return identities, owned
}

// paths finds the owned values in any version of the object. The fields that identify an item are left out.
func (s fieldSet) paths(value any, at path, identity any) (found []path) {
	descend := func(step, owned, value, identity any) {
		if set, is := owned.(fieldSet); is {
			found = append(found, set.paths(value, at.then(step), identity)...)
		} else if _, keyed := identity.(map[string]any); !keyed {
			found = append(found, at.then(step))
		}
	}

	for name, owned := range s.fields() {
		if member := memberOf(value, name); member != nil && memberOf(identity, name) == nil {
			descend(name, owned, member, nil)
		}
	}

	list, _ := value.([]any)
	identities, owned := s.items()

	for i, identity := range identities {
		if place := slices.IndexFunc(list, func(item any) bool { return answersTo(item, identity) }); place >= 0 {
			descend(place, owned[i], list[place], identity)
		}
	}

	return found
}

// answersTo lets a manifest leave a part of an item's key to a default.
func answersTo(item, identity any) bool {
	key, keyed := identity.(map[string]any)
	if !keyed {
		return slot{}.same(item, identity)
	}

	matched := false

	for name, value := range key {
		if held := memberOf(item, name); held != nil {
			if matched = (slot{}).same(held, value); !matched {
				break
			}
		}
	}

	return matched
}
