package document

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Durations has a time.Duration, such as a Build has, read and written as a count of nanoseconds.
var Durations = jsonv1.FormatDurationAsNano(true)

// canonical output has sorted map keys, so equal values give equal bytes. The Kubernetes types are tagged for
// the older meanings of omitempty and nil.
var canonical = json.JoinOptions(
	json.Deterministic(true), Durations,
	jsonv1.OmitEmptyWithLegacySemantics(true), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true),
	jsontext.AllowDuplicateNames(true), // neither maps nor structs can have any, so do not look
	jsontext.AllowInvalidUTF8(true),    // error messages quote what clients sent
)

// Encode gives the canonical JSON of a [Value] or of a Kubernetes type.
func Encode(value Value) ([]byte, error) { return Append(nil, value) }

// Append returns a copy of text that is followed by what [Encode] gives.
func Append(text []byte, value Value) ([]byte, error) {
	w := writers.Get().(*writer)
	defer writers.Put(w)

	w.text, w.names = append(w.text[:0], text...), w.names[:0]
	if err := w.value(value); err != nil {
		return nil, fmt.Errorf("encode as JSON: %w", err)
	}

	return slices.Clone(w.text), nil
}

// writer is the counterpart of a [Reader]. It walks trees, which needs no reflection, and leaves all else to the library.
type writer struct {
	text []byte
	// names holds the sorted keys of each tree that is being written, the innermost last.
	names []string
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func (w *writer) value(value Value) error {
	switch value := value.(type) {
	case string:
		w.quote(value)

		return nil
	case int64:
		w.text = strconv.AppendInt(w.text, value, 10)

		return nil
	case bool:
		w.text = strconv.AppendBool(w.text, value)

		return nil
	case Tree:
		if len(value) > 0 {
			return w.members(value)
		}
	case []Value:
		if len(value) > 0 {
			return w.elements(value)
		}
	}

	encoded, err := json.Marshal(value, canonical)
	w.text = append(w.text, encoded...)

	return err
}

func (w *writer) quote(text string) {
	w.text, _ = jsontext.AppendQuote(w.text, text) // it complains of invalid UTF-8, which it replaces
}

func (w *writer) members(tree Tree) error {
	outer, mark := len(w.names), byte('{')
	w.names = slices.AppendSeq(w.names, maps.Keys(tree))
	names := w.names[outer:]
	slices.Sort(names)

	for _, name := range names {
		w.text, mark = append(w.text, mark), ','
		w.quote(name)
		w.text = append(w.text, ':')

		if err := w.value(tree[name]); err != nil {
			return err
		}
	}

	w.text, w.names = append(w.text, '}'), w.names[:outer]

	return nil
}

func (w *writer) elements(list []Value) error {
	mark := byte('[')

	for _, element := range list {
		w.text, mark = append(w.text, mark), ','

		if err := w.value(element); err != nil {
			return err
		}
	}

	w.text = append(w.text, ']')

	return nil
}
