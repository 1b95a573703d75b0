package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/decklog/decklog/events"
)

// clockSlack is how far a verifier's clock may be behind Postgres's.
const clockSlack = 10 * time.Minute

// Expire destroys the past bodies of Leases and Events that are old enough. It is the ledger's job for the same reason
// as [Ledger.Erase].
func (l *Ledger) Expire(ctx context.Context) error {
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}

	return l.record.Expire(ctx, head.digest)
}

// lapse is a line that says that its body has expired. No leaf vouches for that: the envelope of the event that it names
// must. That is the object's next one, so a verifier holds at most one lapse for each live object.
type lapse struct{ body, by events.Position }

// Expired returns how many of the events have lost their bodies to age.
func (v *Verifier) Expired() int64 { return v.expired }

// checkExpiry settles the lapse of a line's object, and notes the line's own.
func (v *Verifier) checkExpiry(line *Line) {
	if open, found := v.lapses[line.Key]; found {
		delete(v.lapses, line.Key)
		v.settle(open, line)
	}

	if !line.Expired {
		return
	}

	v.expired++

	if own := (lapse{line.Position, line.ErasedBy}); own.by > line.Position && events.IsFleeting(line.Resource) {
		v.lapses[line.Key] = own
	} else {
		v.settle(own, line)
	}
}

func (v *Verifier) settle(open lapse, line *Line) {
	switch {
	case !events.IsFleeting(line.Resource):
		v.rejectLapse(open, "bodies of "+line.Resource+" never do")
	case open.by != line.Position || !line.Outdates(line.Key, open.body):
		v.rejectLapse(open, "event "+open.by.String()+" did not replace or delete it")
	case time.Since(line.Time) < events.Retention-clockSlack:
		v.rejectLapse(open, "it was in use until "+line.Time.UTC().Format(time.RFC3339)+", which is not an hour ago")
	}
}

// endLapses must follow the last line.
func (v *Verifier) endLapses() {
	for _, open := range slices.SortedFunc(maps.Values(v.lapses), func(a, b lapse) int { return cmp.Compare(a.body, b.body) }) {
		v.rejectLapse(open, "no event that replaced it follows")
	}
}

func (v *Verifier) rejectLapse(open lapse, why string) {
	v.reportf("the body of event %d is gone, and is said to have expired, but %s", open.body, why)
}
