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

	return l.record.Erase(ctx, position, head.digest)
}

func (h *Head) digest(event *events.Event) [log.DigestSize]byte {
	_, digest := h.keys.commit(event)

	return digest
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
	last  events.Position
	count int64
}

// Destruction is an erasure, and the bodies that an export lacks on its account.
type Destruction struct {
	// Event is the one that records it.
	Event  events.Event
	Object events.Key
	Bodies int64
}

// checkErasure notes a line that has lost its body, and settles the claims on a line that records an erasure.
func (v *Verifier) checkErasure(line *Line) {
	if line.ErasedBy != 0 && !line.Expired {
		if v.erased++; v.claims[line.ErasedBy] == nil {
			v.claims[line.ErasedBy] = map[events.Key]claim{}
		}

		open := v.claims[line.ErasedBy]
		open[line.Key] = claim{last: max(open[line.Key].last, line.Position), count: open[line.Key].count + 1}
	}

	open := v.claims[line.Position]
	if open == nil {
		return
	}

	recorded := line.Event
	recorded.Body = line.Object

	if erasure := events.ErasureOf(&recorded); erasure != nil {
		if own, claimed := open[erasure.Key]; claimed && erasure.Covers(erasure.Key, own.last) {
			delete(open, erasure.Key)

			if v.kept == nil || v.edge.size >= v.kept.N {
				v.destructions = append(v.destructions, Destruction{Event: line.Event, Object: erasure.Key, Bodies: own.count})
			}
		}
	}

	v.reject(line.Position, "is no erasure that covers it")
}

// Destructions returns those that the kept checkpoint does not cover. Whoever can write to Postgres can append an
// erasure and have it signed, so only a person can tell whether these were meant.
func (v *Verifier) Destructions() []Destruction { return v.destructions }

// endClaims must follow the last line.
func (v *Verifier) endClaims() {
	for _, by := range slices.Sorted(maps.Keys(v.claims)) {
		v.reject(by, "does not follow it")
	}
}

// reject reports, in the log's order, the claims on an event that are still open.
func (v *Verifier) reject(by events.Position, why string) {
	open := v.claims[by]
	delete(v.claims, by)

	inOrder := func(a, b events.Key) int { return cmp.Compare(open[a].last, open[b].last) }

	for _, key := range slices.SortedFunc(maps.Keys(open), inOrder) {
		v.reportf("the body of event %d is gone, and event %d, which is said to have erased it, %s; %s has lost %d in that way",
			open[key].last, by, why, path.Join(key.Resource, key.Namespace, key.Name), open[key].count)
	}
}
