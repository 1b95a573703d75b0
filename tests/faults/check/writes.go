package check

import (
	"time"

	"github.com/google/uuid"

	"github.com/decklog/decklog/tests/faults/traffic"
)

// lifetime is how long after it was issued a command may be admitted.
const lifetime = 15 * time.Second

// mustLeaveEvent reports whether a call was acknowledged, and cannot have found nothing to change.
func mustLeaveEvent(call *traffic.Call) bool {
	return call.Outcome == traffic.Acknowledged && call.Verb.Writes() &&
		call.Verb != traffic.Clear && (call.Verb != traffic.Restore || call.Version != 0)
}

func (e *Evidence) countWrites() (lost, landed int) {
	for _, call := range e.history.Calls {
		if written := len(e.log.byCall[call]) > 0; !written && mustLeaveEvent(call) {
			lost++
		} else if written && call.Outcome == traffic.Unknown {
			landed++
		}
	}
	return lost, landed
}

func durable(e *Evidence, r *Result) {
	for _, call := range e.history.Calls {
		if !mustLeaveEvent(call) {
			continue
		}
		written := e.log.byCall[call]
		if len(written) == 0 {
			r.expectf(false, "%s has no event", call)
			continue
		}
		switch last := written[len(written)-1]; call.Verb {
		case traffic.Create, traffic.Update, traffic.Patch:
			shown, sent := call.Objects[0].Value(), applied(call, last.before.left().Content)
			r.expectf(last.key == call.Key && last.left() == shown && shown.Content == sent,
				"%s should have left %+v and showed %s, but %s has %s", call, sent, shown, last, last.left())
		case traffic.Delete, traffic.Revoke:
			r.expectf(last.key == call.Key && (last.left().Version == 0 || last.object.Deleting),
				"%s deleted nothing in %s", call, last)
		case traffic.Restore:
			r.expectf(last.position == call.Version, "%s claimed position %d, but ended with %s", call, call.Version, last)
		default:
			r.expectf(last.key == call.Key, "%s wrote %s", call, last)
		}
	}
}

// applied returns the content that a create, an update or a patch makes of what was there.
func applied(call *traffic.Call, content traffic.Content) traffic.Content {
	if call.Verb != traffic.Patch {
		return call.Sent
	}
	content.Note, content.Colour = call.Sent.Note, call.Sent.Colour
	return content
}

func refused(e *Evidence, r *Result) {
	for _, call := range e.history.Calls {
		if call.Verb.Writes() && call.Outcome == traffic.Refused {
			r.expectf(len(e.log.byCall[call]) == 0, "%s wrote %v", call, e.log.byCall[call])
		}
	}
}

func once(e *Evidence, r *Result) {
	ended := map[uuid.UUID]*entry{}
	for _, event := range e.log.entries {
		r.expectf(ended[event.command] == nil, "the command of %s had ended with %s", event, ended[event.command])
		if event.last {
			ended[event.command] = event
		}
		if event.call != nil {
			first := e.log.byCall[event.call][0]
			r.expectf(first.command == event.command, "%s wrote %s, and in another command %s", event.call, first, event)
		}
	}
}

// punctual goes by the time in a command's id. Every process of a run reads the same clock.
func punctual(e *Evidence, r *Result) {
	for _, event := range e.log.entries {
		if event.last && event.command.Version() == 7 {
			// An id counts whole milliseconds.
			age := event.time.Sub(time.Unix(event.command.Time().UnixTime())) - time.Millisecond
			r.expectf(age <= lifetime, "%s was admitted %s after its command was issued", event, age)
		}
	}
}
