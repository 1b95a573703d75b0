package typed

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// Object returns a Go value as an object. Its apiVersion and kind are set when it is written.
func Object[T any, P Pointer[T]](value P) *kinds.Object {
	var object kinds.Object
	if err := Store[T, P](&object, value); err != nil {
		panic(err) // T is not a Kubernetes type
	}

	return &object
}

// Read returns a private copy of a stored object as its Go type.
func Read[T any](record *kinds.Record) *T {
	value := new(T)
	if err := json.Unmarshal(record.JSON, value, document.Durations); err != nil {
		panic(fmt.Errorf("the object at position %d is no %T: %w", record.Position, value, err))
	}

	return value
}

// Put has change edit an object of a built-in kind, and stores the result. A missing object starts out empty.
func Put[T any, P Pointer[T]](tx kinds.Transaction, key events.Key, intent events.Type, change func(P)) error {
	kind, record := tx.Registry().Must(key.Resource), tx.Get(key)

	if record == nil {
		value := new(T)
		metadata[T, P](value).Namespace, metadata[T, P](value).Name = key.Namespace, key.Name
		change(value)

		return tx.Create(kind, Object[T, P](value))
	}

	old, err := kind.Decode(record)
	if err != nil {
		return err
	}

	value := Read[T](record)
	change(value)

	return tx.Update(kind, Object[T, P](value), old, intent)
}
