package wire

import (
	"slices"
	"strconv"
	"time"
)

// Harness's JSON is that of the protobuf messages rather than of the objects: an int64 is a string, a time is seconds
// and nanos, and an embedded message is nested under its name.

// twinned are the times that Harness also gives in RFC 3339, under their name and "Ts".
var twinned = []string{"deployedAt", "deployStartedAt", "startedAt", "finishedAt", "lastTransitionTime"}

// flatToo is the embedded message that Harness's SDK nests and its API description does not.
const flatToo = "syncStrategyApply"

// FromHarness returns the JSON of a message that was sent in Harness's form or in Argo CD's. It is canonical, except
// that an empty value which was sent is kept.
func (s *Shape) FromHarness(sent []byte) ([]byte, error) {
	encoded, err := s.AppendRequest(nil, "", sent)
	if err != nil {
		return nil, err
	}

	return (&decoder{keepsEmpty: true}).decode(s, encoded)
}

// AppendHarness appends decklog's own JSON of a message in Harness's form. A member that the message does not have
// is copied as it is.
func (s *Shape) AppendHarness(out, own []byte) []byte {
	r := rewriter{scanner: scanner{input: own}, out: slices.Grow(out, len(own)+len(own)/8)}
	r.value(s)

	return r.out
}

// rewriter reads JSON and writes Harness's.
type rewriter struct {
	scanner

	out []byte
}

// value copies whatever is not of the expected sort, so it always consumes some input unless that is at an end.
func (r *rewriter) value(s *Shape) {
	switch next := r.peek(); {
	case s.form == object && next == '{':
		r.object(s)
	case (s.wide || s.form == integerOrText) && (next == '-' || next >= '0' && next <= '9'):
		r.out = append(append(append(r.out, '"'), r.raw()...), '"')
	case (s.form == timestamp || s.form == microTimestamp) && next == '"':
		var moment time.Time

		_ = moment.UnmarshalText(r.scalar()) // it was checked when it was stored

		r.out = strconv.AppendInt(append(r.out, `{"seconds":"`...), moment.Unix(), 10)
		r.out = append(strconv.AppendInt(append(r.out, `","nanos":`...), int64(moment.Nanosecond()), 10), '}')
	default:
		r.out = append(r.out, r.raw()...)
	}
}

// nestedMember is a member whose place is in an embedded message, and where its value is in the input.
type nestedMember struct {
	*member

	at int
}

func (r *rewriter) object(s *Shape) {
	var nested []nestedMember

	r.take('{')
	r.out = append(r.out, '{')

	for r.peek() == '"' {
		quoted := r.raw()

		found := s.member(quoted[1:max(1, len(quoted)-1)])
		if found != nil && len(found.within) > 0 {
			nested = append(nested, nestedMember{found, r.at})
			r.raw()

			continue
		}

		if found == nil {
			r.out = append(append(append(append(r.out, quoted...), ':'), r.raw()...), ',')
		} else {
			r.field(found.field)
		}
	}

	r.take('}')

	if end := r.at; nested != nil {
		r.nest(s, nested, 0)
		r.at = end
	}

	r.end('}')
}

// nest writes the members that are some levels of embedding down, in the message at that level.
func (r *rewriter) nest(s *Shape, members []nestedMember, depth int) {
	for _, f := range s.fields {
		var inner []nestedMember

		for _, m := range members {
			if len(m.within) == depth && m.field == f {
				r.at = m.at
				r.field(f)
			} else if len(m.within) > depth && m.within[depth] == f.number {
				inner = append(inner, m)
			}
		}

		if inner == nil {
			continue
		}

		if f.name == flatToo {
			r.nest(f.Shape, inner, depth+1)
		}

		r.name(f.name, `":{`)
		r.nest(f.Shape, inner, depth+1)
		r.end('}')
		r.out = append(r.out, ',')
	}
}

// field writes a member and a comma. No map holds anything but strings and flags, so a map is copied.
func (r *rewriter) field(f *field) {
	if start := r.at; f.form == timestamp && slices.Contains(twinned, f.name) {
		r.name(f.name, `Ts":`)
		r.out, r.at = append(append(r.out, r.raw()...), ','), start
	}

	r.name(f.name, `":`)

	switch {
	case f.keyed || f.form == text:
		r.out = append(r.out, r.raw()...)
	case f.repeated && r.take('['):
		r.out = append(r.out, '[')

		for next := r.peek(); next != ']' && next != '}' && next != 0; next = r.peek() {
			r.value(f.Shape)
			r.out = append(r.out, ',')
		}

		r.take(']')
		r.end(']')
	default:
		r.value(f.Shape)
	}

	r.out = append(r.out, ',')
}

func (r *rewriter) name(name, after string) {
	r.out = append(append(append(r.out, '"'), name...), after...)
}

func (r *rewriter) end(bracket byte) { r.out = closed(r.out, bracket) }
