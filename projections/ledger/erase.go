package ledger

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

// Erase carries out the erasure that is recorded at a position. It is the ledger's job because each event must be
// left the digest that its leaf has or will have, and only the ledger's key makes that.
func (l *Ledger) Erase(ctx context.Context, position events.Position) error {
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}

	return l.record.Erase(ctx, position, func(event *events.Event) [log.DigestSize]byte {
		_, digest := head.keys.commit(event)

		return digest
	})
}

// FinishErasures carries out all that are pending. One that fails does not hold up the others.
func (l *Ledger) FinishErasures(ctx context.Context) error {
	pending, err := l.record.PendingErasures(ctx)

	for _, position := range pending {
		err = cmp.Or(err, l.Erase(ctx, position))
	}

	return err
}

// claim is the lines of one object that say that one event erased them. No leaf vouches for that: the event must.
type claim struct {
	key         events.Key
	first, last events.Position
	count       int64
}

// checkErasure notes a line that has lost its body, and settles the claims on a line that records an erasure.
func (v *Verifier) checkErasure(line *Line) {
	if line.ErasedBy != 0 {
		v.erased++

		switch open := v.claims[line.ErasedBy]; {
		case open == nil:
			v.claims[line.ErasedBy] = &claim{key: line.Key, first: line.Position, last: line.Position, count: 1}
		case open.key == line.Key:
			open.last, open.count = max(open.last, line.Position), open.count+1
		default:
			v.reportf("events %d and %d are of two objects, so event %d cannot have erased the bodies of both",
				open.first, line.Position, line.ErasedBy)
		}
	}

	open := v.claims[line.Position]
	if open == nil {
		return
	}

	delete(v.claims, line.Position)

	recorded := line.Event
	recorded.Body = line.Object

	if erasure := events.ErasureOf(&recorded); erasure == nil || !erasure.Covers(open.key, open.last) {
		v.reject(open, line.Position, "is no erasure that covers it")
	}
}

// endClaims must follow the last line.
func (v *Verifier) endClaims() {
	for _, by := range slices.Sorted(maps.Keys(v.claims)) {
		v.reject(v.claims[by], by, "does not follow it")
	}
}

func (v *Verifier) reject(open *claim, by events.Position, why string) {
	v.reportf("the body of event %d is gone, and event %d, which is said to have erased it, %s; %s has lost %d in that way",
		open.last, by, why, path.Join(open.key.Resource, open.key.Namespace, open.key.Name), open.count)
}
