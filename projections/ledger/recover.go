package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/decklog/decklog/events"
)

const replaceHead = `update ledger set secret = $1, checkpoint = $2 where checkpoint = $3`

// Succeed gives the ledger a new origin and signing key, unless it has left the one with the given public key already.
// The old origin may have signed events that are lost, and must never sign others in their place. The salting key
// stays, and with it the tree, so an old checkpoint still speaks for the events that survive.
func (l *Ledger) Succeed(ctx context.Context, former string) error {
	for {
		head, err := l.Advance(ctx, 0)
		if err != nil || head.PublicKey().String() != former {
			return err
		}

		if err := l.found(ctx, head); err != nil {
			return err
		}
	}
}

// OtherLedgerError means that a checkpoint is not one of the ledger whose key it was tried with.
type OtherLedgerError struct {
	// Checkpoint is what it claims. No signature has been checked.
	Checkpoint Checkpoint

	expected, origin string
}

func (e *OtherLedgerError) Error() string {
	return fmt.Sprintf("it is not signed by the key of %s: it names the ledger %q", e.expected, e.origin)
}

// Succession is a recovery, as it bears on a verification.
type Succession struct {
	events.Recovery

	// Event is the one that records it.
	Event events.Event
	// Former is the key of the ledger that it ended.
	Former PublicKey
	// SignedKept means that the kept checkpoint is one of that ledger's.
	SignedKept bool
}

// Successions returns the recoveries among the events so far.
func (v *Verifier) Successions() []Succession { return v.successions }

// checkRecovery must come before the line is added to the tree.
func (v *Verifier) checkRecovery(line *Line) {
	recorded := line.Event
	recorded.Body = line.Object

	recovery := events.RecoveryOf(&recorded)
	if recovery == nil {
		return
	}

	former, err := ParsePublicKey([]byte(recovery.FormerLedger))
	if err != nil {
		v.reportf("the recovery at event %d names no former ledger: %v", line.Position, err)

		return
	}

	succession := Succession{Recovery: *recovery, Event: line.Event, Former: former}

	if v.kept != nil {
		_, err := former.Open([]byte(v.kept.Signed))
		succession.SignedKept = err == nil
	}

	v.successions = append(v.successions, succession)

	if former.String() == v.key.String() {
		v.reportf("the ledger of this public key ended with the recovery at event %d; "+
			"`decklog checkpoint --print-key` prints the key of the one that took its place", line.Position)
	}

	if succession.SignedKept && v.kept.N > v.edge.size {
		v.reportf("the checkpoint that you kept covers %d events, of which the last %d are lost: at %s the log was recovered "+
			"from a backup that ends at position %d. A checkpoint from before that backup still verifies",
			v.kept.N, v.kept.N-v.edge.size, line.Time.UTC().Format(time.RFC3339), recovery.After)

		// The events that follow are another history's, and to compare them would say nothing more.
		v.kept = nil
	}
}
