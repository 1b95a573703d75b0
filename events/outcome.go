package events

import (
	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Outcome is the one answer to a command. It commits with the command's events, so every redelivery gets it.
type Outcome struct {
	Command uuid.UUID
	// Refusal is set when the command did not succeed. Unless it says that the outcome is unknown, nothing
	// was written.
	Refusal *metav1.Status `cbor:",omitempty"`
	// Objects are what the reply shows, by reference: whoever asked reads their bodies from the log.
	Objects []Version `cbor:",omitempty"`
	// Through is where the log ended once the command was in it.
	Through Position
	// Preview stands in for Objects when the reply is in no event: after a dry run, or for a kind that is not stored.
	Preview []byte `cbor:",omitempty"`
	Created bool   `cbor:",omitempty"`
	Removed bool   `cbor:",omitempty"`
	// More says that the job was too large for one command, and has further steps.
	More     bool     `cbor:",omitempty"`
	Warnings []string `cbor:",omitempty"`
	// Repeated says that this is the outcome of an earlier command with the same receipt, and that nothing was done again.
	Repeated bool `cbor:",omitempty"`
	// Receipt is set on the copy that is kept under a receipt's id, which never leaves a handler.
	Receipt *Receipt `cbor:",omitempty"`
}

// Err returns the refusal as an API error, or nil.
func (o *Outcome) Err() error {
	if o.Refusal == nil {
		return nil
	}

	return &apierrors.StatusError{ErrStatus: *o.Refusal}
}

// Version is an object as one event left it.
type Version struct {
	Key      Key
	Position Position
}
