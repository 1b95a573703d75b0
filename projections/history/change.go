package history

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// Op is what happened to a field, or to a whole object.
type Op string

// What can happen.
const (
	Added   Op = "added"
	Changed Op = "changed"
	Removed Op = "removed"
	// Reordered is for a list whose items have names. The values are those names.
	Reordered Op = "reordered"
	// Recreated is for an object that has been replaced by another of the same name.
	Recreated Op = "recreated"
)

// Change is a difference in one field. If that is a secret, it has no values.
type Change struct {
	Path   string         `json:"path"`
	Op     Op             `json:"op"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`

	steps []step
}

// Compare returns the fields in which two versions differ, sorted by path.
func Compare(before, after Version) []Change {
	var changes []Change

	note := func(at field, op Op, was, is string) {
		secret := op != Reordered && (before.hides(at.steps) || after.hides(at.steps))
		changes = append(changes, Change{at.path, op, shown(was, secret), shown(is, secret), at.steps})
	}

	for _, is := range after.fields {
		switch was, existed := before.values[is.path]; {
		case existed && was != is.raw:
			note(is, Changed, was, is.raw)
		case !existed && (!isEmpty(is.raw) || !before.branches[is.path]):
			note(is, Added, "", is.raw)
		}
	}

	// That a map or a list has stopped being empty, or begun to be, is told by what came or went.
	for _, was := range before.fields {
		if _, kept := after.values[was.path]; !kept && (!isEmpty(was.raw) || !after.branches[was.path]) {
			note(was, Removed, was.raw, "")
		}
	}

	earlier := make(map[string][]string, len(before.orders))
	for _, was := range before.orders {
		earlier[was.path] = was.ids
	}

	for _, is := range after.orders {
		if was := earlier[is.path]; !slices.Equal(shared(was, is.ids), shared(is.ids, was)) {
			note(is.field, Reordered, listed(was), listed(is.ids))
		}
	}

	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })

	return changes
}

func isEmpty(raw string) bool { return raw == "{}" || raw == "[]" }

// shared returns, in their order, the ids that others has too.
func shared(ids, others []string) []string {
	present := make(map[string]bool, len(others))
	for _, id := range others {
		present[id] = true
	}

	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !present[id] })
}

func listed(ids []string) string {
	encoded, _ := document.Encode(ids) // any strings can be encoded

	return string(encoded)
}

// Filter says which fields are of interest.
type Filter struct {
	// Fields, if there are any, are the only ones.
	Fields []Pattern
	// Status admits the fields below status, as naming them in Fields does.
	Status bool
	// Kinds says which fields of a sealed body are secret. Without it, all are.
	Kinds *kinds.Registry
}

func (f Filter) admits(path []step) bool {
	if len(f.Fields) > 0 {
		return slices.ContainsFunc(f.Fields, func(pattern Pattern) bool { return pattern.selects(path) })
	}

	return f.Status || len(path) == 0 || path[0].key != "status"
}

// Apply returns the changes that are of interest, in the memory of those given.
func (f Filter) Apply(changes []Change) []Change {
	return slices.DeleteFunc(changes, func(change Change) bool { return !f.admits(change.steps) })
}
