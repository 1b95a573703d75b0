// Package kinds says what a kind of object is. A [Kind] is a declaration; the engine and the dialects derive
// all behaviour from it. This package and those below it are pure: no I/O, no clock, no randomness of their own.
package kinds

import (
	"reflect"
	"strings"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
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
	// Guard may refuse a valid write for what it would let someone do. decklog's own writes pass it by.
	Guard func(ctx Context, kind *Kind, object, old *Object) error
	// Accompany makes the further writes that an accepted change calls for, in the same command.
	Accompany func(tx Transaction, object, old *Object) error
	// Moot reports whether a finalizer has nothing to wait for, and so does not hold an object that is deleted.
	Moot func(object *Object, finalizer string) bool
	// Actions are the kind's own commands. One may take the place of a command that every kind has.
	Actions    map[events.Action]*Action
	Reconciler *Reconciler

	// HasStatus makes status a subresource: it is written there, and only there.
	HasStatus bool
	// StatusMetadata lists the metadata that a write to that subresource sets too.
	StatusMetadata []MetadataField
	// StatusOnEdit, if set, returns the status that a write to the object itself leaves, in place of the stored one.
	StatusOnEdit func(command *events.Command, sent, stored document.Tree) document.Tree
	Scale        *Scale
	// Requests are subresources to which an object of another kind is posted. That kind's create action gets it. If
	// it has a replace action instead, the object is put.
	Requests map[string]*Kind
	// Artifacts are what can be uploaded for an object, by name.
	Artifacts map[string]Artifact
	Log       *Log
	// Endpoints are any further subresources that are not objects.
	Endpoints map[string]*Endpoint

	// Fields maps the field selectors beyond metadata.name and metadata.namespace to paths in gjson's syntax.
	Fields map[string]string
	// Derived holds the field selectors whose value is at no path.
	Derived map[string]func(record *Record) string
	// Indexed lists paths, in gjson's syntax, whose values can be looked up with [FieldTerm].
	Indexed []string
	// Index returns any further terms to look an object up by.
	Index func(record *Record) []Term
	// Columns are what `kubectl get` shows. They default to the name and the age.
	Columns []Column

	// Sealed objects are secret as a whole. They are encrypted in the log, and history shows none of their values.
	Sealed bool
	// Secrets lists the fields that are secret, of a kind that is otherwise not: "spec.tls.key", or with [AnyItem],
	// "spec.triggers.#.github.secret". An object that has one is encrypted too, and history hides those values alone.
	Secrets []string

	// Orders are top-level fields that ask for work to be done once. A restore does not ask again.
	Orders []string
	// Credential objects let their holder in, so putting one back could undo a revocation.
	Credential bool
	// Incidental objects are written along with others, and stay when that write is reverted.
	Incidental bool
	// RestoredStatus says what a deleted object's status subresource comes back with.
	RestoredStatus RestoredStatus

	// AlwaysEmpty kinds can be read and not written: decklog runs no workloads, but clients ask for them.
	AlwaysEmpty bool
	// RequiresVersion refuses a replace that names no resourceVersion.
	RequiresVersion bool
	// CreatesOnReplace lets a replace create a missing object.
	CreatesOnReplace bool
	// OrphansByDefault keeps an object's dependents when a delete names no propagation policy.
	OrphansByDefault bool
	// OnlyVerbs, if set, is all that clients may do.
	OnlyVerbs []string
	// RestoreVerbs are what a restore may do beyond those, since it brings back only what was once accepted.
	RestoreVerbs []string
	// Hidden kinds are decklog's own records. No API serves or lists them.
	Hidden bool
	// LegacyOnly kinds are served under /oapi/v1 alone, and their group does not list them.
	LegacyOnly bool
	// Unstored kinds are questions and requests: creating one runs an action, and no object results. A list, if
	// they have one, only says whether a create would be allowed.
	Unstored bool
	// Reply is the Go type that answers a create, if that is not the kind itself. Its kind is named after it.
	Reply   runtime.Object
	Virtual *Virtual
	// IsNamespace kinds are authorized inside the namespace that each object stands for.
	IsNamespace bool
	// Self returns the object that the name "~" stands for.
	Self func(reader Reader, kind *Kind) *Record
	// Expires returns when the garbage collector is to delete an object.
	Expires func(record *Record) time.Time
	// DeleteReturnsObject answers a completed delete with the object rather than a Status.
	DeleteReturnsObject bool

	// Initial returns the objects that exist from the start. An upgrade brings what is new among them: see package initial.
	Initial func() []*Object
	// Container is set for a kind whose objects hold others.
	Container *Container
	// Defines is set for the kind whose objects declare more kinds, and returns the versions that one serves.
	// Such an object is named after the resource that it declares.
	Defines func(definition *Record) ([]*Kind, error)

	// definedAt is the position of the definition that declares the kind, or zero if it is built in.
	definedAt events.Position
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

// RestoredStatus is a choice for [Kind.RestoredStatus].
type RestoredStatus int

const (
	// NoStatus suits a status that whoever reported it will report again.
	NoStatus RestoredStatus = iota
	// StatusThen suits a record that nothing could report again, such as an image stream's tags.
	StatusThen
	// LastStatus is the one that the object was deleted with. It suits a count that must not go back.
	LastStatus
)

// Container describes objects that hold others. A deleted container lingers, refusing new contents, until
// what it holds is gone.
type Container struct {
	// Contents returns the scope of what the named container holds.
	Contents func(name string) events.Scope
	// Furnish, if set, gives a new container its first contents, in the same command.
	Furnish func(tx Transaction, object *Object) error
	// Terminate records in the object's status that it is being deleted, or refuses the delete.
	Terminate func(ctx Context, object *Object) error
}

// APIVersion is the group and version, as an object states them.
func (k *Kind) APIVersion() string { return k.GroupVersion().String() }

// ReplyKind names what answers a create.
func (k *Kind) ReplyKind() schema.GroupVersionKind {
	if k.Reply == nil {
		return k.GroupVersionKind
	}

	return k.GroupVersion().WithKind(reflect.TypeOf(k.Reply).Elem().Name())
}

// GroupResource names the kind in error messages.
func (k *Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Plural}
}

// OpenShiftSuffix ends the name of each of OpenShift's groups.
const OpenShiftSuffix = ".openshift.io"

// HasLegacyPath reports whether the kind is served under /oapi/v1, as OpenShift's own were before they had groups.
// Its settings came later.
func (k *Kind) HasLegacyPath() bool {
	return strings.HasSuffix(k.Group, OpenShiftSuffix) && k.Group != "config"+OpenShiftSuffix && k.definedAt == 0 && !k.Hidden
}

// Resource names the kind in keys. All its versions share it.
func (k *Kind) Resource() string { return k.GroupResource().String() }

// Key returns the key of an object of this kind.
func (k *Kind) Key(namespace, name string) events.Key {
	return events.Key{Resource: k.Resource(), Namespace: namespace, Name: name}
}
