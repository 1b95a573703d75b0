package check

import (
	"net/http"
	"slices"

	"github.com/decklog/decklog/tests/faults/traffic"
)

// fresh holds calls to real time across keys and gateways, which a search within one key cannot.
func fresh(e *Evidence, r *Result) {
	for _, call := range e.history.Calls {
		floor := e.timeline.floor(call.Start)
		switch written := e.log.byCall[call]; {
		case len(written) > 0:
			r.expectf(written[0].position > floor, "%s wrote %s, though position %d was known before", call, written[0], floor)
		case call.Verb == traffic.Get && call.Outcome == traffic.Acknowledged:
			known := e.log.latest(call.Key, floor)
			r.expectf(call.Version >= known.version(), "%s showed version %d, though %s was known", call, call.Version, known)
		case call.Verb == traffic.List && call.Outcome == traffic.Acknowledged && call.At == 0:
			ceiling := e.timeline.ceiling(call.End)
			r.expectf(floor <= call.Version && call.Version <= ceiling,
				"%s showed version %d, while the log stood between %d and %d", call, call.Version, floor, ceiling)
		}
	}
}

func reads(e *Evidence, r *Result) {
	for _, call := range e.history.Calls {
		switch {
		case call.Verb.Writes():
		case call.Outcome != traffic.Acknowledged:
			// The administrator may read all of the past, and no fault may rewind the log.
			r.expectf(call.Code != http.StatusGone, "%s was told that its version is gone", call)
		case call.Verb == traffic.Get:
			shown, held := call.Objects[0].Value(), e.log.latest(call.Key, call.Version).left()
			r.expectf(shown == held, "%s showed %s, where the log has %s", call, shown, held)
		case call.Version > e.log.head() || (call.At != 0 && call.At != call.Version):
			r.expectf(false, "%s asked for version %d and got %d, of a log that ends at %d",
				call, call.At, call.Version, e.log.head())
		default:
			shown := make([]traffic.Object, len(call.Objects))
			for i, object := range call.Objects {
				shown[i] = object.Value()
			}
			got, want := firstDifference(shown, e.log.list(call.Key, call.Sent.Colour, call.Version))
			r.expectf(got == want, "%s at version %d showed %s, where the log has %s", call, call.Version, got, want)
		}
	}
}

// firstDifference returns the items at the first index where two lists differ, with a zero one beyond a list's end.
func firstDifference(a, b []traffic.Object) (inA, inB traffic.Object) {
	a, b = append(a, traffic.Object{}), append(b, traffic.Object{})
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return a[i], b[i]
		}
	}
	return traffic.Object{}, traffic.Object{}
}

// revokedBy returns the event that deleted a token, or nil.
func (e *Evidence) revokedBy(token string) *entry {
	events := e.log.byKey[traffic.Key{Resource: traffic.Tokens, Name: token}]
	if i := slices.IndexFunc(events, func(event *entry) bool { return event.intent == "Deleted" }); i >= 0 {
		return events[i]
	}
	return nil
}

func revocation(e *Evidence, r *Result) {
	for _, call := range e.history.Calls {
		revoked := e.revokedBy(call.Token)
		if call.Code == http.StatusUnauthorized {
			r.expectf(revoked != nil && revoked.position <= e.timeline.ceiling(call.End), "%s had a good token", call)
		}
		if revoked == nil {
			continue
		}
		if call.SawState() {
			r.expectf(e.timeline.floor(call.Start) < revoked.position, "%s was served, though %s was known", call, revoked)
		}
		for _, event := range e.log.byCall[call] {
			r.expectf(event.position < revoked.position, "%s wrote %s after %s", call, event, revoked)
		}
	}
	for _, watch := range e.history.Watches {
		if revoked := e.revokedBy(watch.Token); revoked != nil {
			for _, change := range changes(watch) {
				r.expectf(change.Version < revoked.position, "%s was sent %s after %s", watch, change, revoked)
			}
		}
	}
}
