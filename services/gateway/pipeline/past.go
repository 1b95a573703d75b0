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

// AdmitToPast is the one gate to any state but the present. The caller has been allowed a read, and asks to make
// it as of an earlier position. A refusal is a 410, which clients answer by starting again from the present.
func (c *Call) AdmitToPast(ctx context.Context, read kinds.Access, position events.Position) error {
	if position >= c.Snapshot.Position {
		return nil
	}

	history := read
	history.Verb = kinds.HistoryVerb

	everywhere := history
	everywhere.Namespace = ""

	if rbac.Allows(c.Reader(), everywhere) {
		return nil
	}

	tooOld := func(why string) error {
		return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d: %s", position, why))
	}

	if position < rbac.Since(c.Reader(), read) {
		return tooOld("the access that you have now began or changed later")
	}

	if rbac.Allows(c.Reader(), history) {
		return nil
	}

	superseded, err := c.Store.SupersededAt(ctx, position)
	if err == nil && time.Since(superseded) > resumable {
		return tooOld("going back further than 5 minutes takes the " + kinds.HistoryVerb + " verb")
	}

	return err
}
