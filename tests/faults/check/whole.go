package check

import (
	"slices"

	"github.com/decklog/decklog/tests/faults/traffic"
)

func whole(e *Evidence, r *Result) {
	for i, event := range e.log.entries {
		goesOn := i+1 < len(e.log.entries) && e.log.entries[i+1].command == event.command
		r.expectf(event.last || goesOn, "the command of %s breaks off there", event)
		r.expectf(event.previous == event.before.left().Version,
			"%s was decided against version %d, but follows %s", event, event.previous, event.before)
	}
	for _, call := range e.history.Calls {
		written := e.log.byCall[call]
		switch {
		case call.Verb == traffic.List && call.Outcome == traffic.Acknowledged:
			at := lastThrough(e.log.entries, call.Version)
			r.expectf(at != nil && at.last, "%s showed the state at %s, in the middle of a command", call, at)
		case call.Verb != traffic.Clear && call.Verb != traffic.Restore:
		case len(written) > 0:
			last := written[len(written)-1]
			r.expectf(e.fulfilled(call, last.position), "%s ended with %s, and left some of its work undone", call, last)
		case call.Outcome == traffic.Acknowledged:
			r.expectf(e.foundNothingToDo(call), "%s wrote nothing, though there was work for it all the while", call)
		}
	}
}

// fulfilled reports whether a collection stood at a position as a clear or a restore is meant to leave it.
func (e *Evidence) fulfilled(call *traffic.Call, position int64) bool {
	var wanted []traffic.Object
	if call.Verb == traffic.Restore {
		wanted = e.log.list(call.Key, "", call.At)
	}
	return slices.EqualFunc(e.log.list(call.Key, call.Sent.Colour, position), wanted,
		func(a, b traffic.Object) bool { return a.Name == b.Name && a.Content == b.Content })
}

// foundNothingToDo reports whether a call was fulfilled at some point between its start and its end.
func (e *Evidence) foundNothingToDo(call *traffic.Call) bool {
	floor := e.timeline.floor(call.Start)
	_, later := split(e.log.byCollection[call.Key], floor)
	meanwhile, _ := split(later, e.timeline.ceiling(call.End))
	return e.fulfilled(call, floor) ||
		slices.ContainsFunc(meanwhile, func(event *entry) bool { return event.last && e.fulfilled(call, event.position) })
}
