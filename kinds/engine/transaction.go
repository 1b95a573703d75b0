package engine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

const (
	// A command may not write more than this.
	maxEvents     = 1000
	maxEventBytes = 32 << 20
	// A job of any size, such as emptying a namespace, ends its step here and leaves the rest to the next.
	stepEvents = 200
	stepBytes  = 4 << 20

	maxWarnings = 100
)

// transaction is one command being decided. It implements [kinds.Transaction].
type transaction struct {
	recorder

	registry *kinds.Registry
	command  *events.Command
	subject  *kinds.Subject
	random   *rand.Rand
	// sealed means that the payload may hold secrets.
	sealed bool
	// explanation and cause are what a rule has said of its writes.
	explanation string
	cause       events.Position
	// due is when a step has asked to be taken again.
	due time.Time
	// propagation is the policy of a delete through a view, which holds for the objects behind it.
	propagation *metav1.DeletionPropagation

	written      []events.Event
	writtenBytes int
	outcome      events.Outcome
}

func (t *transaction) Command() *events.Command  { return t.command }
func (t *transaction) Registry() *kinds.Registry { return t.registry }
func (t *transaction) Now() time.Time            { return t.command.Time.UTC().Truncate(time.Second) }

func (t *transaction) Random() *rand.Rand {
	if t.random == nil {
		t.random = rand.New(rand.NewChaCha8(t.command.Seed)) //nolint:gosec // ChaCha8 under a secret seed is unpredictable
	}

	return t.random
}

func (t *transaction) WakeAt(due time.Time) {
	if t.due.IsZero() || due.Before(t.due) {
		t.due = due
	}
}

func (t *transaction) Warn(message string) {
	if len(t.outcome.Warnings) < maxWarnings {
		t.outcome.Warnings = append(t.outcome.Warnings, shorten(message))
	}
}

// Get sees the transaction's own writes. Scan does not.
func (t *transaction) Get(key events.Key) *kinds.Record {
	for i := range slices.Backward(t.written) {
		event := &t.written[i]
		if event.Key != key {
			continue
		}

		if event.Type == events.Deleted {
			return nil
		}

		record, err := t.registry.Record(event)
		if err != nil {
			panic(err) // emit encoded this body
		}

		return record
	}

	return t.recorder.Get(key)
}

// emit adds the event that leaves an object as given, and has the reply show it.
func (t *transaction) emit(kind *kinds.Kind, object *kinds.Object, intent events.Type) error {
	body, err := object.Body()
	if err != nil {
		return err
	}

	if t.writtenBytes += len(body); len(t.written) == maxEvents || t.writtenBytes > maxEventBytes {
		return apierrors.NewRequestEntityTooLargeError(
			fmt.Sprintf("one command may write %d objects and %d bytes", maxEvents, maxEventBytes))
	}

	key, sealed := kind.Key(object.Namespace, object.Name), kind.Secrecy().In(body) != nil

	t.written = append(t.written, events.Event{
		Type: intent, Key: key, UID: string(object.UID), Sealed: sealed, Body: body,
		Command: t.command.ID, Actor: t.subject.Actor, Reason: t.reasonFor(key, object, sealed),
		Cause: cmp.Or(t.cause, t.command.Cause),
	})
	t.outcome.Objects, t.outcome.Preview = []events.Version{{Key: key}}, nil
	t.outcome.Created, t.outcome.Removed = intent == events.Created, intent == events.Deleted

	return nil
}

// show has the reply show an object that the command leaves alone.
func (t *transaction) show(record *kinds.Record) {
	t.outcome.Objects = []events.Version{{Key: record.Key, Position: record.Position}}
}

// stepIsFull reports whether a job should stop here, and notes that it has more to do.
func (t *transaction) stepIsFull() bool {
	t.outcome.More = t.outcome.More || len(t.written) >= stepEvents || t.writtenBytes >= stepBytes

	return t.outcome.More
}

func (t *transaction) conclude(err error) *Decision {
	if err == nil && t.command.Options.DryRun {
		err = t.preview()
	}

	decision := &Decision{Events: t.written, Outcome: t.outcome, Due: t.due, reads: &t.recorder}

	if err != nil {
		decision.Events = nil
		decision.Outcome = events.Outcome{Warnings: t.outcome.Warnings}
		decision.Outcome.Refusal, decision.Fault = refusal(err, t.sealed)
	}

	decision.Outcome.Command = t.command.ID

	if count := len(decision.Events); count > 0 {
		decision.Events[count-1].Last = true
	}

	return decision
}

// preview turns the writes of a dry run into a reply. The object keeps the version that it has now, if any.
func (t *transaction) preview() error {
	written := t.written
	t.written = nil

	if len(written) == 0 || t.outcome.Preview != nil || t.command.Action == events.DeleteCollection {
		return nil
	}

	event := written[len(written)-1]
	if current := t.Get(event.Key); current != nil {
		event.Position = current.Position
	}

	record, err := t.registry.Record(&event)
	if err != nil {
		return err
	}

	t.outcome.Preview = record.JSON

	return nil
}
