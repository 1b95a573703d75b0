package wire

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decklog/decklog/kinds/document"
)

// ErrTooLarge means that a message's JSON would be over [document.MaxBytes]. Two bytes of protobuf can stand for
// an object with several fields.
var ErrTooLarge = fmt.Errorf("as JSON it would take more than %d bytes", document.MaxBytes)

// maxOccurrences leaves room for a list of the greatest width, and bounds the memory that a message takes.
const maxOccurrences = 2 * document.MaxWidth

// occurrence is one field as it is on the wire.
type occurrence struct {
	number  protowire.Number
	kind    protowire.Type
	integer int64
	bytes   []byte
}

// decoder reads protobuf and writes JSON. It keeps the first failure, and writes nothing of use after that.
type decoder struct {
	out []byte
	err error
	// keepsEmpty has a field written whenever it is present.
	keepsEmpty bool
	// open holds the fields of each message that is being written, the innermost last.
	open []occurrence
}

// JSON returns the canonical JSON of a protobuf message.
func (s *Shape) JSON(encoded []byte) ([]byte, error) { return new(decoder).decode(s, encoded) }

func (d *decoder) decode(s *Shape, encoded []byte) ([]byte, error) {
	d.out, d.open = make([]byte, 0, 2*len(encoded)+64), make([]occurrence, 0, 32)
	d.value(s, occurrence{kind: protowire.BytesType, bytes: encoded})

	return d.out, d.err
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// split returns a message's fields, in order of number and then of arrival. They last until they are released.
func (d *decoder) split(encoded []byte) []occurrence {
	outer := len(d.open)

	for len(encoded) > 0 && d.err == nil {
		number, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			d.fail(fmt.Errorf("not protobuf: %w", protowire.ParseError(size)))

			break
		}

		if len(d.open)-outer == maxOccurrences {
			d.fail(fmt.Errorf("has more than %d fields and items", maxOccurrences))
		}

		_, _, tagSize := protowire.ConsumeTag(encoded)
		found, value := occurrence{number: number, kind: kind}, encoded[tagSize:size]

		switch kind {
		case protowire.BytesType:
			found.bytes, _ = protowire.ConsumeBytes(value)
		case protowire.VarintType:
			found.integer, _ = consumeInteger(value)
		default: // no message has a field of another type
		}

		d.open, encoded = append(d.open, found), encoded[size:]
	}

	all := d.open[outer:]
	slices.SortStableFunc(all, func(a, b occurrence) int { return int(a.number - b.number) })

	return all
}

func (d *decoder) release(outer int) { d.open = d.open[:outer] }

func consumeInteger(encoded []byte) (int64, int) {
	value, size := protowire.ConsumeVarint(encoded)

	return int64(value), size //nolint:gosec // protobuf holds a negative number as its two's complement
}

func numbered(all []occurrence, number protowire.Number) []occurrence {
	search := func(number protowire.Number) int {
		return sort.Search(len(all), func(i int) bool { return all[i].number >= number })
	}

	return all[search(number):search(number+1)]
}

// single returns the value of a field that is not repeated: the last, or all of them merged if it is a message.
func single(s *Shape, found []occurrence) occurrence {
	if len(found) == 0 {
		return occurrence{kind: s.wireType()}
	}

	last := found[len(found)-1]

	if s.form >= object && len(found) > 1 {
		last.bytes = nil
		for _, part := range found {
			last.bytes = append(last.bytes, part.bytes...)
		}
	}

	return last
}

// members writes a message's fields, each followed by a comma, and reports whether any holds something.
func (d *decoder) members(s *Shape, encoded []byte) (filled bool) {
	defer d.release(len(d.open))

	all := d.split(encoded)

	for _, f := range s.fields {
		found := numbered(all, f.number)
		if d.err != nil || len(found) == 0 && (f.omittable || f.nullable && f.embedded) {
			continue
		}

		if f.embedded {
			filled = d.members(f.Shape, single(f.Shape, found).bytes) || f.nullable || filled

			continue
		}

		start := len(d.out)
		d.out = append(append(append(d.out, '"'), f.name...), `":`...)

		holds := d.field(f, found) || (f.nullable || d.keepsEmpty) && len(found) > 0
		if d.out = append(d.out, ','); !holds && f.omittable {
			d.out = d.out[:start]
		}

		if d.err != nil {
			d.err = fmt.Errorf("%s: %w", f.name, d.err)
		}

		filled = filled || holds
	}

	return filled
}

