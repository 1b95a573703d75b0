package pipeline

import (
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events/telemetry"
)

const (
	// comebackInterval is how far apart those who were refused are asked to come back.
	comebackInterval = time.Millisecond
	maxBackoff       = 10 * time.Second
	// penalty delays a refusal while they come faster than that even so, as from clients that wait for nothing.
	penalty = time.Second
)

var refusals = telemetry.Counters("decklog_overload_refusals_total", "Requests that were refused for want of room.",
	"limit", "requests", "bodies", "replies", "watches", "writes", "connections")

// backoff spreads out the return of refused clients. A refusal costs about as much as a read, so thousands of clients
// that each came back every second would leave no time for those who were admitted.
type backoff struct {
	// booked is the time, in nanoseconds of the Unix epoch, for which the latest refusal was asked back.
	booked atomic.Int64
}

// book returns how long the next client is to stay away, beyond the usual second.
func (b *backoff) book(now time.Time) time.Duration {
	for {
		last := b.booked.Load()
		wait := min(max(time.Duration(last-now.UnixNano()), 0)+comebackInterval, maxBackoff)

		if b.booked.CompareAndSwap(last, now.Add(wait).UnixNano()) {
			return wait
		}
	}
}

// refuse counts a refusal under the name of a limit, and returns its 429.
func (b *backoff) refuse(limit, cause string) error {
	refusals.WithLabelValues(limit).Inc()

	wait := b.book(time.Now())
	if wait == maxBackoff {
		time.Sleep(penalty)
	}

	return apierrors.NewTooManyRequests(cause+", and you have your share of them"+NothingWritten, 1+int(wait/time.Second))
}
