// Package wire turns the JSON of a message into its protobuf encoding and back, going by the tags of its Go type.
// Neither direction makes a value of that type.
//
// A trip from JSON to protobuf and back also makes a request canonical: unknown fields are gone, each value has one
// spelling, and what is empty is left out unless its presence means something.
package wire

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/typed"
)

// Shape is how one type is encoded.
type Shape struct {
	form form
	// wide integers have 64 bits.
	wide bool
	// fields are those of the protobuf message, in the order of their JSON.
	fields []*field
	// members are the fields of its JSON, where embedded messages are flat. They are in buckets by [bucketOf].
	members [buckets][]member
}

// form is what a value looks like in JSON. From object on, it is a message in protobuf.
type form int

const (
	text form = iota
	binary
	boolean
	integer
	object
	// timestamp and microTimestamp are RFC 3339 strings.
	timestamp
	microTimestamp
	// verbatim is any JSON, which protobuf holds as bytes.
	verbatim
	integerOrText
)

type field struct {
	name   string
	number protowire.Number
	*Shape

	repeated, keyed bool
	// omittable fields are left out of JSON when they are empty, and nullable ones only when they are absent.
	omittable, nullable bool
	embedded            bool
}

// member is a field, and the numbers of the embedded messages that lead to it.
type member struct {
	*field

	// name is the field's, where a search need not follow a pointer for it.
	name   string
	within []protowire.Number
}

// The messages behind Kubernetes' scalars, which Argo CD's API page shows in their place.
type (
	timeParts struct {
		Seconds int64 `json:"seconds" wire:"1"`
		Nanos   int32 `json:"nanos"   wire:"2"`
	}
	choiceParts struct {
		Type   int64  `json:"type"   wire:"1"`
		IntVal int32  `json:"intVal" wire:"2"`
		StrVal string `json:"strVal" wire:"3"`
	}
)

var (
	shapesMutex sync.Mutex
	shapes      = map[reflect.Type]*Shape{}
)

// Of returns the shape of a message. It panics if a field has no number, so call it at start-up.
func Of[T any]() *Shape {
	shapesMutex.Lock()
	defer shapesMutex.Unlock()

	return shapeOf(reflect.TypeFor[T]())
}

func shapeOf(t reflect.Type) *Shape {
	t = typed.Pointee(t)
	if shapes[t] == nil {
		shapes[t] = derive(t)
	}

	return shapes[t]
}

func derive(t reflect.Type) *Shape {
	switch value := reflect.Zero(t).Interface().(type) {
	case message.Encoded:
		return shapeOf(value.Holds())
	case metav1.Time:
		return messageOf(timestamp, reflect.TypeFor[timeParts]())
	case metav1.MicroTime:
		return messageOf(microTimestamp, reflect.TypeFor[timeParts]())
	case intstr.IntOrString:
		return messageOf(integerOrText, reflect.TypeFor[choiceParts]())
	case runtime.RawExtension, metav1.FieldsV1:
		return &Shape{form: verbatim}
	case []byte:
		return &Shape{form: binary}
	}

	switch t.Kind() {
	case reflect.String:
		return &Shape{form: text}
	case reflect.Bool:
		return &Shape{form: boolean}
	case reflect.Int32, reflect.Int64:
		return &Shape{form: integer, wide: t.Kind() == reflect.Int64}
	default:
		return messageOf(object, t)
	}
}

func messageOf(form form, t reflect.Type) *Shape {
	shape := &Shape{form: form}

	for declared := range t.Fields() {
		// An object's apiVersion and kind are not sent.
		if declared.Type == reflect.TypeFor[metav1.TypeMeta]() {
			continue
		}

		own := fieldOf(declared)
		shape.fields = append(shape.fields, own)
		shape.add(own, nil)

		if own.embedded {
			for _, inner := range slices.Concat(own.members[:]...) {
				shape.add(inner.field, slices.Concat([]protowire.Number{own.number}, inner.within))
			}
		}
	}

	return shape
}

// add puts a member ahead of those before it, so that an embedded list is found rather than the message of that name.
func (s *Shape) add(f *field, within []protowire.Number) {
	bucket := &s.members[bucketOf([]byte(f.name))]
	*bucket = slices.Insert(*bucket, 0, member{f, f.name, within})
}

const buckets = 64

// bucketOf is the same for a name in any case, and far cheaper than a map's hash.
func bucketOf(name []byte) uint {
	if len(name) == 0 {
		return 0
	}

	return (uint(len(name))*11 + uint(name[0]|' ')*3 + uint(name[len(name)-1]|' ')) % buckets
}

func fieldOf(declared reflect.StructField) *field {
	name, options, _ := strings.Cut(declared.Tag.Get("json"), ",")
	digits, nestedName, _ := strings.Cut(declared.Tag.Get("wire"), ",")

	// Kubernetes' own types have tags such as protobuf:"bytes,1,opt,name=name".
	if parts := strings.Split(declared.Tag.Get("protobuf"), ","); len(parts) > 1 {
		digits = parts[1]
	}

	number, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		panic(fmt.Errorf("field %s has no protobuf number: %w", declared.Name, err))
	}

	t := declared.Type
	own := &field{
		name: cmp.Or(name, nestedName), number: protowire.Number(number), embedded: name == "",
		omittable: strings.Contains(options, "omit"), nullable: t.Kind() == reflect.Pointer,
	}

	switch {
	case t.Implements(reflect.TypeFor[message.Encoded]()):
		own.nullable = true
	case t.Kind() == reflect.Map:
		own.keyed, t = true, t.Elem()
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		own.repeated, t = true, t.Elem()
	}

	own.Shape = shapeOf(t)

	return own
}

// member matches names as Go's encoding/json, and so Argo CD, does: in any case, if not exactly.
func (s *Shape) member(name []byte) *member {
	bucket := s.members[bucketOf(name)]

	for i := range bucket {
		if bucket[i].name == string(name) {
			return &bucket[i]
		}
	}

	for i := range bucket {
		if strings.EqualFold(bucket[i].name, string(name)) {
			return &bucket[i]
		}
	}

	return nil
}

func (s *Shape) wireType() protowire.Type {
	if s.form == boolean || s.form == integer {
		return protowire.VarintType
	}

	return protowire.BytesType
}
