package argocd

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// choices gives the value of a field by the end of its path, such as "metadata.name", or by all of it after a dot.
// Nil leaves the field out.
type choices map[string]any

func (c choices) of(path string) (value any, chosen bool) {
	for ; path != "" && !chosen; _, path, _ = strings.Cut(path, ".") {
		value, chosen = c[path]
	}
	return value, chosen
}

// filler sets every field of a message. No two strings or numbers are the same, so two fields cannot trade places.
type filler struct {
	*schema

	chosen choices
	count  int32
}

func (s *schema) full(name string, chosen choices) *dynamicpb.Message {
	message := s.empty(name)
	(&filler{schema: s, chosen: chosen}).fill(message, "")
	return message
}

// with returns a message that has only some fields.
func (s *schema) with(t *testing.T, name string, fields object) *dynamicpb.Message {
	t.Helper()
	message := s.empty(name)
	must(t, protojson.Unmarshal(encode(t, fields), message))
	return message
}

func (f *filler) fill(message protoreflect.Message, path string) {
	fields := message.Descriptor().Fields()
	f.count++

	switch form := f.declared[message.Descriptor().Name()].JSONForm; {
	case form == "raw-json":
		message.Set(fields.Get(0), protoreflect.ValueOf(fmt.Appendf(nil, `{"a":[%d,{"b":"é\n"}]}`, f.count)))
	case form == "int-or-string":
		message.Set(fields.ByName("intVal"), protoreflect.ValueOf(f.count))
	case strings.HasPrefix(form, "rfc3339"):
		message.Set(fields.ByName("seconds"), protoreflect.ValueOf(1_700_000_000+int64(f.count)))
	default:
		for i := range fields.Len() {
			f.fillField(message, fields.Get(i), path+"."+string(fields.Get(i).Name()))
		}
	}
}

func (f *filler) fillField(message protoreflect.Message, field protoreflect.FieldDescriptor, path string) {
	if value, chosen := f.chosen.of(path); chosen && value == nil {
		return
	}
	switch {
	case field.IsMap():
		entries := message.Mutable(field).Map()
		entries.Set(protoreflect.ValueOf("key").MapKey(), f.value(field.MapValue(), entries.NewValue(), path))
	case field.IsList():
		items := message.Mutable(field).List()
		items.Append(f.value(field, items.NewElement(), path))
	default:
		message.Set(field, f.value(field, message.NewField(field), path))
	}
}

func (f *filler) value(field protoreflect.FieldDescriptor, zero protoreflect.Value, path string) protoreflect.Value {
	if value, chosen := f.chosen.of(path); chosen {
		return protoreflect.ValueOf(value)
	}
	if field.Message() != nil {
		f.fill(zero.Message(), path)
		return zero
	}
	f.count++
	text := fmt.Sprintf("%s-%d", strings.ToLower(string(field.Name())), f.count)
	return protoreflect.ValueOf(map[string]any{
		"string": text, "bytes": []byte(text), "bool": true,
		"int32": f.count, "int64": int64(f.count), "uint64": uint64(f.count),
	}[field.Kind().String()])
}