func (d *decoder) field(f *field, found []occurrence) (filled bool) {
	switch {
	case f.keyed:
		d.entries(f.Shape, found)
	case f.repeated:
		d.out = append(d.out, '[')

		for _, item := range d.unpacked(f.Shape, found) {
			d.value(f.Shape, item)
			d.out = append(d.out, ',')
		}

		d.end(']')
	case f.nullable && len(found) == 0:
		d.out = append(d.out, "null"...)
	default:
		return d.value(f.Shape, single(f.Shape, found))
	}

	return len(found) > 0
}

func (d *decoder) entries(s *Shape, found []occurrence) {
	key, values := &Shape{form: text}, map[string]occurrence{}

	for _, entry := range found {
		outer := len(d.open)
		parts := d.split(entry.bytes)
		values[string(single(key, numbered(parts, 1)).bytes)] = single(s, numbered(parts, 2))

		d.release(outer)
	}

	d.out = append(d.out, '{')

	for _, name := range slices.Sorted(maps.Keys(values)) {
		d.quote([]byte(name))
		d.out = append(d.out, ':')
		d.value(s, values[name])
		d.out = append(d.out, ',')
	}

	d.end('}')
}

// unpacked returns a list's items, of which numbers may come several to a field.
func (d *decoder) unpacked(s *Shape, found []occurrence) (items []occurrence) {
	if s.wireType() == protowire.BytesType {
		return found
	}

	for _, item := range found {
		if item.kind != protowire.BytesType {
			items = append(items, item)
		}

		for packed := item.bytes; len(packed) > 0; {
			value, size := consumeInteger(packed)
			if size < 0 {
				d.fail(fmt.Errorf("not protobuf: %w", protowire.ParseError(size)))

				return nil
			}

			items, packed = append(items, occurrence{kind: protowire.VarintType, integer: value}), packed[size:]
		}
	}

	return items
}

func (d *decoder) end(bracket byte) { d.out = closed(d.out, bracket) }

// closed ends an object or a list, in place of its last comma.
func closed(out []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(out, []byte(",")), bracket)
}

func (d *decoder) quote(value []byte) {
	var err error
	if d.out, err = jsontext.AppendQuote(d.out, value); err != nil {
		d.fail(errors.New("is not UTF-8"))
	}
}

// value writes one value, and reports whether it is other than zero.
func (d *decoder) value(s *Shape, found occurrence) (filled bool) {
	if found.kind != s.wireType() {
		d.fail(errors.New("has the wrong protobuf type"))
	} else if len(d.out) > document.MaxBytes {
		d.fail(ErrTooLarge)
	}

	if d.err != nil {
		return false
	}

	switch s.form {
	case text:
		d.quote(found.bytes)
	case binary:
		d.out = append(base64.StdEncoding.AppendEncode(append(d.out, '"'), found.bytes), '"')
	case boolean:
		d.out = strconv.AppendBool(d.out, found.integer != 0)
	case integer:
		d.out = strconv.AppendInt(d.out, found.integer, 10)
	case object:
		d.out = append(d.out, '{')
		defer d.end('}')

		return d.members(s, found.bytes)
	case timestamp, microTimestamp, verbatim, integerOrText:
		defer d.release(len(d.open))

		return d.wrapped(s.form, d.split(found.bytes))
	}

	return found.integer != 0 || len(found.bytes) > 0
}

// wrapped writes a value that is a message in protobuf, and a scalar or any JSON otherwise.
func (d *decoder) wrapped(as form, parts []occurrence) (filled bool) {
	part := func(number protowire.Number, form form) (*Shape, occurrence) {
		shape := &Shape{form: form}

		return shape, single(shape, numbered(parts, number))
	}

	_, first := part(1, integer)
	_, second := part(2, integer)
	moment := time.Unix(first.integer, second.integer).UTC()

	switch {
	case as == integerOrText && first.integer == int64(intstr.String):
		return d.value(part(3, text))
	case as == integerOrText:
		return d.value(part(2, integer))
	case len(parts) == 0 || as == verbatim && len(first.bytes) == 0 || moment.IsZero():
		d.out = append(d.out, "null"...)

		return false
	case as == verbatim:
		if !jsontext.Value(first.bytes).IsValid() {
			d.fail(errors.New("is not JSON"))
		}

		d.out = append(d.out, first.bytes...)
	case moment.Year() < 0 || moment.Year() > 9999:
		d.fail(errors.New("is not between the years 0 and 9999"))
	case as == microTimestamp:
		d.quote(moment.AppendFormat(nil, metav1.RFC3339Micro))
	default:
		d.quote(moment.AppendFormat(nil, time.RFC3339))
	}

	return true
}
