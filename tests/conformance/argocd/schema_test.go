package argocd

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/decklog/decklog/tests/servers"
)

// schema is grpc-wire.json. Nothing here is shared with decklog's own encoder.
type schema struct {
	Services []struct{ Methods []method }
	Messages map[string]messageType

	file protoreflect.FileDescriptor
	// declared finds a message's declaration by its descriptor's name.
	declared map[protoreflect.Name]messageType
}

type method struct {
	FullMethod, Request, Response string
	ServerStreaming               bool
	HTTP                          []struct{ Method, Path, Body string }
}

type messageType struct {
	JSONForm string
	Fields   []fieldType
}

type fieldType struct {
	Name, JSONName, Type, Label string
	Number                      int32
	Inline                      bool
}

// flat makes one identifier of a message's full name, so that all can be in one file.
func flat(name string) string { return strings.ReplaceAll(name, ".", "_") }

// loadSchema keeps proto2's required fields, without which Argo CD's clients refuse a reply.
func loadSchema(t *testing.T) *schema {
	t.Helper()
	s := servers.DecodeReference[*schema](t, "argocd/grpc-wire.json", "Argo CD's wire format")
	s.declared = map[protoreflect.Name]messageType{}
	file := &descriptorpb.FileDescriptorProto{Name: new("argocd.proto"), Syntax: new("proto2")}

	for name, declared := range s.Messages {
		s.declared[protoreflect.Name(flat(name))] = declared
		message := &descriptorpb.DescriptorProto{Name: new(flat(name))}
		for _, f := range declared.Fields {
			if f.Label == "map" {
				entry := strings.ToUpper(f.Name[:1]) + f.Name[1:] + "Entry"
				message.NestedType = append(message.NestedType, &descriptorpb.DescriptorProto{
					Name: &entry, Options: &descriptorpb.MessageOptions{MapEntry: new(true)},
					Field: []*descriptorpb.FieldDescriptorProto{
						describe(fieldType{Name: "key", Number: 1, Type: "string"}),
						describe(fieldType{Name: "value", Number: 2, Type: f.Type}),
					},
				})
				described := describe(fieldType{Name: f.Name, Number: f.Number, Type: entry, Label: "repeated"})
				described.TypeName = new("." + flat(name) + "." + entry)
				message.Field = append(message.Field, described)
			} else {
				message.Field = append(message.Field, describe(f))
			}
		}
		file.MessageType = append(file.MessageType, message)
	}
	var err error
	s.file, err = protodesc.NewFile(file, nil)
	must(t, err)
	return s
}

func describe(f fieldType) *descriptorpb.FieldDescriptorProto {
	described := &descriptorpb.FieldDescriptorProto{
		Name: &f.Name, Number: &f.Number, Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
	}
	if label, ok := descriptorpb.FieldDescriptorProto_Label_value["LABEL_"+strings.ToUpper(f.Label)]; ok {
		described.Label = descriptorpb.FieldDescriptorProto_Label(label).Enum()
	}
	if scalar, ok := descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+strings.ToUpper(f.Type)]; ok {
		described.Type = descriptorpb.FieldDescriptorProto_Type(scalar).Enum()
	} else {
		described.Type, described.TypeName = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum(), new("."+flat(f.Type))
	}
	return described
}

func (s *schema) methods() (all []method) {
	for _, service := range s.Services {
		all = append(all, service.Methods...)
	}
	return all
}

func (s *schema) empty(name string) *dynamicpb.Message {
	return dynamicpb.NewMessage(s.file.Messages().ByName(protoreflect.Name(flat(name))))
}
