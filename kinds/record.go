package kinds

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unique"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/delta"
	"github.com/decklog/decklog/kinds/document"
)

// Record is a stored object at one version: its JSON, ready to send, and the little that is asked of it without
// decoding. It is never changed, so it can be shared freely.
type Record struct {
	Key      events.Key
	Position events.Position
	// JSON is the event's body with the resourceVersion put in.
	JSON []byte
	UID  string
	// Deleting means that the object has a deletionTimestamp.
	Deleting bool
	// Sealed and Chain are the event's, and say how the next version may be stored.
	Sealed bool
	Chain  *delta.Chain
	// Terms are what the object can be looked up by, sorted.
	Terms []Term

	derived atomic.Pointer[derivation]
}

// derivation is something that [Parsed] or [Derived] has made of a record, and leads to any others.
type derivation struct {
	value   any
	earlier *derivation
}

// Parsed returns the fields of a record that T has, and remembers them. It is for the few objects that are read
// on every request, such as tokens and roles. The result must not be changed.
func Parsed[T any](record *Record) *T {
	return Derived(record, func(record *Record) *T {
		value := new(T)
		if err := json.Unmarshal(record.JSON, value, document.Durations); err != nil {
			panic(fmt.Errorf("the object at position %d is no %T: %w", record.Position, value, err))
		}

		return value
	})
}

// Derived is [Parsed] for anything else that follows from a record alone. There is one way to derive each T.
func Derived[T any](record *Record, derive func(*Record) *T) *T {
	for made := record.derived.Load(); made != nil; made = made.earlier {
		if known, ok := made.value.(*T); ok {
			return known
		}
	}

	// Of two that race, one may be forgotten, and is made again.
	value := derive(record)
	record.derived.Store(&derivation{value, record.derived.Load()})

	return value
}

// Present returns the record of an object that is shown and not stored, at the object's own resourceVersion.
func (k *Kind) Present(object *Object) *Record {
	object.APIVersion, object.Kind, object.ManagedFields = k.APIVersion(), k.Kind, nil
	position, _ := strconv.ParseInt(object.ResourceVersion, 10, 64)

	body, err := object.Body()
	if err != nil {
		panic(err) // every object can be encoded
	}

	record, err := NewRecord(&events.Event{
		Position: events.Position(position), Key: k.Key(object.Namespace, object.Name), UID: string(object.UID), Body: body,
	}, nil)
	if err != nil {
		panic(err) // Body writes metadata
	}

	return record
}

// Term is an entry in the index: a label, an owner, or the value of an indexed field.
type Term string

// LabelTerm finds objects by a label. No label key holds a colon, so it cannot be taken for another term.
func LabelTerm(key, value string) Term { return Term(key + "=" + value) }

// OwnerTerm finds the objects that name uid as an owner.
func OwnerTerm(uid string) Term { return Term(ownerPrefix + uid) }

// OwnerKindTerm finds the objects that name an owner of a kind.
func OwnerKindTerm(kind schema.GroupKind) Term { return Term("owner-kind:" + kind.String()) }

// FieldTerm finds objects by the value at one of their kind's [Kind.Indexed] paths.
func FieldTerm(path, value string) Term { return Term(":" + path + ":" + value) }

const (
	ownerPrefix    = "owner:"
	metadataOpener = `"metadata":{`
	versionOpener  = `"resourceVersion":"`
)

