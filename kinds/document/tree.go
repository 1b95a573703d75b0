package document

import (
	"errors"
	"maps"
	"slices"
)

// TreeOf returns a Kubernetes type as it would be read back from the log.
func TreeOf[T any](value T) (Tree, error) {
	encoded, err := Encode(value)
	if err != nil {
		return nil, err
	}

	return ReadTree(encoded)
}

// ReadTree reads a JSON object that a server wrote. Like a [Reader], it applies none of the limits on requests.
func ReadTree(encoded []byte) (Tree, error) {
	reader := NewReader(encoded)
	defer reader.Close()

	if token, err := reader.ReadToken(); err != nil {
		return nil, err
	} else if token.Kind() != '{' {
		return nil, errors.New("the JSON is not an object")
	}

	return reader.members()
}

// Equal compares two values in depth.
func Equal(a, b Value) bool {
	switch a := a.(type) {
	case Tree:
		b, ok := b.(Tree)

		return ok && maps.EqualFunc(a, b, Equal)
	case []Value:
		b, ok := b.([]Value)

		return ok && slices.EqualFunc(a, b, Equal)
	default:
		return a == b
	}
}

// Merge applies a JSON merge patch (RFC 7386). It changes neither argument; the result shares with target
// whatever the patch does not touch.
func Merge(target, patch Value) Value {
	changes, ok := patch.(Tree)
	if !ok {
		return patch
	}

	original, _ := target.(Tree)
	merged := make(Tree, len(original))
	maps.Copy(merged, original)

	for name, change := range changes {
		if change == nil {
			delete(merged, name)
		} else {
			merged[name] = Merge(original[name], change)
		}
	}

	return merged
}
