package bus

import (
	"testing"
	"time"
)

func TestOnlyASlowQueueHoldsResendsBack(t *testing.T) {
	t.Parallel()

	// Times count from now. Those in the future stand for "just now", however long the test takes.
	for name, test := range map[string]struct {
		sent, otherSent, otherAnswered time.Duration
		want                           bool
	}{
		"an earlier command has just been answered": {-time.Minute, -time.Hour, time.Hour, true},
		"a later one has overtaken it":              {-time.Hour, -time.Minute, time.Hour, false},
		"nothing has been answered for a while":     {-time.Minute, -time.Hour, -2 * minResend, false},
		"the last answer came as it was sent":       {time.Hour, 0, time.Hour, false},
	} {
		var (
			bus Bus
			now = time.Now()
		)

		bus.lastPassage.Store(&passage{sent: now.Add(test.otherSent), answered: now.Add(test.otherAnswered)})

		if got := bus.isWorkingUpTo(now.Add(test.sent)); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

// HasSeenTheQueueWork reports whether there is a passage by which resends can be held back.
func (b *Bus) HasSeenTheQueueWork() bool { return b.lastPassage.Load() != nil }

// IsQueued reports whether the copy came by way of the queue.
func (d *Delivery) IsQueued() bool { return d.queued != nil }
