package kinds

import (
	"time"

	"github.com/decklog/decklog/events"
)

// Subject is whoever a request acts as, worked out from its credential and the state.
type Subject struct {
	events.Actor

	UID    string
	Groups []string
	// Token is the stored name of the token that the subject presented. It is empty under impersonation.
	Token string
	// Scopes narrow what the subject may do. None means no narrowing.
	Scopes []string
	// Expires is when the credential does.
	Expires time.Time
	// Since is the latest change to the objects that make the subject who it is: its user and its groups.
	Since events.Position
	// System is decklog itself, which no policy binds.
	System bool
}

// Access is something that a subject may or may not do: a verb on a resource, or on a path that is none.
type Access struct {
	Verb string

	Group, Resource, Subresource string
	Namespace, Name              string

	Path string
}

// HistoryVerb is the right to see more than the last few minutes of the past.
const HistoryVerb = "history"

// Access returns what it takes to apply a verb to an object of the kind, or to its collection.
func (k *Kind) Access(verb string, key events.Key, subresource string) Access {
	access := Access{
		Verb: verb, Group: k.Group, Resource: k.Plural, Subresource: subresource, Namespace: key.Namespace, Name: key.Name,
	}

	if k.IsNamespace {
		access.Namespace = key.Name
	}

	return access
}

// Reader is a subject looking at the state.
type Reader interface {
	View
	Subject() *Subject
}

// ReadAs returns a reader of a view.
func ReadAs(subject *Subject, view View) Reader { return reader{view, subject} }

type reader struct {
	View

	subject *Subject
}

func (r reader) Subject() *Subject { return r.subject }
