package servicetest

import (
	"sync"
	"testing"
	"time"
)

// Patience bounds a wait that should end far sooner, even on a loaded machine.
const Patience = 90 * time.Second

// Check ends the test if err is not nil.
func Check(tb testing.TB, err error) {
	tb.Helper()

	if err != nil {
		tb.Fatal(err)
	}
}

// Receive returns the next value from a channel, or the zero value once it is closed.
func Receive[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()

	select {
	case value = <-from:
	case <-time.After(Patience):
		tb.Fatalf("gave up waiting for a %T", value)
	}

	return value
}

// Poll waits for what gives no signal, such as a row in Postgres or the recovery of a connection.
func Poll(tb testing.TB, what string, holds func() bool) {
	tb.Helper()

	for tick, timeout := time.Tick(25*time.Millisecond), time.After(Patience); !holds(); {
		select {
		case <-tick:
		case <-timeout:
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Concurrently calls each for every number below count, many at a time. The test ends if any call failed it.
func Concurrently(tb testing.TB, count int, each func(i int)) {
	tb.Helper()

	const workers = 32

	var running sync.WaitGroup

	for worker := range workers {
		running.Go(func() {
			for i := worker; i < count; i += workers {
				each(i)
			}
		})
	}

	if running.Wait(); tb.Failed() {
		tb.FailNow()
	}
}
