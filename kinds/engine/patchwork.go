package engine

import (
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// maxMergedEntries is the length of one list that a strategic merge patch may merge. Several may be as much work.
const maxMergedEntries = 3000

var errTooMuchToMerge = apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
	"a strategic merge patch may merge lists of %d entries, the object's and its own together: "+
		"send a JSON patch, a merge patch or the whole object", maxMergedEntries))

// mergeWork adds up the squares of the lengths of the lists that a patch merges, which is how the library's time grows.
// It leaves a malformed patch for the library to refuse.
func mergeWork(original, patch document.Tree, schema strategicpatch.LookupPatchMeta) (work int) {
	for key, change := range patch {
		switch change := change.(type) {
		case document.Tree:
			before, isMerged := original[key].(document.Tree)
			if inner, _, err := schema.LookupPatchMetadataForStruct(key); isMerged && err == nil {
				work += mergeWork(before, change, inner)
			}
		case []document.Value:
			// A directive such as $setElementOrder/env is about the list that it names.
			_, name, isDirective := strings.Cut(key, "/")
			if !isDirective {
				name = key
			}

			before, _ := original[name].([]document.Value)
			inner, meta, err := schema.LookupPatchMetadataForSlice(name)

			if isDirective || err == nil && before != nil && slices.Contains(meta.GetPatchStrategies(), "merge") {
				work += (len(before) + len(change)) * (len(before) + len(change))
			}

			if !isDirective && err == nil {
				work += entryWork(before, change, meta.GetPatchMergeKey(), inner)
			}
		}
	}

	return work
}

// entryWork is that of merging the entries of a list that have the same key. One patch may name a key many times, and
// each then finds its lists as long as all before it have left them.
func entryWork(original, patch []document.Value, mergeKey string, schema strategicpatch.LookupPatchMeta) (work int) {
	if mergeKey == "" {
		return 0
	}

	earlier := map[string][]document.Tree{}

	for i, value := range slices.Concat(original, patch) {
		entry, _ := value.(document.Tree)
		key := fmt.Sprint(entry[mergeKey])

		if same := earlier[key]; i >= len(original) {
			for _, before := range same {
				if work += 1 + len(same)*mergeWork(before, entry, schema); work > maxMergedEntries*maxMergedEntries {
					return work
				}
			}
		}

		earlier[key] = append(earlier[key], entry)
	}

	return work
}

// The library for JSON patches reads and copies a value again for each level that it goes down, and copies a list for
// each entry that it adds or removes.
const (
	maxReadBytes      = 64 << 20
	maxShiftedEntries = 100_000_000
)

var errTooMuchToPatch = apierrors.NewRequestEntityTooLargeError(
	"the JSON patch is too much work, with paths this deep or lists this long: send a merge patch or the whole object")

// checkOperationWork refuses a JSON patch that could pass either limit. Size is the object's and the patch's together.
func checkOperationWork(old *kinds.Object, patch document.Value, operations jsonpatch.Patch, size int) error {
	var deepest, raised int

	grown := size

	for _, operation := range operations {
		// The library refuses an operation that lacks what it needs.
		path, _ := operation.Path()
		from, _ := operation.From()
		deepest = max(deepest, strings.Count(path, "/"), strings.Count(from, "/"))

		switch operation.Kind() {
		case "copy":
			grown = min(2*grown, size+document.MaxBytes)
		case "move": // which brings what lay deep within reach of a short path
			raised += strings.Count(from, "/")
		}
	}

	if grown*(deepest+raised) > maxReadBytes {
		return errTooMuchToPatch
	}

	if len(operations)*size <= maxShiftedEntries { // no list has more entries than bytes
		return nil
	}

	original, err := old.Tree()
	if err == nil && len(operations)*max(longestList(original), longestList(patch)) > maxShiftedEntries {
		return errTooMuchToPatch
	}

	return err
}

func longestList(value document.Value) (longest int) {
	switch value := value.(type) {
	case document.Tree:
		for _, member := range value {
			longest = max(longest, longestList(member))
		}
	case []document.Value:
		longest = len(value)

		for _, member := range value {
			longest = max(longest, longestList(member))
		}
	}

	return longest
}
