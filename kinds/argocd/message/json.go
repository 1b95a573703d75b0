package message

import (
	"bytes"
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/kinds/document"
)

// JSON is a T that stays encoded. It is in parts, so that a reply can be put together from stored bytes without
// copying them.
type JSON[T any] [][]byte

// Encoded is what every [JSON] has in common.
type Encoded interface {
	// Holds returns the type that is encoded.
	Holds() reflect.Type
}

// Encode returns a message as JSON.
func Encode[T any](message *T) (JSON[T], error) {
	encoded, err := document.Encode(message)

	return JSON[T]{encoded}, err
}

// Holds implements [Encoded].
func (JSON[T]) Holds() reflect.Type { return reflect.TypeFor[T]() }

// Bytes returns the parts as one, which the caller must not change.
func (j JSON[T]) Bytes() []byte {
	if len(j) == 1 {
		return j[0]
	}

	return bytes.Join(j, nil)
}

// Decode returns the message.
func (j JSON[T]) Decode() (*T, error) {
	message := new(T)

	return message, json.Unmarshal(j.Bytes(), message)
}

// MarshalJSON implements [json.Marshaler].
func (j JSON[T]) MarshalJSON() ([]byte, error) { return j.Bytes(), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (j *JSON[T]) UnmarshalJSON(encoded []byte) error {
	*j = JSON[T]{bytes.Clone(encoded)}

	return nil
}
