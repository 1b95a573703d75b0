package engine

import (
	"cmp"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

const changeCausePath = `metadata.annotations.kubernetes\.io/change-cause`

func (t *transaction) Explain(reason string)       { t.explanation = reason }
func (t *transaction) Continue(from *kinds.Record) { t.cause = from.Position }

// reasonFor returns why an object is being written: the command's reason, a rule's, or else a change-cause that this
// write sets. A reason is stored in the clear, and kubectl's --record puts whole command lines in that annotation, so
// a sealed object's is never taken.
func (t *transaction) reasonFor(key events.Key, object *kinds.Object, sealed bool) string {
	cause := object.Annotations[kinds.ChangeCause]
	if given := cmp.Or(t.command.Reason, t.explanation); given != "" || cause == "" || sealed {
		return given
	}

	if old := t.Get(key); old != nil && old.Get(changeCausePath).Str == cause {
		return ""
	}

	// Postgres takes neither NUL nor half a character as text.
	return strings.ToValidUTF8(strings.ReplaceAll(cause[:min(len(cause), events.MaxReasonBytes)], "\x00", ""), "")
}
