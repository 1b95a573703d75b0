package document

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// smallProtobuf is the size up to which a body cannot grow into much.
	smallProtobuf = 8 << 10
	// maxMessages is more than fit into an object of [MaxBytes] if each says anything.
	maxMessages = 100_000
)

// protobufSurvey measures a body before it is decoded. Two bytes of it can stand for a struct of a thousand, or for
// one more level of a recursion that the generated code does not bound.
type protobufSurvey struct {
	messages int
	// nested has, for each struct met so far, the fields that hold further messages.
	nested map[reflect.Type]map[protowire.Number]reflect.Type
}

func (s *protobufSurvey) visit(data []byte, message reflect.Type, depth int) error {
	if s.messages++; s.messages > maxMessages {
		return fmt.Errorf("the body holds more than %d messages", maxMessages)
	}

	if depth > MaxDepth {
		return errTooDeep
	}

	for nested := s.nestedIn(message); len(data) > 0; {
		number, encoding, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}

		if inner := nested[number]; inner != nil && encoding == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			value, _ := protowire.ConsumeBytes(data[tagSize:])

			if err := s.visit(value, inner, depth+1); err != nil {
				return err
			}
		}

		data = data[size:]
	}

	return nil
}

func (s *protobufSurvey) nestedIn(message reflect.Type) map[protowire.Number]reflect.Type {
	if known, ok := s.nested[message]; ok {
		return known
	}

	nested := map[protowire.Number]reflect.Type{}

	if message.Kind() == reflect.Map { // an entry is a message whose second field is the value
		nested[2] = messageIn(message.Elem())
	} else {
		for field := range messageIn(message).Fields() {
			if tag := strings.Split(field.Tag.Get("protobuf"), ","); len(tag) > 1 {
				number, _ := strconv.ParseInt(tag[1], 10, 32) // no field has the number zero
				nested[protowire.Number(number)] = messageIn(field.Type)
			}
		}
	}

	if s.nested == nil {
		s.nested = map[reflect.Type]map[protowire.Number]reflect.Type{}
	}

	s.nested[message] = nested

	return nested
}

// messageIn returns the struct or the map that a field holds one or more of, or nil.
func messageIn(field reflect.Type) reflect.Type {
	switch field.Kind() {
	case reflect.Pointer, reflect.Slice:
		return messageIn(field.Elem())
	case reflect.Struct, reflect.Map:
		return field
	default:
		return nil
	}
}
