package source

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// listingsBudget bounds the memory of all listings but the latest.
	listingsBudget = 32 << 20
	// brief is how long a failure or an absence is believed: long enough to answer a crowd with one request.
	brief = time.Second
	// stall is how long a listing must have taken to fail for nobody to queue behind the next one.
	stall = 15 * time.Second
)

// listings remembers what repositories last said about themselves, and forgets what was used longest ago.
type listings struct {
	mu     sync.Mutex
	byKey  map[string]*listing
	recent list.List // of the keys of finished listings
	size   int
}

type listing struct {
	began time.Time
	done  chan struct{}
	// stalled is the listing before it, if that was slow to fail.
	stalled *listing

	ended time.Time
	value sized
	err   error
	size  int
	place *list.Element // nil until it is done
}

// sized is a value that knows roughly how many bytes it holds.
type sized interface{ size() int }

// remember returns the answer of a load that began at or after notBefore. One load runs at a time for each topic, so
// all who arrive too late for it share the next.
func remember[T sized](
	ctx context.Context, r *remote, topic string, notBefore time.Time, load func(context.Context, *connection) (T, error),
) (T, error) {
	var none T

	if now := time.Now(); notBefore.After(now) {
		notBefore = now
	}

	run := func() (value sized, err error) {
		err = r.connect(r.life, r.limits.listTime, func(ctx context.Context, c *connection) (err error) {
			value, err = load(ctx, c)

			return err
		})

		return value, err
	}

	for {
		current := r.listings.current(r.key+topic, notBefore, run)

		select {
		case <-current.done:
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}

		if !current.began.Before(notBefore) || current.hasStalled() {
			value, _ := current.value.(T)

			return value, current.err
		}
	}
}

func (l *listing) hasStalled() bool { return l.err != nil && l.ended.Sub(l.began) >= stall }

// current returns the listing that is under way or still good, and otherwise starts one. While a repository does not answer,
// only the caller who tries it again waits. Or else its applications would soon hold every worker of the agent.
func (l *listings) current(key string, notBefore time.Time, run func() (sized, error)) *listing {
	l.mu.Lock()
	defer l.mu.Unlock()

	started := &listing{began: time.Now(), done: make(chan struct{})}

	if known := l.byKey[key]; known != nil {
		if known.place == nil {
			return cmp.Or(known.stalled, known)
		}

		if !known.began.Before(notBefore) && (known.err == nil || time.Since(known.ended) < brief) {
			l.recent.MoveToBack(known.place)

			return known
		}

		if l.forget(key); known.hasStalled() {
			started.stalled = known
		}
	}

	if l.byKey == nil {
		l.byKey = map[string]*listing{}
	}

	l.byKey[key] = started

	go func() {
		value, err := run()
		l.finish(key, started, value, err)
	}()

	return started
}

func (l *listings) finish(key string, finished *listing, value sized, err error) {
	finished.ended, finished.err, finished.size = time.Now(), err, len(key)+maxErrorLength
	if err == nil {
		finished.value = value
		finished.size += value.size()
	}

	l.mu.Lock()
	defer l.mu.Unlock()

	for l.size > listingsBudget {
		oldest, _ := l.recent.Front().Value.(string)
		l.forget(oldest)
	}

	l.size += finished.size
	finished.place, finished.stalled = l.recent.PushBack(key), nil
	close(finished.done)
}

func (l *listings) forget(key string) {
	l.size -= l.byKey[key].size
	l.recent.Remove(l.byKey[key].place)
	delete(l.byKey, key)
}

// lookingAgain does not take an old listing's word that something is missing: it may have been pushed just now.
func lookingAgain(notBefore time.Time, look func(notBefore time.Time) error) error {
	lately := time.Now().Add(-brief)

	err := look(notBefore)
	if errors.Is(err, ErrNotFound) && notBefore.Before(lately) {
		return look(lately)
	}

	return err
}
