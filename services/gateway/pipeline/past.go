package pipeline

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// resumable is how long a state stays open to whoever may read the present: long enough for an informer to
// resume, and for a list to be paged through.
const resumable = 5 * time.Minute

const changedLater = "the access that you have now began or changed later"

// AdmitToPast is the one gate to any state but the present. The caller asks to make a read as of an earlier
// position. If it may make it only later, the refusal is a 410, which clients answer by starting again.
func (c *Call) AdmitToPast(ctx context.Context, kind *kinds.Kind, read kinds.Access, position events.Position) error {
	if position >= c.Snapshot.Position {
		return nil
	}

	if err := c.Authorize(read); err != nil {
		return err
	}

	if err := c.Snapshot.Lost(position); err != nil {
		return err
	}

	needed := "the " + kinds.HistoryVerb + " verb"

	if c.hasHistory(read, position) {
		if kind.Secrets == nil || rbac.SeesOldSecrets(c.Reader(), read.Namespace, position) {
			return nil
		}

		needed += " on secrets too"
	}

	if err := HeldSince(rbac.Since(c.Reader(), read), position); err != nil {
		return err
	}

	return c.AdmitToRecent(ctx, position, needed)
}

// AdmitToRecent is the part of that gate that goes by time alone. The refusal says what it would take to go further.
func (c *Call) AdmitToRecent(ctx context.Context, position events.Position, needed string) error {
	superseded, err := c.Store.SupersededAt(ctx, position)
	if err == nil && time.Since(superseded) > resumable {
		return tooOld(position, "going back further than 5 minutes takes "+needed+", held since then")
	}

	return err
}

func (c *Call) hasHistory(read kinds.Access, position events.Position) bool {
	floor, refusal := c.HistoryFloor(read)

	return refusal == nil && position >= floor
}

func tooOld(position events.Position, why string) error {
	return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d: %s", position, why))
}

// HistoryFloor returns the earliest position whose state the caller may read, or the 403 for a caller that lacks
// the read or the history verb for it.
func (c *Call) HistoryFloor(read kinds.Access) (events.Position, error) {
	return rbac.HistoryFloor(c.Reader(), read)
}
