package kinds

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
)

// ErrNotServed is the answer to a request for a resource, version or subresource that no kind declares.
var ErrNotServed = &apierrors.StatusError{ErrStatus: metav1.Status{
	Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
	Message: "the server could not find the requested resource", Details: &metav1.StatusDetails{},
}}

// Registry finds kinds: those built in, and those that the definitions in a [View] declare. Because it reads
// definitions through the view, a command that used one is decided again if the definition changes.
type Registry struct {
	builtIn    []*Kind
	byResource map[string][]*Kind
	// definer is the kind with [Kind.Defines], if there is one.
	definer *Kind
	// wakers holds every [Reconciler.Wakes], by the resource that it watches.
	wakers map[string][]func(View, *Record) []events.Key
	legacy LegacyForm

	mutex   sync.Mutex
	defined map[string]definition
	past    *Registry
}

// definition remembers the kinds that one version of a definition declares.
type definition struct {
	record *Record
	kinds  []*Kind
}

// NewRegistry holds the given kinds, in the order in which discovery lists and bootstrap creates them.
func NewRegistry(builtIn ...*Kind) *Registry {
	registry := &Registry{
		builtIn: builtIn, byResource: map[string][]*Kind{}, defined: map[string]definition{},
		wakers: map[string][]func(View, *Record) []events.Key{},
	}

	for _, kind := range builtIn {
		kind.complete()
		registry.byResource[kind.Resource()] = append(registry.byResource[kind.Resource()], kind)

		if kind.Defines != nil {
			registry.definer = kind
		}

		if kind.Reconciler != nil {
			for resource, wakes := range kind.Reconciler.Wakes {
				registry.wakers[resource] = append(registry.wakers[resource], wakes)
			}
		}
	}

	registry.past = &Registry{
		builtIn: builtIn, byResource: registry.byResource, definer: registry.definer, defined: map[string]definition{},
	}

	return registry
}

// ForThePast returns the same registry with a memory of its own, so that old definitions do not push out today's.
func (r *Registry) ForThePast() *Registry { return r.past }

func (k *Kind) complete() {
	k.Singular = cmp.Or(k.Singular, strings.ToLower(k.Kind))
	k.ListKind = cmp.Or(k.ListKind, k.Kind+"List")

	if k.ValidateName == nil {
		k.ValidateName = apivalidation.NameIsDNSSubdomain
	}

	if k.Columns == nil {
		k.Columns = []Column{NameColumn(), AgeColumn()}
	}
}

// BuiltIn returns the kinds that need no definition.
func (r *Registry) BuiltIn() []*Kind { return r.builtIn }

// Must returns a built-in kind.
func (r *Registry) Must(resource string) *Kind { return r.byResource[resource][0] }

// IsIncidental reports whether a resource is that of a built-in kind which is [Kind.Incidental].
func (r *Registry) IsIncidental(resource string) bool {
	return r.byResource[resource] != nil && r.Must(resource).Incidental
}

// Expiry returns when an object is to be collected, and false if it is to stay.
func (r *Registry) Expiry(record *Record) (time.Time, bool) {
	if versions := r.byResource[record.Key.Resource]; versions != nil && versions[0].Expires != nil {
		return versions[0].Expires(record), true
	}

	return time.Time{}, false
}

// DefinitionOf returns the definition that declares a resource, or nil if it is built in or unknown.
func (r *Registry) DefinitionOf(view View, resource string) *Record {
	if r.definer == nil || r.byResource[resource] != nil {
		return nil
	}

	return view.Get(r.definer.Key("", resource))
}

// Versions returns the served versions of a resource, if any.
func (r *Registry) Versions(view View, resource string) ([]*Kind, error) {
	if record := r.DefinitionOf(view, resource); record != nil {
		return r.declaredBy(record)
	}

	return r.byResource[resource], nil
}

// Find returns one served version of a resource, or nil. An empty version stands for any.
func (r *Registry) Find(view View, resource, version string) (*Kind, error) {
	versions, err := r.Versions(view, resource)

	for _, kind := range versions {
		if version == "" || kind.Version == version {
			return kind, nil
		}
	}

	return nil, err
}

// FindKind returns a served version of a kind by the name that its objects state, or nil.
func (r *Registry) FindKind(view View, name schema.GroupKind) (*Kind, error) {
	named := func(kind *Kind) bool { return kind.GroupKind() == name }
	if i := slices.IndexFunc(r.builtIn, named); i >= 0 {
		return r.builtIn[i], nil
	}

	all, err := r.All(view)
	if i := slices.IndexFunc(all, named); i >= 0 {
		return all[i], nil
	}

	return nil, err
}

// All returns every version of every kind that a group serves, the built-in ones first. A kind is the same pointer
// for as long as its definition stays as it is.
func (r *Registry) All(view View) ([]*Kind, error) {
	all := slices.DeleteFunc(slices.Clone(r.builtIn), func(kind *Kind) bool { return kind.Hidden || kind.LegacyOnly })
	if r.definer == nil {
		return all, nil
	}

	for record := range view.Scan(Query{Scope: events.Scope{Resource: r.definer.Resource()}}) {
		declared, err := r.declaredBy(record)
		if err != nil {
			return nil, err
		}

		all = append(all, declared...)
	}

	return all, nil
}

func (r *Registry) declaredBy(record *Record) ([]*Kind, error) {
	r.mutex.Lock()
	known, ok := r.defined[record.Key.Name]
	r.mutex.Unlock()

	// Positions will not do: a batch that failed to commit gives its positions to the next.
	if ok && (known.record == record || bytes.Equal(known.record.JSON, record.JSON)) {
		return known.kinds, nil
	}

	declared, err := r.definer.Defines(record)
	if err != nil {
		return nil, err
	}

	for _, kind := range declared {
		kind.complete()
		kind.definedAt = record.Position
	}

	r.mutex.Lock()
	r.defined[record.Key.Name] = definition{record, declared}
	r.mutex.Unlock()

	return declared, nil
}

// Forget frees what is remembered about an object, if it was a definition. Call it when one is removed.
func (r *Registry) Forget(key events.Key) {
	if r.definer != nil && key.Namespace == "" && key.Resource == r.definer.Resource() {
		r.mutex.Lock()
		delete(r.defined, key.Name)
		r.mutex.Unlock()
	}
}

// Record makes the record of an event's result, indexed as its kind asks.
func (r *Registry) Record(event *events.Event) (*Record, error) {
	if versions := r.byResource[event.Resource]; versions != nil {
		return NewRecord(event, versions[0])
	}

	return NewRecord(event, nil)
}
