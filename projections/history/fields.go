// Package history works out, field by field, what events did to an object and who last set what. It is pure,
// and it alone turns bodies into values to show, so that no secret can leave by another way.
package history

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// maxPathBytes is where a value is no longer taken apart. Every field repeats the path above it, so one huge key
// could otherwise multiply an object's size.
const maxPathBytes = 256

// bookkeeping is what only repeats the event's envelope or the other fields.
var bookkeeping = map[string]bool{
	"apiVersion": true, "kind": true,
	"metadata.name": true, "metadata.namespace": true, "metadata.uid": true, "metadata.creationTimestamp": true,
	"metadata.generation": true, "metadata.resourceVersion": true, "metadata.managedFields": true,
	`metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]`: true,
}

// identifiers are the members by which the items of a list may be known, so that inserting one is not taken for
// a change to all that follow.
var identifiers = []string{"name", "type"}

// field is a value that is not taken apart: a scalar, a list that holds one, or something empty.
type field struct {
	path  string
	steps []step
	// raw is canonical JSON, so equal values have equal text.
	raw string
}

// order is the sequence of a list whose items are known by an identifier.
type order struct {
	field

	ids []string
}

// Version is an object as one event left it, taken apart. The zero Version is no object.
type Version struct {
	secrecy kinds.Secrecy
	fields  []field
	orders  []order
	values  map[string]string
	// branches are the paths that have fields below them.
	branches map[string]bool
}

// VersionOf takes apart what an event left behind, which is nothing if the event is nil or removed the object.
// An erased version exists, and has no fields.
func (f Filter) VersionOf(event *events.Event) Version {
	if event == nil || event.Type == events.Deleted {
		return Version{}
	}

	version := Version{secrecy: f.Kinds.SecrecyOf(event), values: map[string]string{}, branches: map[string]bool{}}
	if event.ErasedBy == 0 {
		version.add("", nil, gjson.ParseBytes(event.Body))
	}

	return version
}

// Exists reports whether there is an object.
func (v *Version) Exists() bool { return v.values != nil }

func (v *Version) add(path string, steps []step, value gjson.Result) {
	if bookkeeping[path] {
		return
	}

	branches := false
	descend := func(next step, below gjson.Result) {
		branches = true

		v.add(next.appendTo(path), append(slices.Clip(steps), next), below)
	}

	switch {
	case len(path) > maxPathBytes:
	case value.IsObject():
		value.ForEach(func(key, member gjson.Result) bool {
			descend(step{key: key.Str}, member)

			return true
		})
	case value.IsArray():
		items := value.Array()
		if slices.ContainsFunc(items, func(item gjson.Result) bool { return !item.IsObject() }) {
			break
		}

		key, ids := v.identify(steps, items)
		if key != "" {
			v.orders = append(v.orders, order{field{path: path, steps: steps}, ids})
		}

		for i, item := range items {
			descend(step{inList: true, key: key, id: ids[i], index: i}, item)
		}
	}

	if branches {
		v.branches[path] = true
	} else {
		v.fields, v.values[path] = append(v.fields, field{path, steps, value.Raw}), value.Raw
	}
}

// identify returns the member that tells a list's items apart, if there is one, and its value in each.
func (v *Version) identify(list []step, items []gjson.Result) (key string, ids []string) {
	for _, key := range identifiers {
		// An identifier is a value, and would show in the path.
		if ids := distinct(items, key); ids != nil && !v.hides(append(slices.Clip(list), step{inList: true}, step{key: key})) {
			return key, ids
		}
	}

	return "", make([]string, len(items))
}

func distinct(items []gjson.Result, key string) (ids []string) {
	seen := make(map[string]bool, len(items))

	for _, item := range items {
		id := item.Get(key).Str
		if id == "" || seen[id] {
			return nil
		}

		ids, seen[id] = append(ids, id), true
	}

	return ids
}

// hides reports whether the value at a path is, or could hold, a secret.
func (v *Version) hides(steps []step) bool {
	if v.secrecy == nil {
		return false
	}

	keys := make([]string, len(steps))
	for i, step := range steps {
		if keys[i] = step.key; step.inList {
			keys[i] = kinds.AnyItem
		}
	}

	return v.secrecy.Covers(keys)
}

// shown returns a value as it may be shown.
func shown(raw string, secret bool) jsontext.Value {
	if secret || raw == "" {
		return nil
	}

	return jsontext.Value(raw)
}
