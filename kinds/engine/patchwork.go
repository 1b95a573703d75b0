package engine

import (
	"fmt"
	"slices"
	"strings"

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

const (
	// smallPatchBytes is the size of an object and a JSON patch together up to which no patch is much work.
	smallPatchBytes = 8 << 10
	// maxReadBytes lets the largest object have its values ten levels down.
	maxReadBytes = 10 * document.MaxBytes
	// maxShiftedEntries is the most that the operations of a JSON patch, times the longest list, may come to.
	maxShiftedEntries = 100_000_000
)

var errTooMuchToPatch = apierrors.NewRequestEntityTooLargeError(
	"the JSON patch is too much work, with values this deep or lists this long: send a merge patch or the whole object")

// operationWork is what the library for JSON patches may have to do. It reads and copies a value again for each level
// that it goes down, and copies a list for each entry that it adds or removes.
type operationWork struct{ readBytes, longestList int }

func (w *operationWork) add(value document.Value, depth int) {
	w.readBytes += depth

	switch value := value.(type) {
	case document.Tree:
		for key, member := range value {
			w.readBytes += depth * len(key)
			w.add(member, depth+1)
		}
	case []document.Value:
		w.longestList = max(w.longestList, len(value))

		for _, member := range value {
			w.add(member, depth+1)
		}
	case string:
		w.readBytes += depth * len(value)
	}
}

func checkOperationWork(old *kinds.Object, patch document.Value, operations int) error {
	original, err := old.Tree()
	if err != nil {
		return err
	}

	var work operationWork

	work.add(original, 0)
	work.add(patch, 0)

	if work.readBytes > maxReadBytes || operations*work.longestList > maxShiftedEntries {
		return errTooMuchToPatch
	}

	return nil
}
