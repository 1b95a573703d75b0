package kinds

import (
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
)

// Virtual declares a kind that stores nothing, and shows objects of other kinds in a form of its own. It gets
// get, list, watch, create, replace, patch and delete like any other. It has no managedFields of its own.
type Virtual struct {
	// Sources are the stored resources that Get and Keys read. The first is the one whose objects it shows.
	Sources []string
	// Get returns an object, or nil if there is none or the reader is not to know of it.
	Get func(reader Reader, key events.Key) *Record
	// Target, if set, takes the place of Get for a write, which may be to an object that is not yet fit to be shown.
	Target func(reader Reader, key events.Key) *Record
	// Missing, if set, returns the error for a key that Get has nothing for. Nil stands for NotFound.
	Missing func(reader Reader, key events.Key) error
	// Hides, if set, reports whether a reader of the present is to be kept from an object that it could once see.
	Hides func(reader Reader, earlier *Record) bool
	// Keys yields, in order, every key of a namespace (or of all) for which Get may return an object.
	Keys func(reader Reader, namespace string) iter.Seq[events.Key]
	// Touched returns the key that a change to a source's object may affect. One without a name stands for all
	// of its namespace, or of every namespace.
	Touched func(changed events.Key) events.Key
	// Write makes the stored objects such that Get gives object. It is nil on a delete, and old is on a create.
	Write func(tx Transaction, object, old *Object) error
}

// Mirror returns a virtual kind that has an object for each of a source's, under the same name. show may return
// nil to leave one out.
func Mirror(source string, show func(Reader, *Record) *Record, write func(Transaction, *Object, *Object) error) *Virtual {
	return &Virtual{
		Sources: []string{source},
		Get: func(reader Reader, key events.Key) *Record {
			if record := reader.Get(events.Key{Resource: source, Namespace: key.Namespace, Name: key.Name}); record != nil {
				return show(reader, record)
			}

			return nil
		},
		Keys: func(reader Reader, namespace string) iter.Seq[events.Key] {
			return KeysOf(reader.Scan(Query{Scope: events.Scope{Resource: source, Namespace: namespace}}))
		},
		Touched: func(changed events.Key) events.Key { return changed },
		Write:   write,
	}
}

// KeysOf yields the keys of records.
func KeysOf(records iter.Seq[*Record]) iter.Seq[events.Key] {
	return func(yield func(events.Key) bool) {
		for record := range records {
			if !yield(record.Key) {
				return
			}
		}
	}
}

// View returns a view in which the kind's objects can be found, as a reader sees them. Only the namespace and
// name of a virtual kind's keys count, so its functions may leave the resource as they find it.
func (k *Kind) View(reader Reader) View {
	switch {
	case k.Virtual != nil:
		return virtualView{k, reader}
	case k.definedAt != 0:
		return definedView{k, reader}
	default:
		return reader
	}
}

type virtualView struct {
	kind   *Kind
	reader Reader
}

func (v virtualView) Get(key events.Key) *Record {
	key = v.kind.Key(key.Namespace, key.Name)

	record := v.kind.Virtual.Get(v.reader, key)
	if record == nil {
		return nil
	}

	return &Record{Key: key, Position: record.Position, JSON: record.JSON, UID: record.UID, Terms: record.Terms}
}

// Scan ignores the query's term, which callers check again.
func (v virtualView) Scan(query Query) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		after := query.After

		for key := range v.kind.Virtual.Keys(v.reader, query.Namespace) {
			if key.Namespace < after.Namespace || key.Namespace == after.Namespace && key.Name <= after.Name {
				continue
			}

			if record := v.Get(key); record != nil && !yield(record) {
				return
			}
		}
	}
}

// Sources returns the scopes that the kind's objects in a namespace, or in all, are read from.
func (k *Kind) Sources(namespace string) []events.Scope {
	if k.Virtual == nil {
		return []events.Scope{{Resource: k.Resource(), Namespace: namespace}}
	}

	scopes := make([]events.Scope, len(k.Virtual.Sources))
	for i, resource := range k.Virtual.Sources {
		scopes[i].Resource = resource
	}

	return scopes
}

// Missing returns the error for a get of an object that the kind's view lacks.
func (k *Kind) Missing(reader Reader, key events.Key) error {
	if k.Virtual != nil && k.Virtual.Missing != nil {
		if err := k.Virtual.Missing(reader, key); err != nil {
			return err
		}
	}

	return apierrors.NewNotFound(k.GroupResource(), key.Name)
}

// Hides reports whether a reader who may list the kind is to be kept from an object of the past.
func (k *Kind) Hides(reader Reader, earlier *Record) bool {
	return k.Virtual != nil && k.Virtual.Hides != nil && k.Virtual.Hides(reader, earlier)
}
