package kinds

import (
	"math/rand/v2"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
)

// Context is all that a rule may know beyond the object itself.
type Context interface {
	Reader
	Command() *events.Command
	Registry() *Registry
	// Now is when the command was issued, in whole seconds.
	Now() time.Time
	// Random is seeded by the command, unpredictably.
	Random() *rand.Rand
	// Warn adds a warning to the reply.
	Warn(message string)
}

// Action is a command that is particular to a kind.
type Action struct {
	// Verb is what the subject must be allowed to do to the target. Without one, only decklog itself may send
	// the command, unless the action is Open.
	Verb string
	// Open actions take any authenticated subject, because who may send them depends on the payload. Decide
	// must authorize.
	Open bool
	// ReadOnly actions write nothing, so a gateway decides them by itself.
	ReadOnly bool
	// Decide writes through tx. An error refuses the command and undoes its writes.
	Decide func(tx Transaction, kind *Kind) error
}

// Transaction lets an [Action] write under the same rules as a client, except that it is not authorized again, and
// may set an object's status along with the rest. The reply shows the object last written, unless the action then
// says otherwise.
type Transaction interface {
	Context
	Narrator
	// Input decodes the command's payload, conformed, in the target's namespace.
	Input(kind *Kind) (*Object, error)
	// Patched returns what the command's payload, a patch of the command's media type, would make of an object.
	Patched(kind *Kind, old *Object) (*Object, error)
	// Create conforms and stores a new object.
	Create(kind *Kind, object *Object) error
	// Update conforms an object and replaces old, which must have been decoded from this transaction's view.
	// Changing nothing writes nothing. A command cannot update what it has itself written, which has no version yet.
	Update(kind *Kind, object, old *Object, intent events.Type) error
	// Amend is Update for a change that nobody comes to own, so that a later apply is in no conflict with it.
	Amend(kind *Kind, object, old *Object, intent events.Type) error
	// Delete deletes an object, if it exists.
	Delete(key events.Key) error
	// AsSystem runs write with decklog's own rights. The events still name the subject.
	AsSystem(write func() error) error
	// WakeAt has a [Reconciler]'s step taken again at a time, though nothing changes. The earliest of several counts.
	// It is stored nowhere, so each step that finds the time still to come says so again.
	WakeAt(due time.Time)
}

// Narrator says what the log and the reply tell of a command's writes.
type Narrator interface {
	// Explain gives the writes that follow a reason in the log, unless the command brought one. It is not sealed.
	Explain(reason string)
	// Continue has the writes that follow name, as their cause, the event that left an object as it is.
	Continue(from *Record)
	// Show has the reply show an object of a virtual kind as the command leaves it, or else as it is given.
	Show(kind *Kind, object *Object) error
	// Answer has the reply be JSON that is stored nowhere.
	Answer(reply []byte)
}

// AnswerWith has the reply be a value as JSON.
func AnswerWith[Reply any](tx Transaction, reply Reply) error {
	encoded, err := document.Encode(reply)
	tx.Answer(encoded)

	return err
}
