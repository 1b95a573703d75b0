package engine

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

var verbs = map[events.Action]string{
	events.Create: "create", events.Replace: "update", events.Patch: "patch",
	events.Delete: "delete", events.DeleteCollection: "deletecollection",
}

// identify works out again who sent the command, against the state that it is being decided in.
func (t *transaction) identify() (err error) {
	if t.command.Credential == nil {
		t.subject = &kinds.Subject{Actor: t.command.Actor, System: true}

		return nil
	}

	t.subject, err = rbac.Identify(t, t.command.Credential, t.command.Time)

	return err
}

// Authorize returns nil if the reader may send a command to a kind. A gateway asks, to refuse early, and every
// decision asks again.
func Authorize(reader kinds.Reader, kind *kinds.Kind, command *events.Command) error {
	verb, target := verbs[command.Action], command.Target

	if action := kind.Action(command.Action, command.Subresource); action != nil {
		if action.Open || reader.Subject().System {
			return nil
		}

		verb = action.Verb
	} else if !kind.Offers(verb, command.Subresource) {
		verb = ""
	}

	if verb == "" {
		return apierrors.NewMethodNotSupported(kind.GroupResource(), string(command.Action))
	}

	if command.Action == events.DeleteCollection {
		target.Name = "" // it is only where the step begins
	}

	return rbac.Authorize(reader, kind.Access(verb, target, command.Subresource))
}

func (t *transaction) Subject() *kinds.Subject { return t.subject }

func (t *transaction) AsSystem(write func() error) error {
	subject := t.subject
	defer func() { t.subject = subject }()

	t.subject = &kinds.Subject{Actor: subject.Actor, System: true}

	return write()
}

func (t *transaction) guard(kind *kinds.Kind, object, old *kinds.Object) error {
	if kind.Guard == nil || t.subject.System {
		return nil
	}

	return kind.Guard(t, kind, object, old)
}
