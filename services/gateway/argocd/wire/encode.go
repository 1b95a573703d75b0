package wire

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"
)

// encoder reads JSON and writes protobuf.
type encoder struct {
	jsontext.Decoder

	input bytes.Buffer
	out   []byte
	// fromClient input may be in the shapes of Argo CD's API page.
	fromClient bool
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// AppendRequest appends the protobuf of JSON that a client sent. With a path, such as "spec" or "id.type", the JSON is
// that one field. Messages that are appended to each other merge, and the later one wins.
func (s *Shape) AppendRequest(out []byte, path string, encoded []byte) ([]byte, error) {
	e := encoders.Get().(*encoder)
	e.input, e.out, e.fromClient = *bytes.NewBuffer(encoded), out, true
	e.Reset(&e.input)

	return e.finish(e.at(s, path))
}

// AppendReply appends the protobuf of decklog's own JSON, which comes in parts.
func (s *Shape) AppendReply(out []byte, parts [][]byte) ([]byte, error) {
	e := encoders.Get().(*encoder)
	e.out, e.fromClient = out, false
	e.Reset(&partsReader{parts: parts}, jsontext.AllowDuplicateNames(true))

	return e.finish(e.message(s))
}

func (e *encoder) finish(err error) ([]byte, error) {
	if err == nil {
		if _, end := e.ReadToken(); !errors.Is(end, io.EOF) {
			err = errors.New("more follows the document; send one at a time")
		}
	}

	if _, syntactic := errors.AsType[*jsontext.SyntacticError](err); syntactic || errors.Is(err, io.EOF) {
		err = fmt.Errorf("invalid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	} else if place := slices.Collect(e.StackPointer().Tokens()); err != nil && len(place) > 0 {
		err = fmt.Errorf("%.200s: %w", strings.Join(place, "."), err)
	}

	out := e.out
	e.input, e.out = bytes.Buffer{}, nil
	e.Reset(&e.input)
	encoders.Put(e)

	return out, err
}

// at encodes the next value as the field at a dotted path. A path that leads nowhere is ignored, as a field is.
func (e *encoder) at(s *Shape, path string) error {
	if path == "" {
		return e.message(s)
	}

	name, rest, deeper := strings.Cut(path, ".")

	switch found, known := s.member([]byte(name)); {
	case !known || deeper && (found.form != object || found.repeated || found.keyed):
		return e.SkipValue()
	case deeper:
		start := e.open(found.number)
		defer e.close(start)

		return e.at(found.Shape, rest)
	case found.repeated && e.PeekKind() != '[':
		return e.value(found.number, found.Shape)
	default:
		return e.member(found)
	}
}

func (e *encoder) message(s *Shape) error {
	return e.eachMember(func(name []byte) error {
		if found, known := s.member(name); known && e.PeekKind() != 'n' {
			return e.member(found)
		}

		return e.SkipValue()
	})
}

// eachMember calls read to consume each value of an object. The name lasts until it does.
func (e *encoder) eachMember(read func(name []byte) error) error {
	if err := e.expect('{', "an object"); err != nil {
		return err
	}

	for e.PeekKind() != '}' {
		name, err := e.scalar()
		if err == nil {
			err = read(name)
		}

		if err != nil {
			return err
		}
	}

	return e.expect('}', "its end")
}

func (e *encoder) expect(kind jsontext.Kind, what string) error {
	token, err := e.ReadToken()
	if err == nil && token.Kind() != kind {
		return errors.New("must be " + what)
	}

	return err
}

// member gives each field of an embedded message a message of its own, since protobuf merges them.
func (e *encoder) member(m member) error {
	switch {
	case len(m.within) > 0:
		start := e.open(m.within[0])
		defer e.close(start)

		return e.member(member{m.field, m.within[1:]})
	case m.keyed:
		return e.eachMember(func(key []byte) error {
			start := e.open(m.number)
			defer e.close(start)

			e.appendBytes(1, key)

			return e.value(2, m.Shape)
		})
	case m.repeated:
		err := e.expect('[', "a list")
		for err == nil && e.PeekKind() != ']' {
			err = e.value(m.number, m.Shape)
		}

		if err != nil {
			return err
		}

		return e.expect(']', "its end")
	default:
		return e.value(m.number, m.Shape)
	}
}

func (e *encoder) value(number protowire.Number, s *Shape) error {
	if s.form < object {
		return e.primitive(number, s.form)
	}

	start := e.open(number)
	defer e.close(start)

	switch {
	case s.form == verbatim:
		return e.verbatim()
	case s.form == object || e.PeekKind() == '{':
		return e.message(s)
	case s.form == integerOrText:
		return e.integerOrText()
	default:
		return e.timestamp()
	}
}

func (e *encoder) verbatim() error {
	value, err := e.ReadValue()
	if err != nil {
		return err
	}

	// The API page wraps it as {"raw": BASE64}. A value that is merely named raw does not decode to an object.
	if e.fromClient && bytes.Contains(bytes.ToLower(value[:min(len(value), 32)]), []byte(`"raw"`)) {
		if members := gjson.GetBytes(value, "@values").Array(); len(members) == 1 {
			inner, err := base64.StdEncoding.DecodeString(members[0].Str)
			if err == nil && jsontext.Value(inner).Kind() == '{' && jsontext.Value(inner).IsValid() {
				value = inner
			}
		}
	}

	e.appendBytes(1, value)

	return nil
}

// open begins a nested message, and returns where its content starts. It leaves one byte for the length.
func (e *encoder) open(number protowire.Number) int {
	e.out = append(protowire.AppendTag(e.out, number, protowire.BytesType), 0)

	return len(e.out)
}

func (e *encoder) close(start int) {
	var room [8]byte

	length := protowire.AppendVarint(room[:0], uint64(len(e.out[start:])))
	e.out = slices.Replace(e.out, start-1, start, length...)
}

func (e *encoder) appendBytes(number protowire.Number, value []byte) {
	e.out = protowire.AppendBytes(protowire.AppendTag(e.out, number, protowire.BytesType), value)
}

func (e *encoder) appendInteger(number protowire.Number, value int64) {
	//nolint:gosec // protobuf holds a negative number as its two's complement
	e.out = protowire.AppendVarint(protowire.AppendTag(e.out, number, protowire.VarintType), uint64(value))
}

// partsReader reads parts without changing them, which net.Buffers would.
type partsReader struct {
	parts   [][]byte
	current []byte
}

func (r *partsReader) Read(into []byte) (int, error) {
	for len(r.current) == 0 {
		if len(r.parts) == 0 {
			return 0, io.EOF
		}

		r.current, r.parts = r.parts[0], r.parts[1:]
	}

	count := copy(into, r.current)
	r.current = r.current[count:]

	return count, nil
}
