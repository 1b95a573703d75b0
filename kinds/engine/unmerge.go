package engine

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/decklog/decklog/kinds/document"
)

// unmerger takes one change, from before to after, out of a later value. It is a three-way merge by value:
//
//	before        after         live                result
//	{a: 1, b: 1}  {a: 2, b: 1}  {a: 2, b: 5, c: 1}  {a: 1, b: 5, c: 1}
//	{a: 1}        {a: 2}        {a: 3}              a conflict at a, which keeps 3
type unmerger struct {
	// opaqueLists keeps the names of items, which are values, out of the paths.
	opaqueLists bool
	// conflicts are paths, spelt as the history spells them.
	conflicts []string
}

// absent stands for a member that is not there, which null does not.
type absent struct{}

func member(tree document.Tree, name string) document.Value {
	if value, has := tree[name]; has {
		return value
	}

	return absent{}
}

func isAbsent(value document.Value) bool { return value == document.Value(absent{}) }

// allAre returns values as a T if each is one, or is absent. An empty map or list is usually left out.
func allAre[T any](values ...document.Value) (cast []T, ok bool) {
	for _, value := range values {
		one, is := value.(T)
		if !is && !isAbsent(value) {
			return nil, false
		}

		cast = append(cast, one)
	}

	return cast, true
}

func (u *unmerger) value(path string, before, after, live document.Value) document.Value {
	switch {
	case document.Equal(before, after) || document.Equal(before, live):
		return live
	case document.Equal(after, live):
		return before
	}

	optional := isAbsent(before) || isAbsent(live)

	if trees, ok := allAre[document.Tree](before, after, live); ok {
		if merged := u.members(path, trees[0], trees[1], trees[2]); len(merged) > 0 || !optional {
			return merged
		}

		return absent{}
	}

	if lists, ok := allAre[[]document.Value](before, after, live); ok {
		if merged, ok := u.items(path, lists); ok && (len(merged) > 0 || !optional) {
			return merged
		} else if ok {
			return absent{}
		}
	}

	u.conflicts = append(u.conflicts, path)

	return live
}

func (u *unmerger) members(path string, before, after, live document.Tree) document.Tree {
	merged := document.Tree{}

	for _, name := range namesIn(before, after, live) {
		if value := u.value(below(path, name), member(before, name), member(after, name), member(live, name)); !isAbsent(value) {
			merged[name] = value
		}
	}

	return merged
}

// items merges the lists before, after and live item by item, if their items have names and the change moved none.
func (u *unmerger) items(path string, lists [][]document.Value) ([]document.Value, bool) {
	key, named, ids := identified(lists)
	if key == "" || u.opaqueLists || !slices.Equal(alsoIn(ids[0], named[1]), alsoIn(ids[1], named[0])) {
		return nil, false
	}

	results := document.Tree{}

	for _, id := range namesIn(named...) {
		at := path + "[" + key + "=" + spelt(id) + "]"
		before, after, live := member(named[0], id), member(named[1], id), member(named[2], id)
		whole := isAbsent(before) || isAbsent(after) || isAbsent(live)

		// Unlike a map, an item cannot be partly there.
		if whole && !document.Equal(before, after) && !document.Equal(before, live) && !document.Equal(after, live) {
			u.conflicts, results[id] = append(u.conflicts, at), live
		} else {
			results[id] = u.value(at, before, after, live)
		}
	}

	// An item that comes back follows the one that it followed before.
	followers, previous := map[string][]string{}, ""

	for _, id := range ids[0] {
		if _, stands := named[2][id]; stands {
			previous = id
		} else {
			followers[previous] = append(followers[previous], id)
		}
	}

	order := followers[""]
	for _, id := range ids[2] {
		order = append(append(order, id), followers[id]...)
	}

	merged := make([]document.Value, len(order))
	for i, id := range order {
		merged[i] = results[id]
	}

	return slices.DeleteFunc(merged, isAbsent), true
}

// identified returns the member that tells the items of every list apart, if any does, and each list by its values.
func identified(lists [][]document.Value) (key string, named []document.Tree, ids [][]string) {
candidates:
	for _, key := range []string{"name", "type"} {
		named, ids = make([]document.Tree, len(lists)), make([][]string, len(lists))

		for i, list := range lists {
			named[i] = document.Tree{}

			for _, item := range list {
				tree, _ := item.(document.Tree)

				id, _ := tree[key].(string)
				if id == "" || named[i][id] != nil {
					continue candidates
				}

				named[i][id], ids[i] = item, append(ids[i], id)
			}
		}

		return key, named, ids
	}

	return "", nil, nil
}

func alsoIn(ids []string, others document.Tree) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return others[id] == nil })
}

// differences notes every field in which two values differ as a conflict.
func (u *unmerger) differences(path string, a, b document.Value) {
	if document.Equal(a, b) {
		return
	}

	trees, ok := allAre[document.Tree](a, b)
	if !ok {
		u.conflicts = append(u.conflicts, path)

		return
	}

	for _, name := range namesIn(trees...) {
		u.differences(below(path, name), member(trees[0], name), member(trees[1], name))
	}
}

func namesIn(trees ...document.Tree) (names []string) {
	for _, tree := range trees {
		names = slices.AppendSeq(names, maps.Keys(tree))
	}

	slices.Sort(names)

	return slices.Compact(names)
}

var plainWord = regexp.MustCompile(`^[\w-]+$`)

func spelt(word string) string {
	if plainWord.MatchString(word) {
		return word
	}

	return strconv.Quote(word)
}

func below(path, name string) string {
	switch {
	case !plainWord.MatchString(name):
		return path + "[" + strconv.Quote(name) + "]"
	case path == "":
		return name
	default:
		return path + "." + name
	}
}
