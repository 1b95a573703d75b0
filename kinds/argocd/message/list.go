package message

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// List is the reply of every method that lists objects.
type List[T any] struct {
	Metadata metav1.ListMeta `json:"metadata" wire:"1"`
	Items    []T             `json:"items" wire:"2"`
}

// Empty is a request or a reply with nothing to say.
type Empty struct{}

// ListOf puts a list together without copying its items. As in Argo CD, the items of an empty one are null.
func ListOf[T any](metadata metav1.ListMeta, items []JSON[T]) (JSON[List[T]], error) {
	head, err := Encode(&metadata)

	list := append(make(JSON[List[T]], 0, 4*len(items)+3), []byte(`{"metadata":`), head.Bytes())
	if len(items) == 0 {
		return append(list, []byte(`,"items":null}`)), err
	}

	before, between := []byte(`,"items":[`), []byte(",")
	for _, item := range items {
		list, before = append(append(list, before), item...), between
	}

	return append(list, []byte("]}")), err
}
