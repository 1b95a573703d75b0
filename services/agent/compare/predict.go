package compare

import (
	"fmt"
	"maps"
	"slices"
)

// predict returns a live value as an apply of the desired one would leave it. Wherever the two agree it returns what is
// live, spelling and all. last is the value that was last applied, or the [fieldSet] that it owns.
func predict(at slot, last, desired, live any) any {
	switch desired := desired.(type) {
	case map[string]any:
		held, _ := live.(map[string]any)

		return predictMap(at, last, desired, held)
	case []any:
		held, _ := live.([]any)

		return predictList(at, last, desired, held)
	}

	if at.same(desired, live) {
		return live
	}

	return desired
}

func predictMap(at slot, last any, desired, live map[string]any) map[string]any {
	predicted := make(map[string]any, len(live))
	maps.Copy(predicted, live)

	applied, _ := last.(map[string]any)
	if owned, is := last.(fieldSet); is {
		applied = owned.fields()
	}

	for name := range applied {
		if _, wanted := desired[name]; !wanted {
			delete(predicted, name)
		}
	}

	for name, value := range desired {
		field := at.field(name)

		switch {
		case leavesOpen(field, name, value):
			if !isZero(applied[name]) {
				delete(predicted, name)
			}
		case live[name] == nil && field.omitsZero && isZero(value):
		default:
			if next := predict(field, applied[name], value, live[name]); live[name] != nil || !vanishes(field, next) {
				predicted[name] = next
			}
		}
	}

	return predicted
}

// neverDefaulted are fields whose zero is meant as it stands, and is often written.
var neverDefaulted = []string{"value", "subPath", "minReadySeconds", "initialDelaySeconds"}

// leavesOpen reports whether a value asks for the default, as clusterIP: "" does.
func leavesOpen(field slot, name string, value any) bool {
	switch {
	case value == nil:
		return true
	case !field.omitsZero || slices.Contains(neverDefaulted, name):
		return false
	case field == opaque:
		return value == ""
	default:
		return value == "" || asFloat(value) == float64(0)
	}
}

// vanishes finds a map that held nothing but nulls and zeros.
func vanishes(field slot, value any) bool { return field.omitsZero && isZero(value) }

func predictList(at slot, last any, desired, live []any) []any {
	applied, _ := last.([]any)
	keys, merged := []string{at.mergeKey}, at.merged
	identities := applied

	if owned, is := last.(fieldSet); is {
		if identities, applied = owned.items(); len(identities) > 0 {
			first, _ := identities[0].(map[string]any)
			keys, merged = slices.Sorted(maps.Keys(first)), true
		}
	}

	if merged {
		before := map[int]any{}

		for i, place := range locate(identities, live, keys) {
			if place >= 0 {
				before[place] = applied[i]
			}
		}

		return mergeItems(at.item(), before, desired, live, locate(desired, live, keys))
	}

	// Any other list is replaced whole, and the server then fills in the defaults of its items again.
	predicted := make([]any, len(desired))

	for i, item := range desired {
		var was, held any
		if i < len(live) {
			held = live[i]
		}

		if len(applied) == len(live) && held != nil {
			was = applied[i]
		}

		predicted[i] = predict(at.item(), was, item, held)
	}

	return predicted
}

// mergeItems puts the desired items, in their own order, where they are found among the live ones. The items of others stay.
func mergeItems(at slot, before map[int]any, desired, live []any, places []int) []any {
	ours, taken := make([]any, len(desired)), map[int]bool{}

	for i, place := range places {
		var held any
		if place >= 0 {
			held, taken[place] = live[place], true
		}

		ours[i] = predict(at, before[place], desired[i], held)
	}

	predicted := make([]any, 0, len(live))

	for place, item := range live {
		if _, applied := before[place]; taken[place] {
			predicted, ours = append(predicted, ours[0]), ours[1:]
		} else if !applied {
			predicted = append(predicted, item)
		}
	}

	return append(predicted, ours...)
}

// locate returns the index of each item among the live ones, or -1. Those that leave a part of their key to a default choose
// last. Items with one key, such as a port for TCP and the same for UDP, are paired in turn.
func locate(items, live []any, keys []string) []int {
	places, taken := slices.Repeat([]int{-1}, len(items)), map[int]bool{}
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return len(keys) > 1 && slices.ContainsFunc(items, func(item any) bool { return isZero(memberOf(item, key)) })
	})

	for _, keys := range [][]string{keys, given} {
		free := map[string][]int{}

		for place, item := range live {
			if !taken[place] {
				identity := identify(item, keys)
				free[identity] = append(free[identity], place)
			}
		}

		for i, item := range items {
			if places[i] >= 0 {
				continue
			}

			if identity := identify(item, keys); len(free[identity]) > 0 {
				places[i], free[identity] = free[identity][0], free[identity][1:]
				taken[places[i]] = true
			}
		}
	}

	return places
}

// repeatsKey finds a list in which two items have one merge key.
func repeatsKey(at slot, value any) bool {
	members, _ := value.(map[string]any)
	for name, member := range members {
		if repeatsKey(at.field(name), member) {
			return true
		}
	}

	items, _ := value.([]any)
	seen := map[string]bool{}

	for _, item := range items {
		if !at.merged {
			break
		}

		identity := identify(item, []string{at.mergeKey})
		if seen[identity] || repeatsKey(at.item(), item) {
			return true
		}

		seen[identity] = true
	}

	return false
}

func identify(item any, keys []string) string {
	if _, isMap := item.(map[string]any); !isMap {
		return fmt.Sprint(item)
	}

	identity := make([]any, len(keys))

	for i, key := range keys {
		if value := memberOf(item, key); !isZero(value) {
			identity[i] = asFloat(value)
		}
	}

	return fmt.Sprintf("%#v", identity)
}

func memberOf(value any, name string) any {
	members, _ := value.(map[string]any)

	return members[name]
}
