// Package initial gives an installation the objects that exist from the start, and those that a later version adds
// or changes.
//
// One hidden object records what has been offered: each edition, which is a version's whole set, and for each
// object the content that decklog last gave it. An object is created once, so one that an administrator has removed
// stays away, and is updated only while it has that content. An edition is offered once, so handlers of two
// versions can run side by side without undoing each other's work.
package initial

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
)

// Upgraded is the event of an initial object taking the content that a later version has for it.
const Upgraded events.Type = "Upgraded"

var offerKey = events.Key{Resource: "offers.decklog", Name: "initial"}

// offer borrows a Go type that is a map of strings: from each object's path to the digest of its content, and from
// editionsEntry to the digests of the editions, with spaces between them.
type offer = corev1.ConfigMap

const editionsEntry = "editions"

// Kinds returns the kind of the record.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{{
		GroupVersionKind: schema.GroupVersionKind{Group: "decklog", Version: "v1", Kind: "Offer"},
		Plural:           "offers",
		Schema:           typed.New(typed.Rules[offer]{}),
		Hidden:           true,
	}}
}

// IsOffered reports whether [Offer] has nothing to do.
func IsOffered(registry *kinds.Registry, view kinds.View) bool {
	record := view.Get(offerKey)

	return record != nil && slices.Contains(strings.Fields(record.Get("data."+editionsEntry).Str), edition(registry))
}

// Command returns the command that runs [Offer]. It takes the first events of the log, which say what was offered
// where there is no record of that.
func Command(registry *kinds.Registry, first []events.Event) (events.Command, error) {
	given := map[string]string{}

	for i := 0; i < len(first) && first[i].Command == first[0].Command; i++ {
		// A body that is gone matches no content.
		given[pathOf(first[i].Key)] = ""

		if record, err := registry.Record(&first[i]); err == nil {
			given[pathOf(record.Key)] = contentDigest(record)
		}
	}

	payload, err := document.Encode(given)

	return events.Command{
		Action: events.Bootstrap, Payload: payload,
		Actor: events.Actor{Name: "system:bootstrap"}, Options: events.Options{FieldManager: "decklog"},
	}, err
}

// Offer brings the initial objects up to the registry's edition. It warns of each that it leaves as it was edited.
func Offer(tx kinds.Transaction) error {
	if IsOffered(tx.Registry(), tx) {
		return nil
	}

	given := map[string]string{}

	if record := tx.Get(offerKey); record != nil {
		maps.Copy(given, typed.Read[offer](record).Data)
	} else if payload := tx.Command().Payload; len(payload) > 0 {
		if err := json.Unmarshal(payload, &given); err != nil {
			return fmt.Errorf("read what the log began with: %w", err)
		}
	}

	for kind, object := range objects(tx.Registry()) {
		if err := offerOne(tx, kind, object, given); err != nil {
			return err
		}
	}

	given[editionsEntry] = strings.TrimSpace(given[editionsEntry] + " " + edition(tx.Registry()))

	return typed.Put(tx, offerKey, Upgraded, func(record *offer) { record.Data = given })
}

func offerOne(tx kinds.Transaction, kind *kinds.Kind, wanted *kinds.Object, given map[string]string) (err error) {
	key := kind.Key(wanted.Namespace, wanted.Name)
	live := tx.Get(key)

	before, offered := given[pathOf(key)]
	given[pathOf(key)] = before

	switch {
	case live == nil && (offered || !hasRoom(tx, key)), live != nil && live.Deleting:
		return nil
	case live == nil:
		err = tx.Create(kind, wanted)
	case contentDigest(live) == before:
		err = upgrade(tx, kind, wanted, live)
	default:
		tx.Warn(pathOf(key) + " is not as decklog made it, so this version leaves it alone")

		return nil
	}

	if err == nil {
		given[pathOf(key)] = contentDigest(tx.Get(key))
	}

	return err
}

// upgrade keeps the labels and annotations that the object has been given.
func upgrade(tx kinds.Transaction, kind *kinds.Kind, wanted *kinds.Object, live *kinds.Record) error {
	old, err := kind.Decode(live)
	if err != nil {
		return err
	}

	wanted.ObjectMeta = *old.DeepCopy()

	return tx.Amend(kind, wanted, old, Upgraded)
}

// hasRoom reports whether an object's namespace, if it has one, is still there to hold it.
func hasRoom(view kinds.View, key events.Key) bool {
	namespace := view.Get(events.Key{Resource: "namespaces", Name: key.Namespace})

	return key.Namespace == "" || namespace != nil && !namespace.Deleting
}

func objects(registry *kinds.Registry) iter.Seq2[*kinds.Kind, *kinds.Object] {
	return func(yield func(*kinds.Kind, *kinds.Object) bool) {
		for _, kind := range registry.BuiltIn() {
			if kind.Initial == nil {
				continue
			}

			for _, object := range kind.Initial() {
				if !yield(kind, object) {
					return
				}
			}
		}
	}
}

func edition(registry *kinds.Registry) string {
	contents := document.Tree{}
	for kind, object := range objects(registry) {
		contents[pathOf(kind.Key(object.Namespace, object.Name))] = object.Content
	}

	return digest(contents)
}

func contentDigest(record *kinds.Record) string {
	return digest(kinds.ContentOf(*typed.Read[document.Tree](record)))
}

func digest(tree document.Tree) string {
	encoded, err := document.Encode(tree)
	if err != nil {
		panic(err) // a tree holds nothing but JSON's values
	}

	sum := sha256.Sum256(encoded)

	return hex.EncodeToString(sum[:16])
}

func pathOf(key events.Key) string { return path.Join(key.Resource, key.Namespace, key.Name) }
