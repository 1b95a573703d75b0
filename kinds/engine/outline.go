package engine

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	mergeschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	mergevalue "sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// outline spells all that the field manager goes by in a write, so that writes with one outline get one answer.
type outline struct {
	schema *mergeschema.Schema
	text   []byte
	err    error
}

func (t *transaction) outlineOf(model *mergeModel, object, old *kinds.Object) ([]byte, error) {
	before, err := old.Tree()
	if err != nil {
		return nil, err
	}

	after, err := object.Tree()
	if err != nil {
		return nil, err
	}

	o := &outline{schema: model.Schema, text: make([]byte, 0, 2<<10)}
	o.words(model.kind.APIVersion(), model.kind.Kind, t.command.Options.FieldManager, t.command.Subresource,
		strconv.FormatBool(old.UID == ""), strconv.FormatBool(clearsOwners(object)), strconv.Itoa(len(old.ManagedFields)))

	for _, entry := range old.ManagedFields {
		o.words(entry.Manager, string(entry.Operation), entry.APIVersion, entry.Subresource, entry.FieldsType,
			entry.FieldsV1.GetRawString())
	}

	o.change(model.TypeRef, before, after)

	return o.text, o.err
}

// clearsOwners tells an empty list of them from none, which leaves them as they are.
func clearsOwners(object *kinds.Object) bool {
	return object.ManagedFields != nil && len(object.ManagedFields) == 0
}

func (o *outline) words(words ...string) {
	for _, word := range words {
		o.text = append(binary.AppendUvarint(o.text, uint64(len(word))), word...)
	}
}

func (o *outline) exactly(value document.Value) {
	encoded, err := document.Encode(value)
	o.err = cmp.Or(o.err, err)
	o.words(string(encoded))
}

// change spells how two values differ.
func (o *outline) change(at mergeschema.TypeRef, was, is document.Value) {
	o.text = append(o.text, formOf(was), formOf(is))

	wasTree, _ := was.(document.Tree)
	isTree, _ := is.(document.Tree)
	wasList, _ := was.([]document.Value)
	isList, _ := is.([]document.Value)

	var atom mergeschema.Atom
	if len(wasTree)+len(isTree)+len(wasList)+len(isList) > 0 {
		atom, _ = o.schema.Resolve(at)
	}

	hasMembers := len(wasTree)+len(isTree) > 0 && atom.Map != nil && atom.Map.ElementRelationship != mergeschema.Atomic
	if hasMembers {
		o.members(atom.Map, wasTree, isTree)
	}

	if atom.List != nil && atom.List.ElementRelationship != mergeschema.Atomic {
		o.items(atom.List, wasList, isList)
	}

	if !hasMembers && formOf(was) == formOf(is) && looksUnchanged(was, is) {
		o.text = append(o.text, '=')
	}
}

// looksUnchanged asks the field manager, which rounds an integer to compare it with a float.
func looksUnchanged(was, is document.Value) bool {
	return mergevalue.Equals(mergevalue.NewValueInterface(was), mergevalue.NewValueInterface(is))
}

func (o *outline) members(of *mergeschema.Map, was, is document.Tree) {
	names := slices.AppendSeq(slices.AppendSeq(make([]string, 0, len(was)+len(is)), maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)

	for _, name := range slices.Compact(names) {
		if before, after := member(was, name), member(is, name); !document.Equal(before, after) {
			o.text = append(o.text, '+')
			o.words(name)
			o.change(typeOfField(of, name), before, after)
		}
	}

	o.text = append(o.text, '.')
}

// items spells each by its keys, which are a part of the paths that are owned.
func (o *outline) items(of *mergeschema.List, was, is []document.Value) {
	// Which item becomes which is for the field manager to work out.
	if len(was) > 0 || len(of.Keys) == 0 {
		o.exactly([]document.Value{was, is})

		return
	}

	for _, item := range is {
		fields, _ := item.(document.Tree)
		o.text = append(o.text, '+')

		for _, key := range of.Keys {
			o.exactly(fields[key])
		}

		o.change(of.ElementType, absent{}, item)
	}

	o.text = append(o.text, '.')
}

// formOf tells values apart by their type, and by whether they are empty.
func formOf(value document.Value) byte {
	switch value := value.(type) {
	case absent:
		return '-'
	case nil:
		return '0'
	case string:
		return '"'
	case bool:
		return '?'
	case document.Tree:
		return "{}"[min(len(value), 1)]
	case []document.Value:
		return "[]"[min(len(value), 1)]
	default:
		return '1'
	}
}
