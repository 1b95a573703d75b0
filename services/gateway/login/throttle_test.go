package login

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const home = "192.0.2.1:1000"

// try makes one attempt, whose check takes no time, and returns how long it was held up.
func try(t *testing.T, limiter *throttle, remote, user string, isRight bool) (time.Duration, error) {
	t.Helper()

	start := time.Now()

	got, err := limiter.attempt(t.Context(), remote, user, func(context.Context) (bool, error) { return isRight, nil })
	if err == nil && got != isRight {
		t.Errorf("the attempt came to %v, and its check to %v", got, isRight)
	}

	return time.Since(start), err
}

func expectDelay(t *testing.T, limiter *throttle, remote, user string, isRight bool, want time.Duration) {
	t.Helper()

	if got, err := try(t, limiter, remote, user, isRight); err != nil || got != want {
		t.Errorf("%s from %s: waited %v (%v), want %v", user, remote, got, err, want)
	}
}

func TestFailuresDelayOnlyTheirOwnUserAndAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newThrottle()

		for range 100 {
			expectDelay(t, limiter, home, "target", true, 0)
		}

		for range perUserAndAddress.allowance {
			expectDelay(t, limiter, home, "target", false, 0)
		}

		expectDelay(t, limiter, home, "other", true, 0)
		expectDelay(t, limiter, "192.0.2.2:1000", "target", true, 0)
		expectDelay(t, limiter, "[::ffff:192.0.2.1]:2000", "target", false, perUserAndAddress.pause)
		expectDelay(t, limiter, home, "target", true, perUserAndAddress.pause)
		expectDelay(t, limiter, home, "target", false, 0)

		time.Sleep(forgetAfter + time.Second)

		for range perUserAndAddress.allowance {
			expectDelay(t, limiter, home, "target", false, 0)
		}
	})
}

func TestGuessesAtManyUsersSlowTheirNetworkDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newThrottle()
		expectDelay(t, limiter, "[2001:db8::ffff]:1", "regular", true, 0)

		for i := range perAddress.allowance {
			expectDelay(t, limiter, fmt.Sprintf("[2001:db8::%d]:1", i), fmt.Sprint("user", i), false, 0)
		}

		expectDelay(t, limiter, "[2001:db8::ffff]:1", "regular", true, 0)
		expectDelay(t, limiter, "[2001:db8:0:1::1]:1", "newcomer", true, 0)
		expectDelay(t, limiter, "[2001:db8::ffff]:1", "newcomer", true, perAddress.pause)
	})
}

func TestGuessesSideBySideGainNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			limiter = newThrottle()
			checked atomic.Int64
			flood   sync.WaitGroup
		)

		for range 200 {
			flood.Go(func() {
				waited, err := try(t, limiter, home, "target", false)
				if err == nil {
					checked.Add(1)
				} else if !errors.Is(err, errThrottled) || waited > maxDelay {
					t.Errorf("got %v after %v", err, waited)
				}
			})
		}

		synctest.Wait()
		expectDelay(t, limiter, home, "neighbour", true, 0)
		flood.Wait()

		if most := int64(perUserAndAddress.allowance) + int64(maxDelay/perUserAndAddress.pause); checked.Load() > most {
			t.Errorf("%d guesses were checked, want at most %d", checked.Load(), most)
		}
	})
}

func TestTheRealUserGetsInBetweenGuesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			limiter  = newThrottle()
			guessing sync.WaitGroup
		)

		for range perUserAndAddress.queue - 1 {
			guessing.Go(func() {
				for range 20 {
					if _, err := try(t, limiter, home, "target", false); err != nil {
						t.Error(err)
					}
				}
			})
		}

		time.Sleep(10 * time.Second)

		if waited, err := try(t, limiter, home, "target", true); err != nil || waited == 0 || waited > 5*time.Second {
			t.Errorf("got %v after %v, want a short delay", err, waited)
		}

		guessing.Wait()
	})
}

func TestTheThrottlesMemoryIsBounded(t *testing.T) {
	limiter := newThrottle()

	for i := range maxLanes {
		if _, err := try(t, limiter, fmt.Sprintf("[2001:db8:%x::1]:1", i), "target", false); err != nil {
			t.Fatal(err)
		}
	}

	if got := limiter.lanes.Len(); got != maxLanes {
		t.Errorf("%d lanes are kept, want %d", got, maxLanes)
	}
}

func TestTheWaitForTheHasherIsBounded(t *testing.T) {
	if err := hashing.Acquire(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	defer hashing.Release(1)

	synctest.Test(t, func(t *testing.T) {
		start := time.Now()

		if _, err := hashPassword(t.Context(), "password"); !errors.Is(err, errHasherBusy) || time.Since(start) != maxHasherWait {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
