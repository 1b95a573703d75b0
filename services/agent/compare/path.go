package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/decklog/decklog/services/agent/manifest"
)

// path leads to a value. A step is a string in a map and an int in a list.
type path []any

func (p path) then(step any) path { return append(slices.Clip(p), step) }

// pathOf reads one of jq's, where an index may be a float, or count from the end.
func pathOf(steps []any, object map[string]any) (found path) {
	for _, step := range steps {
		if fraction, is := step.(float64); is {
			step = int(fraction)
		}

		if index, is := step.(int); is && index < 0 {
			parent, _ := found.in(object)
			list, _ := parent.([]any)
			step = index + len(list)
		}

		found = found.then(step)
	}

	return found
}

func (p path) in(value any) (found any, exists bool) {
	for _, step := range p {
		switch step := step.(type) {
		case string:
			members, _ := value.(map[string]any)
			value, exists = members[step]
		case int:
			list, _ := value.([]any)
			if exists = step >= 0 && step < len(list); exists {
				value = list[step]
			}
		default:
			exists = false
		}

		if !exists {
			return nil, false
		}
	}

	return value, true
}

func (p path) compare(other path) int {
	return slices.CompareFunc(p, other, func(a, b any) int {
		first, _ := a.(int)
		second, _ := b.(int)

		return cmp.Or(cmp.Compare(first, second), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
}

// selected returns the paths that lead somewhere, in order, and none that lies within another.
func selected(object *manifest.Object, selectors []selector) (outermost []path, err error) {
	var all []path

	for _, selector := range selectors {
		found, err := selector(object.Object)
		if err != nil {
			return nil, err
		}

		all = append(all, found...)
	}

	slices.SortFunc(all, path.compare)

	var previous path

	for _, at := range all {
		within := previous != nil && len(at) >= len(previous) && at[:len(previous)].compare(previous) == 0
		if _, exists := at.in(object.Object); exists && len(at) > 0 && !within {
			outermost, previous = append(outermost, at), at
		}
	}

	return outermost, nil
}

// without removes the selected values in place. It goes backwards, so that no index moves before its turn.
func without(object *manifest.Object, selectors []selector) (*manifest.Object, error) {
	paths, err := selected(object, selectors)
	for _, at := range slices.Backward(paths) {
		at.remove(object.Object)
	}

	return object, err
}

func (p path) remove(value any) any {
	switch value := value.(type) {
	case map[string]any:
		if name := p[0].(string); len(p) == 1 {
			delete(value, name)
		} else {
			value[name] = p[1:].remove(value[name])
		}
	case []any:
		index := p[0].(int)
		if len(p) == 1 {
			return slices.Delete(value, index, index+1)
		}

		value[index] = p[1:].remove(value[index])
	}

	return value
}

// graft copies the value at a path that exists in from. An item on the way is found by its name if it has one, since the two
// lists may be in different orders. If it is not there, nothing is copied.
func (p path) graft(onto, from any) any {
	next, _ := p[:1].in(from)

	if name, is := p[0].(string); is {
		members, _ := onto.(map[string]any)
		if len(p) > 1 {
			if next = p[1:].graft(members[name], next); next == nil {
				return onto
			}
		}

		if members == nil {
			members = map[string]any{}
		}

		members[name] = next

		return members
	}

	list, _ := onto.([]any)

	index := p[0].(int)
	if len(p) == 1 {
		return slices.Insert(list, min(index, len(list)), next)
	}

	if name, named := memberOf(next, "name").(string); named {
		index = slices.IndexFunc(list, func(item any) bool { return memberOf(item, "name") == name })
	}

	if index >= 0 && index < len(list) {
		list[index] = p[1:].graft(list[index], next)
	}

	return onto
}
