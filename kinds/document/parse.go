package document

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// The media types of whole objects.
const (
	JSON     = runtime.ContentTypeJSON
	YAML     = runtime.ContentTypeYAML
	Protobuf = runtime.ContentTypeProtobuf
)

// Parse reads a body by its media type. Protobuf cannot be read without a Go type, which empty provides.
func Parse(mediaType string, data []byte, empty runtime.Object) (Document, error) {
	switch {
	case mediaType == Protobuf:
		return parseProtobuf(data, empty)
	case strings.HasSuffix(mediaType, "yaml"):
		return ParseYAML(data)
	default:
		return ParseJSON(data)
	}
}

// Tree returns the document's value, which must be an object within [MaxDepth] and [MaxWidth].
func (d Document) Tree() (Tree, error) {
	tree, ok := d.Value.(Tree)
	if !ok {
		return nil, errors.New("the body must be an object, not a list or a single value")
	}

	return tree, checkLimits(tree, 0)
}

func parseProtobuf(data []byte, empty runtime.Object) (Document, error) {
	message, ok := empty.(interface{ Unmarshal(data []byte) error })
	if !ok {
		return Document{}, errors.New("this kind has no protobuf form")
	}

	data, ok = bytes.CutPrefix(data, []byte("k8s\x00"))
	if !ok {
		return Document{}, errors.New(`invalid protobuf: the body does not begin with "k8s\0"`)
	}

	var envelope runtime.Unknown

	err := envelope.Unmarshal(data)
	if err == nil && len(envelope.Raw) > smallProtobuf {
		err = new(protobufSurvey).visit(envelope.Raw, reflect.TypeOf(empty), 0)
	}

	if err == nil {
		err = message.Unmarshal(envelope.Raw)
	}

	if err != nil {
		return Document{}, fmt.Errorf("invalid protobuf: %w", err)
	}

	empty.GetObjectKind().SetGroupVersionKind(envelope.GroupVersionKind())

	tree, err := TreeOf(empty)
	if err != nil {
		return Document{}, fmt.Errorf("invalid protobuf: %w", err)
	}

	return Document{Value: tree}, nil
}
