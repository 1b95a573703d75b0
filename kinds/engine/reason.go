package engine

import (
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

const (
	changeCause     = "kubernetes.io/change-cause"
	changeCausePath = `metadata.annotations.kubernetes\.io/change-cause`
)

// reasonFor returns why an object is being written: the command's reason, or else a change-cause that this write
// sets. A reason is stored in the clear, and kubectl's --record puts whole command lines in that annotation, so a
// sealed kind's is never taken.
func (t *transaction) reasonFor(kind *kinds.Kind, object *kinds.Object) string {
	cause := object.Annotations[changeCause]
	if t.command.Reason != "" || cause == "" || kind.Sealed {
		return t.command.Reason
	}

	if old := t.Get(kind.Key(object.Namespace, object.Name)); old != nil && old.Get(changeCausePath).Str == cause {
		return ""
	}

	// Postgres takes neither NUL nor half a character as text.
	return strings.ToValidUTF8(strings.ReplaceAll(cause[:min(len(cause), events.MaxReasonBytes)], "\x00", ""), "")
}
