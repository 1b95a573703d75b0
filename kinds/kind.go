// Package kinds says what a kind of object is. A [Kind] is a declaration; the engine and the dialects derive
// all behaviour from it. This package and those below it are pure: no I/O, no clock, no randomness of their own.
package kinds

import (
	"math/rand/v2"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/events"
)

// Kind declares one version of one kind of object. It does not change once it is in a [Registry].
type Kind struct {
	schema.GroupVersionKind

	Plural string
	// Singular and ListKind default to what the kind's name suggests.
	Singular, ListKind     string
	ShortNames, Categories []string
	Namespaced             bool
	// Deprecation, if set, is sent as a warning with every reply.
	Deprecation string

	Schema Schema
	// ValidateName defaults to the rules for a DNS subdomain.
	ValidateName apivalidation.ValidateNameFunc
	// Generational reports whether a change raises metadata.generation. If nil, objects have no generation.
	Generational func(object, old *Object) bool

	// HasStatus makes status a subresource: it is written there, and only there.
	HasStatus bool
	// StatusMetadata lists the metadata that a write to that subresource sets too.
	StatusMetadata []MetadataField
	Scale          *Scale
	// Actions are the kind's own commands.
	Actions map[events.Action]Action

	// Fields maps the field selectors beyond metadata.name and metadata.namespace to paths in gjson's syntax.
	Fields map[string]string
	// Indexed lists paths, in gjson's syntax, whose values can be looked up with [FieldTerm].
	Indexed []string
	// Columns are what `kubectl get` shows. They default to the name and the age.
	Columns []Column

	// Sealed bodies are encrypted in the log.
	Sealed bool
	// AlwaysEmpty kinds can be read and not written: decklog runs no workloads, but clients ask for them.
	AlwaysEmpty bool
	// RequiresVersion refuses a replace that names no resourceVersion.
	RequiresVersion bool
	// CreatesOnReplace lets a replace create a missing object.
	CreatesOnReplace bool
	// OrphansByDefault keeps an object's dependents when a delete names no propagation policy.
	OrphansByDefault bool
	// DeletedSingly kinds have no deletecollection.
	DeletedSingly bool
	// DeleteReturnsObject answers a completed delete with the object rather than a Status.
	DeleteReturnsObject bool

	// Initial returns the objects that exist from the start.
	Initial func() []*Object
	// Container is set for a kind whose objects hold others.
	Container *Container
	// Defines is set for the kind whose objects declare more kinds, and returns the versions that one serves.
	// Such an object is named after the resource that it declares.
	Defines func(definition *Record) ([]*Kind, error)
}

// Schema knows the shape and the rules of everything in an object but its metadata.
type Schema interface {
	// Empty returns the content of an object in which nothing has been set.
	Empty() Content
	// Conform drops the fields that the kind does not have, returning their paths, and fills in defaults. An
	// error means that the object cannot be read as this kind at all.
	Conform(object *Object) (unknown []string, err error)
	// Admit completes a conformed object with whatever the server sets, and validates it. On a create, old is nil.
	Admit(ctx Context, object, old *Object) field.ErrorList
	// MergeType says how server-side apply merges each list and map.
	MergeType() (typed.ParseableType, error)
	// New returns the kind's Go type, empty, or nil if it has none. Protobuf and strategic merge need one.
	New() runtime.Object
}

// Context is all that a rule may know beyond the object itself.
type Context interface {
	View
	Command() *events.Command
	Registry() *Registry
	// Now is when the command was issued, in whole seconds.
	Now() time.Time
	// Random is seeded by the command.
	Random() *rand.Rand
	// Warn adds a warning to the reply.
	Warn(message string)
}

// Action decides a command that is particular to a kind. An error refuses the command and undoes its writes.
type Action func(tx Transaction, kind *Kind) error

// Transaction lets an [Action] write under the same rules as a client. The reply shows the object last given
// to Create or Update.
type Transaction interface {
	Context
	// Input decodes the command's payload, conformed, in the target's namespace.
	Input(kind *Kind) (*Object, error)
	Create(kind *Kind, object *Object) error
	// Update replaces old, which must have been decoded from this transaction's view. Changing nothing writes
	// nothing.
	Update(kind *Kind, object, old *Object, intent events.Type) error
}

// Container describes objects that hold others. A deleted container lingers, refusing new contents, until
// what it holds is gone.
type Container struct {
	// Contents returns the scope of what the named container holds.
	Contents func(name string) events.Scope
	// Terminate records in the object's status that it is being deleted, or refuses the delete.
	Terminate func(ctx Context, object *Object) error
}

// APIVersion is the group and version, as an object states them.
func (k *Kind) APIVersion() string { return k.GroupVersion().String() }

// GroupResource names the kind in error messages.
func (k *Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Plural}
}

// Resource names the kind in keys. All its versions share it.
func (k *Kind) Resource() string { return k.GroupResource().String() }

// Key returns the key of an object of this kind.
func (k *Kind) Key(namespace, name string) events.Key {
	return events.Key{Resource: k.Resource(), Namespace: namespace, Name: name}
}

// Verbs lists what clients may do with the kind's objects.
func (k *Kind) Verbs() []string {
	if k.AlwaysEmpty {
		return []string{"get", "list", "watch"}
	}

	if k.DeletedSingly {
		return []string{"create", "delete", "get", "list", "patch", "update", "watch"}
	}

	return []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
}

// The subresources that a kind can declare.
const (
	StatusSubresource = "status"
	ScaleSubresource  = "scale"
)

// Serves reports whether the kind has a subresource. The empty name stands for the object itself.
func (k *Kind) Serves(subresource string) bool {
	return subresource == "" || subresource == StatusSubresource && k.HasStatus ||
		subresource == ScaleSubresource && k.Scale != nil
}
