package kinds

import (
	"bytes"
	"iter"

	"github.com/decklog/decklog/events"
)

// Current returns a stored object as this version of its kind has it now. An object of a defined kind that was
// written in another version, or before the definition last changed, is pruned and defaulted afresh. Any other
// is returned as it is, and so is nil.
func (k *Kind) Current(record *Record) *Record {
	if k.definedAt == 0 || record == nil || record.Position == 0 ||
		record.Position > k.definedAt && record.Get("apiVersion").Str == k.APIVersion() {
		return record
	}

	object, err := k.Decode(record)
	if err != nil {
		return record
	}

	// An object that cannot be conformed must still be readable, so that it can be repaired or deleted.
	if _, err := k.Schema.Conform(object); err != nil {
		return record
	}

	body, err := object.Body()
	if err != nil {
		return record
	}

	conformed, err := NewRecord(&events.Event{Position: record.Position, Key: record.Key, UID: record.UID, Body: body}, nil)
	if err != nil || bytes.Equal(conformed.JSON, record.JSON) {
		return record
	}

	return conformed
}

// definedView shows the objects of a defined kind as they are now.
type definedView struct {
	kind *Kind
	view View
}

func (v definedView) Get(key events.Key) *Record { return v.kind.Current(v.view.Get(key)) }

func (v definedView) Scan(query Query) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for record := range v.view.Scan(query) {
			if !yield(v.kind.Current(record)) {
				return
			}
		}
	}
}
