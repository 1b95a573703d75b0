package openapi

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/google/gnostic-models/compiler"
	gnostic "github.com/google/gnostic-models/openapiv2"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/decklog/decklog/services/gateway/kube/discovery/offer"
)

const preserveExtension = "x-kubernetes-preserve-unknown-fields"

// downgrade takes out of a schema what version 2 cannot say or kubectl cannot read. It only ever loosens: kubectl
// validates against the result, and must let through whatever the server would accept.
func downgrade(node *spec.Schema) {
	node.Required = slices.DeleteFunc(node.Required, func(name string) bool {
		return node.Properties[name].Nullable || node.Properties[name].Default != nil
	})

	if needsNoShape(node) {
		node.Type, node.Properties, node.Required, node.Items, node.AdditionalProperties = nil, nil, nil, nil, nil
	}

	node.AllOf, node.AnyOf, node.OneOf, node.Not, node.Nullable, node.Default = nil, nil, nil, nil, false, nil
}

// needsNoShape reports whether kubectl would refuse a valid value if it knew the schema's type. It refuses every
// field that is not listed, and every null in a list or a map.
func needsNoShape(node *spec.Schema) bool {
	if preserves, _ := node.Extensions.GetBool(preserveExtension); preserves || node.Nullable {
		return true
	}

	if element := elementOf(node); element != nil {
		return element.Nullable
	}

	return node.Type.Contains("array") || node.AdditionalProperties != nil && node.AdditionalProperties.Allows
}

// encodeProtobuf consumes document. The conversion goes through a YAML parser, which refuses some text that a CRD
// may hold, so each definition is converted by itself and one that fails is published as allowing anything.
func encodeProtobuf(document *spec.Swagger) (*offer.Document, error) {
	definitions := document.Definitions
	document.Definitions = nil

	message, err := convert(document, gnostic.NewDocument)
	if err != nil {
		return nil, fmt.Errorf("convert the paths to protobuf: %w", err)
	}

	message.Definitions = &gnostic.Definitions{}

	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		definition, err := convert(definitions[name], gnostic.NewSchema)
		if err != nil {
			slog.Warn("publishing a definition without its schema in OpenAPI v2", "definition", name, "error", err)

			definition = &gnostic.Schema{}
		}

		message.Definitions.AdditionalProperties = append(message.Definitions.AdditionalProperties,
			&gnostic.NamedSchema{Name: name, Value: definition})
	}

	body, err := proto.Marshal(message)
	if err != nil {
		return nil, fmt.Errorf("encode OpenAPI v2 as protobuf: %w", err)
	}

	return offer.New(protobufType, body), nil
}

func convert[M proto.Message](value json.Marshaler, parse func(*yaml.Node, *compiler.Context) (M, error)) (M, error) {
	var parsed yaml.Node

	text, err := value.MarshalJSON()
	if err == nil {
		err = yaml.Unmarshal(text, &parsed)
	}

	if err != nil {
		return *new(M), err
	}

	return parse(parsed.Content[0], compiler.NewContext("$root", parsed.Content[0], nil))
}
