// Package engine decides commands. It holds the one implementation of create, replace, patch, apply, delete
// and garbage collection, which every kind gets by being declared.
//
// A write reads top to bottom as: decode (input.go) or patch (patch.go); record who owns each field
// (ownership.go); complete and validate (create.go, update.go); emit an event (transaction.go).
package engine

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/failpoint"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/initial"
)

// Decision is what a command comes to in one view. It stands in any other view for which it [Decision.Holds].
type Decision struct {
	// Events lack what only the log can give them: Position, Previous and Time.
	Events []events.Event
	// Outcome refers to objects that Events write by a zero position.
	Outcome events.Outcome
	// Fault is set when the refusal is decklog's fault rather than the command's, for the operator's log.
	Fault error
	// Due is when a step of reconciling is to be taken again, or zero if only a change calls for one.
	Due time.Time

	reads *recorder
}

// Decide works out the events of a command, or its refusal. It is pure: the same command and view give the
// same decision. A panic becomes a refusal.
func Decide(registry *kinds.Registry, command *events.Command, view kinds.View) (decision *Decision) {
	tx := &transaction{recorder: recorder{view: view}, registry: registry, command: command}

	defer func() {
		if cause := recover(); cause != nil {
			decision = tx.conclude(fmt.Errorf("the command caused a panic: %v", cause))
			decision.Fault = fmt.Errorf("%w\n%s", decision.Fault, debug.Stack())
		}
	}()

	err := tx.run()

	failpoint.Reach(failpoint.Decided)

	return tx.conclude(err)
}

// Holds reports whether everything that was read to reach the decision is the same in view.
func (d *Decision) Holds(view kinds.View) bool { return d.reads.holdIn(view) }

// Touched returns the keys of the objects that were read or written to reach the decision, some more than once.
func (d *Decision) Touched() (keys []events.Key) {
	for _, read := range d.reads.gets {
		keys = append(keys, read.key)
	}

	for _, read := range d.reads.scans {
		for _, record := range read.seen {
			keys = append(keys, record.Key)
		}
	}

	for i := range d.Events {
		keys = append(keys, d.Events[i].Key)
	}

	return keys
}

// Refuse returns a decision that refuses the command whatever the state.
func Refuse(command *events.Command, reason error) *Decision {
	return (&transaction{command: command}).conclude(reason)
}

func (t *transaction) run() error {
	if err := t.identify(); err != nil {
		return err
	}

	switch {
	case t.command.Action == events.Bootstrap && t.subject.System:
		return initial.Offer(t)
	case t.command.Action == events.Collect && t.subject.System:
		return t.collect(t.command.Target)
	case t.command.Action == events.Reconcile && t.subject.System:
		return t.reconcile(t.command.Target)
	case t.command.Action == events.Restore:
		return t.restore()
	}

	kind, err := t.registry.Find(t, t.command.Target.Resource, t.command.Version)
	if err != nil {
		return err
	}

	if kind == nil || !kind.Serves(t.command.Subresource) {
		return kinds.ErrNotServed
	}

	if err := Authorize(t, kind, t.command); err != nil {
		return err
	}

	t.sealed = kind.Secrecy() != nil

	if action := kind.Action(t.command.Action, t.command.Subresource); action != nil {
		return action.Decide(t, t.payloadKind(kind))
	}

	switch t.command.Action {
	case events.Create:
		return t.createFromInput(kind)
	case events.Delete:
		return t.deleteOne(kind)
	case events.DeleteCollection:
		return t.deleteSelected(kind)
	default: // Authorize lets no other through
		return t.modify(kind)
	}
}

// reconcile leaves alone an object that is on its way out, as all of a terminating namespace is.
func (t *transaction) reconcile(key events.Key) error {
	record, namespace := t.Get(key), t.Get(events.Key{Resource: namespaces, Name: key.Namespace})
	if record == nil || record.Deleting || namespace != nil && namespace.Deleting {
		return nil
	}

	kind := t.registry.Must(key.Resource)
	t.sealed = kind.Secrecy() != nil

	return kind.Reconciler.Step(t, record)
}
