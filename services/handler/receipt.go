package handler

import (
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/refuse"
)

var errKeyReused = refuse.With(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid,
	"this Idempotency-Key was used for a different request: a repeat must have the same method, address and body")

// notNow are the refusals that say nothing of a request, only that this was not the time or the token for it.
var notNow = []int32{
	http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// withReceipt adds the copy of a first outcome that the repeats of its request will find.
func withReceipt(job *job, entry log.Entry, now time.Time) []log.Entry {
	receipt := job.Command.Receipt
	if receipt == nil || isRefusedWith(entry.Outcome, notNow...) {
		return []log.Entry{entry}
	}

	outcome := *entry.Outcome
	outcome.Command, outcome.Receipt = receipt.ID, receipt
	kept := log.Entry{Deadline: now.Add(events.ReceiptLifetime), Outcome: &outcome}

	// Any other outcome only names versions, which an erasure destroys where they are.
	if outcome.Refusal != nil || outcome.Preview != nil || len(outcome.Warnings) > 0 {
		kept.Quotes = append(job.decision.Touched(), job.Command.Target)
	}

	return []log.Entry{entry, kept}
}

// repeat answers a job whose receipt is on record. Its own decision is not carried out. That only says whether the
// sender still has the right to make the request, and so to hear how it went.
func repeat(job *job, first *events.Outcome, view kinds.View) log.Entry {
	command, outcome := job.Command, job.decision.Outcome

	switch {
	case first.Receipt != nil && *first.Receipt != *command.Receipt:
		outcome = engine.Refuse(command, errKeyReused).Outcome
	case isRefusedWith(&outcome, http.StatusUnauthorized, http.StatusServiceUnavailable, http.StatusGatewayTimeout):
	case isRefusedWith(&outcome, http.StatusForbidden) && !removed(first, command.Target, view):
	default:
		outcome = *first
		outcome.Command, outcome.Receipt, outcome.Repeated = command.ID, nil, true
	}

	return log.Entry{Deadline: command.Deadline, Outcome: &outcome}
}

// removed reports whether an outcome is why a stored object is missing. Argo CD's rules deny everyone such an object,
// which is no loss of a right.
func removed(outcome *events.Outcome, key events.Key, view kinds.View) bool {
	return outcome.Removed && outcome.Preview == nil && len(outcome.Objects) > 0 && outcome.Objects[0].Key == key &&
		view.Get(key) == nil
}

func isRefusedWith(outcome *events.Outcome, codes ...int32) bool {
	return outcome.Refusal != nil && slices.Contains(codes, outcome.Refusal.Code)
}
