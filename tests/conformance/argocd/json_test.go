package argocd

import (
	"maps"
	"testing"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// asJSON returns what a message is in REST. A field that the reference lacks fails the test.
func (s *schema) asJSON(t *testing.T, message protoreflect.Message) any {
	t.Helper()
	descriptor := message.Descriptor()
	if unknown := message.GetUnknown(); len(unknown) > 0 {
		t.Errorf("%s has fields of the wrong number or type: %q", descriptor.Name(), unknown)
	}
	part := func(number protoreflect.FieldNumber) protoreflect.Value {
		return message.Get(descriptor.Fields().ByNumber(number))
	}
	declared := s.declared[descriptor.Name()]

	switch form := declared.JSONForm; {
	case form == "raw-json":
		return decode[any](t, part(1).Bytes())
	case form == "int-or-string" && part(1).Int() == 1:
		return part(3).String()
	case form == "int-or-string":
		return float64(part(2).Int())
	case form == "rfc3339-seconds-or-null":
		return time.Unix(part(1).Int(), 0).UTC().Format(time.RFC3339)
	case form == "rfc3339-micros-or-null":
		return time.Unix(part(1).Int(), part(2).Int()).UTC().Format("2006-01-02T15:04:05.000000Z")
	}

	members := object{}
	for _, f := range declared.Fields {
		field := descriptor.Fields().ByNumber(protoreflect.FieldNumber(f.Number))
		if !message.Has(field) {
			continue
		}
		if value := s.valueAsJSON(t, message.Get(field)); f.Inline {
			maps.Copy(members, at[object](value))
		} else {
			members[f.JSONName] = value
		}
	}
	return members
}

func (s *schema) valueAsJSON(t *testing.T, value protoreflect.Value) any {
	t.Helper()
	switch typed := value.Interface().(type) {
	case protoreflect.Message:
		return s.asJSON(t, typed)
	case protoreflect.List:
		items := make([]any, typed.Len())
		for i := range items {
			items[i] = s.valueAsJSON(t, typed.Get(i))
		}
		return items
	case protoreflect.Map:
		entries := object{}
		typed.Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			entries[key.String()] = s.valueAsJSON(t, value)
			return true
		})
		return entries
	default:
		return decode[any](t, encode(t, typed))
	}
}

// withoutEmpty removes the members that protobuf need not tell from absent ones. Nothing is left of an empty object.
func withoutEmpty(tree any) any {
	switch node := tree.(type) {
	case object:
		kept := object{}
		for name, member := range node {
			if member = withoutEmpty(member); member != nil {
				kept[name] = member
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case []any:
		kept := make([]any, len(node))
		for i, item := range node {
			kept[i] = withoutEmpty(item)
		}
		if len(kept) > 0 {
			return kept
		}
	default:
		if node != "" && node != false && node != 0.0 {
			return node
		}
	}
	return nil
}
