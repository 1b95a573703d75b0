package wire

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"
)

// encoder reads JSON and writes protobuf.
type encoder struct {
	scanner

	out []byte
	// fromClient input may be in the shapes of Argo CD's API page.
	fromClient bool
}

// misplacedError is a value that does not suit its field.
type misplacedError struct {
	path string
	err  error
}

func (m *misplacedError) Error() string { return fmt.Sprintf("%.200s: %v", m.path, m.err) }

// under adds a step to the front of an error's path.
func under(step string, err error) error {
	if inner, ok := errors.AsType[*misplacedError](err); ok {
		return &misplacedError{step + "." + inner.path, inner.err}
	}

	return &misplacedError{step, err}
}

var errNotObject = errors.New("must be an object")

// AppendRequest appends the protobuf of JSON that a client sent. With a path, such as "spec" or "id.type", the JSON is
// that one field. Messages that are appended to each other merge, and the later one wins.
func (s *Shape) AppendRequest(out []byte, path string, encoded []byte) ([]byte, error) {
	if err := check(encoded); err != nil {
		return nil, err
	}

	e := encoder{scanner: scanner{input: encoded}, out: slices.Grow(out, len(encoded)), fromClient: true}
	err := e.atPath(s, path)

	return e.out, err
}

var joined = sync.Pool{New: func() any { return new([]byte) }}

// AppendReply appends the protobuf of decklog's own JSON, which comes in parts.
func (s *Shape) AppendReply(out []byte, parts [][]byte) ([]byte, error) {
	input := joined.Get().(*[]byte)
	defer joined.Put(input)

	*input = (*input)[:0]
	for _, part := range parts {
		*input = append(*input, part...)
	}

	// Protobuf is the shorter, but for rare messages.
	e := encoder{scanner: scanner{input: *input}, out: slices.Grow(out, len(*input))}
	err := e.message(s)

	return e.out, err
}

// atPath encodes the next value as the field at a dotted path. A path that leads nowhere is ignored, as a field is.
func (e *encoder) atPath(s *Shape, path string) error {
	if path == "" {
		return e.message(s)
	}

	name, rest, deeper := strings.Cut(path, ".")

	switch found := s.member([]byte(name)); {
	case found == nil || deeper && (found.form != object || found.repeated || found.keyed):
		return nil
	case deeper:
		start := e.open(found.number)
		defer e.close(start)

		return e.atPath(found.Shape, rest)
	case found.repeated && e.peek() != '[':
		return e.value(found.number, found.Shape)
	default:
		return e.member(found.field, found.within)
	}
}

func (e *encoder) message(s *Shape) error {
	if !e.take('{') {
		return errNotObject
	}

	for e.peek() == '"' {
		name := e.scalar()

		if found := s.member(name); found == nil || e.peek() == 'n' {
			e.raw()
		} else if err := e.member(found.field, found.within); err != nil {
			return under(string(name), err)
		}
	}

	if !e.take('}') {
		return errNotObject
	}

	return nil
}

// member gives each field of an embedded message a message of its own, since protobuf merges them.
func (e *encoder) member(f *field, within []protowire.Number) error {
	switch {
	case len(within) > 0:
		start := e.open(within[0])
		defer e.close(start)

		if e.fromClient && e.isWrapped(f) {
			wrapper := &Shape{form: object}
			wrapper.add(f, nil)

			return e.message(wrapper)
		}

		return e.member(f, within[1:])
	case f.keyed:
		return e.entries(f)
	case f.repeated:
		return e.items(f)
	default:
		return e.value(f.number, f.Shape)
	}
}

// isWrapped reports whether an embedded list or map comes in its message, which has the same name: {"map": {"map": {}}}.
func (e *encoder) isWrapped(f *field) bool {
	ahead := e.scanner

	return ahead.take('{') && (f.repeated || f.keyed && string(ahead.scalar()) == f.name && ahead.peek() == '{')
}

func (e *encoder) entries(f *field) error {
	if !e.take('{') {
		return errNotObject
	}

	for !e.take('}') {
		start, key := e.open(f.number), e.scalar()
		e.appendBytes(1, key)

		if err := e.value(2, f.Shape); err != nil {
			return under(string(key), err)
		}

		e.close(start)
	}

	return nil
}

func (e *encoder) items(f *field) error {
	if !e.take('[') {
		return errors.New("must be a list")
	}

	for index := 0; !e.take(']'); index++ {
		if err := e.value(f.number, f.Shape); err != nil {
			return under(strconv.Itoa(index), err)
		}
	}

	return nil
}

// value consumes some input, or fails.
func (e *encoder) value(number protowire.Number, s *Shape) (err error) {
	if s.form < object {
		return e.primitive(number, s.form)
	}

	start := e.open(number)

	switch {
	case s.form == verbatim:
		err = e.verbatim()
	case s.form == object || e.peek() == '{':
		err = e.message(s)
	case s.form == integerOrText:
		err = e.integerOrText()
	default:
		err = e.timestamp()
	}

	e.close(start)

	return err
}

func (e *encoder) verbatim() error {
	value := e.raw()
	if len(value) == 0 {
		return errors.New("must be JSON")
	}

	if e.fromClient {
		value = unwrapped(value)
	}

	e.appendBytes(1, value)

	return nil
}

// unwrapped returns the object in {"raw": BASE64}, as the API page has it, or in {"raw": TEXT}, as Harness's SDK
// does. A value that is merely named raw does not decode to an object.
func unwrapped(value []byte) []byte {
	if !bytes.Contains(bytes.ToLower(value[:min(len(value), 32)]), []byte(`"raw"`)) {
		return value
	}

	members := gjson.GetBytes(value, "@values").Array()
	if len(members) != 1 {
		return value
	}

	inner, err := base64.StdEncoding.DecodeString(members[0].Str)
	if err != nil {
		inner = []byte(members[0].Str)
	}

	if jsontext.Value(inner).Kind() != '{' || !jsontext.Value(inner).IsValid() {
		return value
	}

	return inner
}

// open begins a nested message, and returns where its content starts. It leaves one byte for the length.
func (e *encoder) open(number protowire.Number) int {
	e.appendVarint(protowire.EncodeTag(number, protowire.BytesType))
	e.out = append(e.out, 0)

	return len(e.out)
}

func (e *encoder) close(start int) {
	content := e.out[start:]
	length := uint64(len(content))

	if more := protowire.SizeVarint(length) - 1; more > 0 {
		e.out = append(e.out, content[:more]...)
		copy(e.out[start+more:], content)
	}

	protowire.AppendVarint(e.out[:start-1], length)
}

// appendVarint is small enough to be inlined, and nearly every tag and length is one byte.
func (e *encoder) appendVarint(value uint64) {
	for ; value >= 0x80; value >>= 7 {
		e.out = append(e.out, byte(value&0x7f)|0x80)
	}

	e.out = append(e.out, byte(value&0x7f))
}

func (e *encoder) appendBytes(number protowire.Number, value []byte) {
	e.appendVarint(protowire.EncodeTag(number, protowire.BytesType))
	e.appendVarint(uint64(len(value)))
	e.out = append(e.out, value...)
}

func (e *encoder) appendInteger(number protowire.Number, value int64) {
	e.appendVarint(protowire.EncodeTag(number, protowire.VarintType))
	e.appendVarint(uint64(value)) //nolint:gosec // protobuf holds a negative number as its two's complement
}
