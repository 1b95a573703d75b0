package kinds

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unique"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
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
	// Terms are what the object can be looked up by, sorted.
	Terms []Term
}

// Term is an entry in the index: a label, an owner, or the value of an indexed field.
type Term string

// LabelTerm finds objects by a label. No label key holds a colon, so it cannot be taken for another term.
func LabelTerm(key, value string) Term { return Term(key + "=" + value) }

// OwnerTerm finds the objects that name uid as an owner.
func OwnerTerm(uid string) Term { return Term(ownerPrefix + uid) }

// FieldTerm finds objects by the value at one of their kind's [Kind.Indexed] paths.
func FieldTerm(path, value string) Term { return Term(":" + path + ":" + value) }

const (
	ownerPrefix    = "owner:"
	metadataOpener = `"metadata":{`
	versionOpener  = `"resourceVersion":"`
)

// NewRecord makes a record of an event's result. indexed is the kind's [Kind.Indexed].
func NewRecord(event *events.Event, indexed []string) (*Record, error) {
	head, rest, found := bytes.Cut(event.Body, []byte(metadataOpener))
	if !found {
		return nil, fmt.Errorf("the body of event %d has no metadata", event.Position)
	}

	record := &Record{Key: event.Key, Position: event.Position, UID: event.UID, JSON: event.Body}

	// The result of a dry run has no position.
	if event.Position != 0 {
		version := versionOpener + event.Position.String() + `",`
		record.JSON = slices.Concat(head, []byte(metadataOpener), []byte(version), rest)
	}

	record.Get("metadata").ForEach(func(name, value gjson.Result) bool {
		record.note(name.Str, value)

		return true
	})

	for _, path := range indexed {
		for _, value := range record.Get(path).Array() {
			record.Terms = append(record.Terms, FieldTerm(path, value.String()))
		}
	}

	slices.Sort(record.Terms)
	record.Terms = slices.Compact(record.Terms)
	record.Key.Resource = unique.Make(record.Key.Resource).Value()

	return record, nil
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
		for _, uid := range value.Get("#.uid").Array() {
			r.Terms = append(r.Terms, OwnerTerm(uid.Str))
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

// At returns the record under a later resourceVersion. A watcher is sent that when an object leaves its selection.
func (r *Record) At(position events.Position) *Record {
	version := func(position events.Position) []byte {
		return []byte(metadataOpener + versionOpener + position.String())
	}

	moved := *r
	moved.Position, moved.JSON = position, bytes.Replace(r.JSON, version(r.Position), version(position), 1)

	return &moved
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
