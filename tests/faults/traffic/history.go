package traffic

import (
	"fmt"
	"net/http"
	"time"
	"unique"
)

// Verb is what a call asks for.
type Verb string

// The verbs. Those from Create on are writes.
const (
	Get  Verb = "get"
	List Verb = "list"

	Create Verb = "create"
	Update Verb = "update"
	Patch  Verb = "patch"
	Delete Verb = "delete"
	// Clear is a deletecollection, and Restore puts a whole collection back. Each is one command for many objects.
	Clear   Verb = "clear"
	Restore Verb = "restore"
	// Mint makes a token, and Revoke deletes one.
	Mint   Verb = "mint"
	Revoke Verb = "revoke"
)

// Writes reports whether the verb asks for a change.
func (v Verb) Writes() bool { return v != Get && v != List }

// Outcome is what a client may conclude from the end of a call.
type Outcome string

// The outcomes.
const (
	// Acknowledged is a 2xx.
	Acknowledged Outcome = "acknowledged"
	// Refused promises that nothing was written: a 4xx, an answer with Retry-After, or no connection to send it on.
	Refused Outcome = "refused"
	// Unknown is anything else. Such a call has no end: it may yet take effect.
	Unknown Outcome = "unknown"
)

// Call is one request and what came of it. All pages of a list are one call.
type Call struct {
	// ID is the call's index in [History.Calls]. A write's events carry it in their reason.
	ID      int
	Gateway int
	// Token names the token that was presented, if that was not the administrator's own.
	Token string

	Verb Verb
	// Key has no name if the call is to a collection.
	Key Key
	// Sent is what a write sets. On a list or a clear, its colour is the selector.
	Sent Content
	// At is the precondition of an update or a delete, or the version to list or to restore. Zero is none.
	At int64

	// Start and End count from [History.Began], on the monotonic clock.
	Start, End time.Duration
	Outcome    Outcome
	// Code is the HTTP status, or zero without one.
	Code int
	// Repeated means that the answer is to a second copy of the request, under the same Idempotency-Key.
	Repeated bool
	// Version is that of the object or the list in the reply, or the last that a restore wrote.
	Version int64
	// Objects are those in the reply. Lists repeat them endlessly, so each is held once.
	Objects []unique.Handle[Object]
}

// SawState reports whether the call's answer depends on the objects that it was for.
func (c *Call) SawState() bool {
	return c.Outcome == Acknowledged || c.Code == http.StatusNotFound || c.Code == http.StatusConflict
}

func (c *Call) String() string {
	return fmt.Sprintf("call %d (%s %s on gateway %d, sent at %s, %s with %d)",
		c.ID, c.Verb, c.Key, c.Gateway, c.Start.Round(time.Microsecond), c.Outcome, c.Code)
}

// Change is the type of a watch event.
type Change string

// The changes.
const (
	Added    Change = "ADDED"
	Modified Change = "MODIFIED"
	Deleted  Change = "DELETED"
	// Bookmark has an object with nothing but a version.
	Bookmark Change = "BOOKMARK"
)

// Event is one line of a watch.
type Event struct {
	Change Change
	Object unique.Handle[Object]
}

// Watch is one connection of a watcher. The state with which one may begin is recorded as a list.
type Watch struct {
	ID, Gateway int
	Token       string
	// Collection has no name. Colour is the selector, if there is one.
	Collection Key
	Colour     string
	// From is the version after which changes are due.
	From int64
	// Resumed means that From is where the watcher's previous connection ended.
	Resumed bool

	Events []Event
	// Code is the status of a refusal or of an ERROR event.
	Code int
}

func (w *Watch) String() string {
	return fmt.Sprintf("watch %d (%s with colour %q on gateway %d, from %d)", w.ID, w.Collection, w.Colour, w.Gateway, w.From)
}

// History is all that the clients of one run saw.
type History struct {
	// Name begins the names of the run's namespaces and the reasons of its writes.
	Name  string
	Began time.Time
	// Lasted is how long calls were made for.
	Lasted time.Duration
	// Owned is the one collection in which controllers write too.
	Owned   Key
	Calls   []*Call
	Watches []*Watch
	// Stranded describes the watchers that never reached the end of the log, once the writes had stopped.
	Stranded []string
	// Checkpoints are the ledger's signed heads, as they were served during the run.
	Checkpoints []string
	// Canary is in the value of every Secret. Tokens are those that were minted.
	Canary string
	Tokens []string
}

// Reason returns the Decklog-Reason of a write.
func (h *History) Reason(call *Call) string { return fmt.Sprintf("%s call %d", h.Name, call.ID) }

// Tally counts what a run did.
type Tally struct {
	Calls, Reads int
	// The writes, by outcome. Reads are those that got an answer.
	Acknowledged, Refused, Unknown int
	Watches, WatchEvents           int
}

// Tally counts the calls and the watch events.
func (h *History) Tally() Tally {
	tally := Tally{Calls: len(h.Calls), Watches: len(h.Watches)}
	for _, call := range h.Calls {
		switch {
		case !call.Verb.Writes():
			if call.SawState() {
				tally.Reads++
			}
		case call.Outcome == Acknowledged:
			tally.Acknowledged++
		case call.Outcome == Refused:
			tally.Refused++
		default:
			tally.Unknown++
		}
	}
	for _, watch := range h.Watches {
		tally.WatchEvents += len(watch.Events)
	}
	return tally
}
