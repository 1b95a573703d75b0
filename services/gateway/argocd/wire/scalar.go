package wire

import (
	"encoding/base64"
	"errors"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// primitive takes numbers and flags in quotes too: Harness sends an int64 so, and a URL has nothing else.
func (e *encoder) primitive(number protowire.Number, form form) error {
	first, value := e.peek(), e.scalar()

	switch {
	case form == integer:
		whole, err := strconv.ParseInt(string(value), 10, 64)
		if err != nil {
			return errors.New("must be a whole number")
		}

		e.appendInteger(number, whole)
	case form == boolean:
		flag, err := strconv.ParseBool(string(value))
		if err != nil || first == '0' || first == '1' {
			return errors.New("must be true or false")
		}

		e.appendInteger(number, int64(protowire.EncodeBool(flag))) //nolint:gosec // 0 or 1
	case first != '"':
		return errors.New("must be a string")
	case form == binary:
		decoded, err := base64.StdEncoding.AppendDecode(nil, value)
		if err != nil {
			return errors.New("must be base64")
		}

		e.appendBytes(number, decoded)
	default:
		e.appendBytes(number, value)
	}

	return nil
}

func (e *encoder) integerOrText() error {
	if e.peek() != '"' {
		return e.primitive(2, integer)
	}

	e.appendInteger(1, int64(intstr.String))

	return e.primitive(3, text)
}

func (e *encoder) timestamp() error {
	var moment time.Time
	if moment.UnmarshalText(e.scalar()) != nil {
		return errors.New("must be a time such as 2006-01-02T15:04:05Z")
	}

	e.appendInteger(1, moment.Unix())
	e.appendInteger(2, int64(moment.Nanosecond()))

	return nil
}