// NewRecord makes a record of an event's result, with the terms that its kind adds, if one is given.
func NewRecord(event *events.Event, kind *Kind) (*Record, error) {
	if err := event.Intact(); err != nil {
		return nil, err
	}

	head, rest, found := bytes.Cut(event.Body, []byte(metadataOpener))
	if !found {
		return nil, fmt.Errorf("the body of event %d has no metadata", event.Position)
	}

	record := &Record{Key: event.Key, Position: event.Position, UID: event.UID, JSON: event.Body}
	record.Sealed, record.Chain = event.Sealed, event.Chain

	// The result of a dry run has no position.
	if event.Position != 0 {
		version := versionOpener + event.Position.String() + `",`
		record.JSON = slices.Concat(head, []byte(metadataOpener), []byte(version), rest)
	}

	record.Get("metadata").ForEach(func(name, value gjson.Result) bool {
		record.note(name.Str, value)

		return true
	})

	if kind != nil {
		record.Terms = append(record.Terms, kind.termsOf(record)...)
	}

	slices.Sort(record.Terms)
	record.Terms = slices.Compact(record.Terms)
	record.Key.Resource = unique.Make(record.Key.Resource).Value()

	return record, nil
}

func (k *Kind) termsOf(record *Record) (terms []Term) {
	if k.Index != nil {
		terms = k.Index(record)
	}

	for _, path := range k.Indexed {
		for _, value := range record.Get(path).Array() {
			terms = append(terms, FieldTerm(path, value.String()))
		}
	}

	return terms
}

func (r *Record) note(metadataField string, value gjson.Result) {
	switch metadataField {
	case "deletionTimestamp":
		r.Deleting = true
	case "labels":
		value.ForEach(func(key, label gjson.Result) bool {
			r.Terms = append(r.Terms, LabelTerm(key.Str, label.Str))

			return true
		})
	case "ownerReferences":
		for _, owner := range value.Array() {
			kind := schema.FromAPIVersionAndKind(owner.Get("apiVersion").Str, owner.Get("kind").Str)
			r.Terms = append(r.Terms, OwnerTerm(owner.Get("uid").Str), OwnerKindTerm(kind.GroupKind()))
		}
	}
}

// Get returns the value at a path in gjson's syntax. Its strings point into the record.
func (r *Record) Get(path string) gjson.Result {
	// gjson.GetBytes would copy what it finds, to guard against a change that a record never sees.
	return gjson.Get(unsafe.String(unsafe.SliceData(r.JSON), len(r.JSON)), path) //nolint:gosec // see above
}

// Untyped returns the JSON from the metadata field on: the object less its opening brace, apiVersion and kind.
// Putting another opening before it shows the object in another version or dialect.
func (r *Record) Untyped() []byte {
	types, _, _ := bytes.Cut(r.JSON, []byte(metadataOpener))

	return r.JSON[len(types):]
}

// Body returns that of the record's event, which is the JSON on either side of the resourceVersion.
func (r *Record) Body() delta.Base {
	head := len(r.JSON) - len(r.Untyped()) + len(metadataOpener)
	_, rest, _ := bytes.Cut(r.JSON[head:], []byte(","))

	return delta.Base{Head: r.JSON[:head], Rest: rest}
}

// Unchained returns the record as it is once its body is stored whole.
func (r *Record) Unchained() *Record {
	return &Record{
		Key: r.Key, Position: r.Position, JSON: r.JSON, UID: r.UID, Deleting: r.Deleting, Sealed: r.Sealed, Terms: r.Terms,
	}
}

// At returns the record under a later resourceVersion. A watcher is sent that when an object leaves its selection.
func (r *Record) At(position events.Position) *Record {
	if position == r.Position {
		return r
	}

	version := func(position events.Position) []byte {
		return []byte(metadataOpener + versionOpener + position.String())
	}

	return &Record{
		Key: r.Key, Position: position, UID: r.UID, Deleting: r.Deleting, Terms: r.Terms,
		JSON: bytes.Replace(r.JSON, version(r.Position), version(position), 1),
	}
}

// HasOwners reports whether the object has owner references.
func (r *Record) HasOwners() bool {
	return slices.ContainsFunc(r.Terms, func(term Term) bool { return strings.HasPrefix(string(term), ownerPrefix) })
}

// Strings returns the items of a list that [Record.Get] found.
func Strings(list gjson.Result) (items []string) {
	for _, item := range list.Array() {
		items = append(items, item.String())
	}

	return items
}
