// Package erasure declares the kind whose objects record erasures. They are in no namespace, so that one can be
// made for an object whose namespace is gone, and nothing changes or deletes them.
package erasure

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/structural"
)

// Verb is the right to destroy the past bodies of an object.
const Verb = "erase"

const erase events.Action = "erase"

// Kinds returns Erasure.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{{
		GroupVersionKind: schema.GroupVersionKind{Group: "decklog", Version: "v1", Kind: "Erasure"},
		Plural:           "erasures",
		Schema:           structural.New(&erasureSchema),
		OnlyVerbs:        []string{"get", "list", "watch"},
		Actions:          map[events.Action]*kinds.Action{erase: {Open: true, Decide: decide}},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Resource", "The resource of the object whose past was erased.", "spec.resource", ""),
			kinds.TextColumn("In", "Its namespace.", "spec.namespace", "<none>"),
			kinds.TextColumn("Object", "Its name.", "spec.name", ""),
			kinds.AgeColumn(),
		},
	}}
}

var erasureSchema = apiextensionsv1.JSONSchemaProps{
	Type:        "object",
	Description: "Erasure records that the past bodies of an object were destroyed. `decklog erase` makes one.",
	Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": {
		Type:        "object",
		Description: "What was erased: every earlier version under one name, but for the one that was live.",
		Properties: map[string]apiextensionsv1.JSONSchemaProps{
			"resource":  {Type: "string", Description: "The object's plural, with its group."},
			"namespace": {Type: "string", Description: "Its namespace, if it is in one."},
			"name":      {Type: "string", Description: "Its name."},
			"kept":      {Type: "integer", Format: "int64", Description: "The position of its live version, if it had one."},
		},
	}},
}

// Command returns the command, to this kind, that records the erasure of an object's past.
func Command(object events.Key) (events.Command, error) {
	payload, err := json.Marshal(object)

	return events.Command{Action: erase, Target: events.Key{Resource: events.Erasures}, Payload: payload}, err
}

// Authorize returns nil if the reader may erase an object's past. A grant in one namespace does not do: that past
// may reach into earlier projects of the same name.
func Authorize(reader kinds.Reader, object events.Key) error {
	resource := schema.ParseGroupResource(object.Resource)
	access := kinds.Access{Verb: Verb, Group: resource.Group, Resource: resource.Resource, Name: object.Name}

	err := rbac.Authorize(reader, access)
	if err == nil && object.Resource == events.Erasures {
		return apierrors.NewBadRequest("an erasure cannot be erased: it is what accounts for the bodies that are gone")
	}

	return err
}

func decide(tx kinds.Transaction, kind *kinds.Kind) error {
	var erasure events.Erasure
	if json.Unmarshal(tx.Command().Payload, &erasure.Key) != nil || erasure.Resource == "" || erasure.Name == "" {
		return apierrors.NewBadRequest("an erasure needs the resource and the name of one object")
	}

	if err := Authorize(tx, erasure.Key); err != nil {
		return err
	}

	if live := tx.Get(erasure.Key); live != nil {
		erasure.Kept = live.Position
	}

	spec, err := document.TreeOf(&erasure)
	if err != nil {
		return err
	}

	plural, _, _ := strings.Cut(erasure.Resource, ".")

	object := kind.NewObject("", fmt.Sprintf("%s-%012x", plural, tx.Random().Uint64N(1<<48)))
	object.Content["spec"] = spec

	return tx.Create(kind, object)
}
