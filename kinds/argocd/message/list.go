package message

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// List is the reply of every method that lists objects.
type List[T any] struct {
	Metadata metav1.ListMeta `json:"metadata" wire:"1"`
	Items    []T             `json:"items"    wire:"2"`
}

// Empty is a request or a reply with nothing to say.
type Empty struct{}

// The parts around a list's items. [Pages] knows them by their addresses, which no part of an item can have.
var listStart, itemsStart, nextItem, listEnd = []byte(`{"metadata":`), []byte(`,"items":[`), []byte(","), []byte("]}")

// ListOf puts a list together without copying its items. As in Argo CD, the items of an empty one are null.
func ListOf[T any](metadata metav1.ListMeta, items []JSON[T]) (JSON[List[T]], error) {
	head, err := Encode(&metadata)

	list := append(make(JSON[List[T]], 0, 4*len(items)+3), listStart, head.Bytes())
	if len(items) == 0 {
		return append(list, []byte(`,"items":null}`)), err
	}

	before := itemsStart
	for _, item := range items {
		list, before = append(append(list, before), item...), nextItem
	}

	return append(list, listEnd), err
}

// Pages cuts what [ListOf] made into lists of about a size, of which the first has the metadata. Any other message
// is one page.
func Pages(parts [][]byte, size int) (pages [][][]byte) {
	is := func(part, known []byte) bool { return len(part) > 0 && &part[0] == &known[0] }
	if len(parts) == 0 || !is(parts[0], listStart) {
		return [][][]byte{parts}
	}

	var (
		opening       [][]byte
		start, filled int
	)

	for i, part := range parts {
		if filled += len(part); filled >= size && is(part, nextItem) {
			pages = append(pages, slices.Concat(opening, parts[start:i], [][]byte{listEnd}))
			opening, start, filled = [][]byte{[]byte(`{"items":[`)}, i+1, 0
		}
	}

	return append(pages, slices.Concat(opening, parts[start:]))
}

// Size returns the length of JSON that is in parts.
func Size(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}

	return size
}
