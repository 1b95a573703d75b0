// Package document reads and writes the JSON and YAML that objects arrive in, as trees of plain Go values.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Value is nil, a bool, a string, an int64, a float64, a []Value or a [Tree]: the form that the Kubernetes
// libraries call unstructured. A whole number that fits is always an int64.
type Value = any

// Tree is a JSON object.
type Tree = map[string]Value

// Document is a parsed body.
type Document struct {
	Value Value
	// Duplicates lists the paths of fields that were given more than once. The last value stands.
	Duplicates []string
}

// ParseJSON reads exactly one JSON value, with or without a byte order mark.
func ParseJSON(data []byte) (Document, error) {
	text, err := ToUTF8(data)
	if err != nil {
		return Document{}, err
	}

	return parseJSON(text)
}

// ToUTF8 decodes text as its byte order mark says, if it has one.
func ToUTF8(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("the body is not Unicode text: %w", err)
	}

	return text, nil
}

func parseJSON(text []byte) (Document, error) {
	reader := NewReader(text)
	defer reader.Close()

	reader.allowance = MaxValues
	value, err := reader.Value()

	switch {
	case errors.Is(err, errTooMany):
		return Document{}, err
	case errors.Is(err, io.EOF):
		return Document{}, errors.New("the body is empty")
	case reader.StackDepth() > MaxDepth:
		return Document{}, errTooDeep
	case err != nil:
		return Document{}, fmt.Errorf("invalid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}

	if end := reader.InputOffset(); len(bytes.TrimSpace(text[end:])) > 0 {
		return Document{}, fmt.Errorf("invalid JSON: more follows the document, after offset %d; send one at a time", end)
	}

	return Document{Value: value, Duplicates: reader.duplicates}, nil
}

// Reader builds trees from a stream of JSON tokens. It applies no limits but its tokenizer's, which stops at
// 10,000 levels, so that whatever was once stored can always be read.
type Reader struct {
	jsontext.Decoder

	input      bytes.Buffer
	duplicates []string
	// allowance is how many more values may be read.
	allowance int
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// NewReader reads data in place. Call [Reader.Close] when done.
func NewReader(data []byte) *Reader {
	reader := readers.Get().(*Reader)
	reader.input, reader.duplicates, reader.allowance = *bytes.NewBuffer(data), nil, math.MaxInt
	reader.Reset(&reader.input, jsontext.AllowDuplicateNames(true))

	return reader
}

// Close hands the reader back for reuse.
func (r *Reader) Close() { readers.Put(r) }

// Value reads the next value.
func (r *Reader) Value() (Value, error) {
	if r.allowance--; r.allowance < 0 {
		return nil, errTooMany
	}

	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}

	switch token.Kind() {
	case '{':
		return r.members()
	case '[':
		return r.elements()
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String())
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil //nolint:nilnil // JSON's null
	}
}

func (r *Reader) members() (Tree, error) {
	tree := Tree{}

	for {
		token, err := r.ReadToken()
		if err != nil || token.Kind() == '}' {
			return tree, err
		}

		name, size := token.String(), len(tree)

		if tree[name], err = r.Value(); err != nil {
			return nil, err
		}

		if len(tree) == size && len(r.duplicates) < maxDuplicates && r.StackDepth() <= MaxDepth {
			r.duplicates = append(r.duplicates, r.path())
		}
	}
}

func (r *Reader) elements() ([]Value, error) {
	list := []Value{}

	for r.PeekKind() != ']' {
		value, err := r.Value()
		if err != nil {
			return nil, err
		}

		list = append(list, value)
	}

	_, err := r.ReadToken()

	return list, err
}

const maxDuplicates = 100

// path gives the place of the value just read, as in spec.sources[0].path.
func (r *Reader) path() string {
	var path string

	level := 1

	for step := range r.StackPointer().Tokens() {
		if container, _ := r.StackIndex(level); container == '[' {
			path += "[" + step + "]"
		} else {
			path = child(path, step)
		}

		level++
	}

	return path
}

func child(path, name string) string {
	if path == "" {
		return name
	}

	return path + "." + name
}

func number(text string) (Value, error) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole, nil
	}

	fraction, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %.40s is out of range", text)
	}

	// 1.0 and 1e2 are written back as 1 and 100, so they must compare equal to those.
	if fraction == math.Trunc(fraction) && math.Abs(fraction) < math.MaxInt64 {
		return int64(fraction), nil
	}

	return fraction, nil
}
