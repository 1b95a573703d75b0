package events

import (
	"crypto/rand"
	"time"

	"github.com/google/uuid"
)

// Lifetime is how long after it was issued a command may still be admitted.
const Lifetime = 15 * time.Second

// Action names what a command asks for: one of the actions below, or one that the target's kind declares.
type Action string

// The actions that every kind shares.
const (
	Create           Action = "create"
	Replace          Action = "replace"
	Patch            Action = "patch"
	Delete           Action = "delete"
	DeleteCollection Action = "deletecollection"
	// Get is for a kind that works out its answer to a read. It never reaches the bus.
	Get Action = "get"
	// Collect takes the next step of garbage collection or teardown that the target calls for, if any.
	Collect Action = "collect"
	// Reconcile takes the next step that the target's kind has for it, if any.
	Reconcile Action = "reconcile"
	// Bootstrap creates the objects that exist from the start, or brings them up to date. It has no target.
	Bootstrap Action = "bootstrap"
	// Restore puts objects back as they once stood. It has no target: its payload names them.
	Restore Action = "restore"
)

// Command is a request for change. It brings its own time and randomness, so that deciding it twice against
// the same state gives the same events.
type Command struct {
	ID       uuid.UUID
	Time     time.Time
	Deadline time.Time
	Seed     [32]byte

	// Credential says who is asking. The handler works the actor out from it again, and authorizes again.
	// Commands that decklog sends by itself have none, and name their Actor instead.
	Credential *Credential `cbor:",omitempty"`
	Actor      Actor
	// Share names whose turn the command takes at a handler. Those that decklog sends by itself have the empty one.
	Share string `cbor:",omitempty"`
	// Receipt is set if the request had an idempotency key.
	Receipt *Receipt `cbor:",omitempty"`

	Reason string
	Cause  Position

	Action Action
	// Target has no name on a create. On a deletecollection, its name is where the previous step stopped.
	Target      Key
	Version     string
	Subresource string
	Options     Options
	// Legacy means that the request came by /oapi/v1, where a few defaults differ and a delete orphans by default.
	Legacy bool `cbor:",omitempty"`

	// MediaType is the payload's Content-Type, without parameters.
	MediaType string
	Payload   []byte
}

// Credential is what a request presented, in a form that is of no use to anyone who reads it.
type Credential struct {
	// Token is the name of the token's object, which is a hash.
	Token string
	// The rest asks to act as someone else.
	As       string   `cbor:",omitempty"`
	AsUID    string   `cbor:",omitempty"`
	AsGroups []string `cbor:",omitempty"`
}

// Options are the query parameters of a write.
type Options struct {
	DryRun          bool   `cbor:",omitempty"`
	FieldManager    string `cbor:",omitempty"`
	FieldValidation string `cbor:",omitempty"`
	// Force takes fields from other managers on an apply, and overwrites a different object on an upsert.
	Force         bool   `cbor:",omitempty"`
	LabelSelector string `cbor:",omitempty"`
	FieldSelector string `cbor:",omitempty"`
	// Particular is JSON that only the kind's own action reads.
	Particular string `cbor:",omitempty"`
}

// Issued returns the command with a new id and seed, and a deadline one [Lifetime] from now.
func (c Command) Issued(now time.Time) *Command {
	// Time-ordered ids keep the index of outcomes growing at one end.
	c.ID = uuid.Must(uuid.NewV7())
	c.Time = now
	c.Deadline = now.Add(Lifetime)
	_, _ = rand.Read(c.Seed[:]) // documented never to fail

	return &c
}
