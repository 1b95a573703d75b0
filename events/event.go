// Package events holds the vocabulary that every service shares: a [Command] asks for a change, an [Event]
// records one, and an [Outcome] tells the asker what happened.
package events

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/decklog/decklog/events/delta"
)

// Position is an event's place in the log, and the resourceVersion of the object it wrote. Positions only
// grow, in commit order, but may jump: never assume that the next one is this one plus one.
type Position int64

// String gives the position as clients see it.
func (p Position) String() string { return strconv.FormatInt(int64(p), 10) }

// Key names an object. A name can be reused after a delete; the uid tells the two objects apart.
type Key struct {
	// Resource is the plural with its group: "configmaps", "applications.argoproj.io".
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// IsText reports whether the log can hold a string as text: Postgres takes neither NUL nor broken UTF-8.
func IsText(value string) bool { return utf8.ValidString(value) && !strings.ContainsRune(value, 0) }

// Clip returns at most so many bytes from the start of a text, less any that are not UTF-8, such as half a character.
func Clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

// CompareKeys orders keys by resource, then namespace, then name.
func CompareKeys(a, b *Key) int {
	if a.Resource != b.Resource {
		return strings.Compare(a.Resource, b.Resource)
	}

	if a.Namespace != b.Namespace {
		return strings.Compare(a.Namespace, b.Namespace)
	}

	return strings.Compare(a.Name, b.Name)
}

// Scope is a set of keys. An empty field matches everything.
type Scope struct {
	Resource  string
	Namespace string
}

// Contains reports whether key is in the scope.
func (s Scope) Contains(key Key) bool {
	return (s.Resource == "" || s.Resource == key.Resource) && (s.Namespace == "" || s.Namespace == key.Namespace)
}

// Actor is an authenticated identity.
type Actor struct {
	Name string `json:"name"`
	// Impersonator is who really held the credential, if they were acting as Name.
	Impersonator string `json:"impersonator,omitempty"`
}

// Type names the intent behind an event. Only [Deleted] has a meaning for readers of the log, so a kind may
// add types of its own.
type Type string

// The types that every kind shares.
const (
	Created  Type = "Created"
	Replaced Type = "Replaced"
	Patched  Type = "Patched"
	Applied  Type = "Applied"
	Scaled   Type = "Scaled"
	// Observed is a controller bringing a status up to date, with nothing to tell beyond that.
	Observed Type = "Observed"
	// Restored puts back an earlier state. With no previous event it creates the object, under a new uid.
	Restored Type = "Restored"
	// DeletionRequested marks an object that finalizers or contents still hold.
	DeletionRequested Type = "DeletionRequested"
	// Released is the garbage collector dropping an owner reference or a finalizer of its own.
	Released Type = "Released"
	// Deleted removes the object. Its body is the object's last state.
	Deleted Type = "Deleted"
)

// MaxReasonBytes bounds the Reason of an event.
const MaxReasonBytes = 1024

// Event is one change to one object. It carries the result, so replaying it runs no rule.
type Event struct {
	Position Position `json:"position"`
	// Previous is the position of the event before this one for the same object, or zero on creation.
	Previous Position `json:"previous,omitzero"`
	// Time is read from Postgres's clock, and never decreases along the log.
	Time time.Time `json:"time"`
	Type Type      `json:"type"`
	Key
	UID     string    `json:"uid"`
	Actor   Actor     `json:"actor"`
	Reason  string    `json:"reason,omitempty"`
	Command uuid.UUID `json:"command"`
	// Last marks the final event of its command. Readers expose no state between two such marks.
	Last bool `json:"last"`
	// Cause is the event that led a controller to send the command, or zero.
	Cause Position `json:"cause,omitzero"`
	// Sealed bodies are encrypted in Postgres. In an Event, Body is always plaintext.
	Sealed bool `json:"sealed,omitzero"`
	// ErasedBy is the event that had this one's body destroyed, or zero.
	ErasedBy Position `json:"erasedBy,omitzero"`
	// Expired says that it was destroyed for its age, and by no erasure. ErasedBy is then the event that outdated it.
	Expired bool `json:"expired,omitzero"`
	// Body is the object as it then stood, as JSON, less its resourceVersion. An erased event has none.
	Body []byte `json:"-"`
	// Remnant is what an erased event has instead: the digest that stands for its body in the ledger.
	Remnant []byte `json:"-"`
	// Chain is how the log stores Body, unless it does so whole. Others only hand it back to the log.
	Chain *delta.Chain `json:"-"`
}
