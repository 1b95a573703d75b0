package kinds

import (
	"fmt"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	"github.com/decklog/decklog/kinds/document"
)

// Content is an object's fields other than apiVersion, kind and metadata.
type Content = document.Tree

// Object is a decoded object of any kind. Only rules work on this form; readers copy a [Record]'s bytes.
type Object struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	Content Content
}

// NewObject returns an object of the kind with nothing set but its name.
func (k *Kind) NewObject(namespace, name string) *Object {
	return &Object{
		TypeMeta:   metav1.TypeMeta{APIVersion: k.APIVersion(), Kind: k.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Content:    k.Schema.Empty(),
	}
}

// Decode returns a private copy of a stored object, in this version of the kind.
func (k *Kind) Decode(record *Record) (*Object, error) {
	object := &Object{TypeMeta: metav1.TypeMeta{APIVersion: k.APIVersion(), Kind: k.Kind}, Content: Content{}}

	reader := document.NewReader(record.JSON)
	defer reader.Close()

	_, err := reader.ReadToken()

	for err == nil && reader.PeekKind() != '}' {
		var token jsontext.Token
		if token, err = reader.ReadToken(); err != nil {
			break
		}

		switch name := token.String(); name {
		case "apiVersion", "kind":
			err = reader.SkipValue()
		case "metadata":
			err = json.UnmarshalDecode(&reader.Decoder, &object.ObjectMeta)
		default:
			object.Content[name], err = reader.Value()
		}
	}

	if err != nil {
		return nil, fmt.Errorf("decode the object at position %d: %w", record.Position, err)
	}

	return object, nil
}

// FromTree reads an object as a client sent it, and returns the paths of the unknown metadata fields that it
// dropped. The object shares its content with the tree.
func FromTree(tree document.Tree) (object *Object, unknown []string, err error) {
	var head struct {
		metav1.TypeMeta

		Metadata metav1.ObjectMeta `json:"metadata"`
	}

	unknown, err = Unmarshal(document.Tree{
		"apiVersion": tree["apiVersion"], "kind": tree["kind"], "metadata": tree["metadata"],
	}, &head)
	if err != nil {
		return nil, nil, err
	}

	head.Metadata.SetSelfLink("") // clients still send it, and it is never stored

	return &Object{TypeMeta: head.TypeMeta, ObjectMeta: head.Metadata, Content: ContentOf(tree)}, unknown, nil
}

// ContentOf returns the content of a whole object's tree.
func ContentOf(tree document.Tree) Content {
	content := maps.Clone(tree)
	delete(content, "apiVersion")
	delete(content, "kind")
	delete(content, "metadata")

	return content
}

// Unmarshal fills a Go value from a tree as kube-apiserver would, and returns the paths that it has no field for.
func Unmarshal[T any](tree document.Tree, into *T) (unknown []string, err error) {
	encoded, err := document.Encode(tree)
	if err != nil {
		return nil, err
	}

	// The faster decoder stops at the first unknown field, and words its errors differently.
	if json.Unmarshal(encoded, into, json.RejectUnknownMembers(true), document.Durations) == nil {
		return nil, nil
	}

	*into = *new(T)

	complaints, err := strictjson.UnmarshalStrict(encoded, into, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, fmt.Errorf("%s", strings.TrimPrefix(err.Error(), "json: "))
	}

	for _, complaint := range complaints {
		if located, ok := complaint.(strictjson.FieldError); ok { //nolint:errorlint // documented never to be wrapped
			unknown = append(unknown, located.FieldPath())
		}
	}

	return unknown, nil
}

// Tree returns the whole object as a tree that shares its content. It leaves out managedFields, which is as
// large as the object and which only the field manager reads.
func (o *Object) Tree() (document.Tree, error) {
	meta := o.ObjectMeta
	meta.ManagedFields = nil

	metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&meta)
	if err != nil {
		return nil, fmt.Errorf("convert metadata: %w", err)
	}

	tree := document.Tree{"apiVersion": o.APIVersion, "kind": o.Kind, "metadata": metadata}
	maps.Copy(tree, o.Content)

	return tree, nil
}

// Body encodes the object as the log stores it: without its resourceVersion.
func (o *Object) Body() ([]byte, error) {
	unversioned := *o
	unversioned.ResourceVersion = ""

	return unversioned.JSON()
}

// JSON encodes apiVersion, kind and metadata first, in that order, and then the content with sorted keys.
// [Record] relies on that order.
func (o *Object) JSON() ([]byte, error) {
	head := struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Metadata   metav1.ObjectMeta `json:"metadata"`
	}{o.APIVersion, o.Kind, o.ObjectMeta}

	body, err := document.Encode(&head)
	if err != nil || len(o.Content) == 0 {
		return body, err
	}

	// The content's opening brace becomes the comma after the head.
	end := len(body) - 1
	if body, err = document.Append(body[:end], o.Content); err == nil {
		body[end] = ','
	}

	return body, err
}

// Clone returns a copy whose metadata and top-level fields can be set freely. Nested content is shared.
func (o *Object) Clone() *Object {
	return &Object{TypeMeta: o.TypeMeta, ObjectMeta: *o.DeepCopy(), Content: maps.Clone(o.Content)}
}

// DeepCopyObject makes Object a [runtime.Object].
func (o *Object) DeepCopyObject() runtime.Object {
	return &Object{TypeMeta: o.TypeMeta, ObjectMeta: *o.DeepCopy(), Content: runtime.DeepCopyJSON(o.Content)}
}

// ContentChanged is the usual [Kind.Generational]: any change outside metadata. A status subresource does not
// count, since writes to it never raise the generation.
func ContentChanged(object, old *Object) bool { return !document.Equal(object.Content, old.Content) }

// SpecChanged is the [Kind.Generational] of a kind whose status an action writes, rather than the subresource alone.
func SpecChanged(object, old *Object) bool {
	return !document.Equal(object.Content["spec"], old.Content["spec"])
}
