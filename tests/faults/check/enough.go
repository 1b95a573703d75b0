package check

import (
	"net/http"
	"slices"

	"github.com/decklog/decklog/tests/faults/traffic"
)

// A run must have this many acknowledged writes, and this many for each second that it lasted, outages included.
const (
	fewestWrites          = 100
	fewestWritesPerSecond = 5
)

// essentials are the calls without which some checker would have nothing to go by.
var essentials = map[string]func(call *traffic.Call, events int) bool{
	"a get":              acknowledged(traffic.Get),
	"a list":             acknowledged(traffic.List),
	"a create":           acknowledged(traffic.Create),
	"an update":          acknowledged(traffic.Update),
	"a patch":            acknowledged(traffic.Patch),
	"a delete":           acknowledged(traffic.Delete),
	"a restore":          acknowledged(traffic.Restore),
	"a revocation":       acknowledged(traffic.Revoke),
	"an exact list":      func(c *traffic.Call, _ int) bool { return c.Verb == traffic.List && c.At != 0 && c.Version != 0 },
	"a met precondition": func(c *traffic.Call, events int) bool { return c.Key.Name != "" && c.At != 0 && events > 0 },
	"a repeated write":   func(c *traffic.Call, events int) bool { return c.Repeated && events > 0 },
	"a conflict":         func(c *traffic.Call, _ int) bool { return c.Code == http.StatusConflict },
	"a revoked token":    func(c *traffic.Call, _ int) bool { return c.Code == http.StatusUnauthorized },
	"a Secret":           func(c *traffic.Call, events int) bool { return c.Key.Resource == traffic.Secrets && events > 0 },
	"a dependent":        func(c *traffic.Call, events int) bool { return c.Sent.Owner != "" && events > 0 },

	"a command for several objects": func(_ *traffic.Call, events int) bool { return events > 1 },
}

func acknowledged(verb traffic.Verb) func(*traffic.Call, int) bool {
	return func(call *traffic.Call, _ int) bool { return call.Verb == verb && call.Outcome == traffic.Acknowledged }
}

func enough(e *Evidence, r *Result) {
	history := e.history
	writes, wanted := history.Tally().Acknowledged, max(fewestWrites, int(fewestWritesPerSecond*history.Lasted.Seconds()))
	r.expectf(writes >= wanted, "%d writes were acknowledged, of the %d that it takes", writes, wanted)

	for what, is := range essentials {
		r.expectf(slices.ContainsFunc(history.Calls, func(c *traffic.Call) bool { return is(c, len(e.log.byCall[c])) }),
			"it lacks %s", what)
	}
	for gateway := range e.gateways {
		wroteThere := func(call *traffic.Call) bool { return call.Gateway == gateway && mustLeaveEvent(call) }
		r.expectf(slices.ContainsFunc(history.Calls, wroteThere), "gateway %d acknowledged no write", gateway)
	}
	for _, kind := range []traffic.Change{traffic.Added, traffic.Modified, traffic.Deleted, traffic.Bookmark} {
		r.expectf(slices.ContainsFunc(history.Watches, func(watch *traffic.Watch) bool {
			return watch.Resumed && slices.ContainsFunc(watch.Events, func(event traffic.Event) bool { return event.Change == kind })
		}), "no resumed watch was sent %s", kind)
	}
	r.expectf(len(history.Checkpoints) > 0, "no checkpoint was kept")
}
