//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/decklog/decklog/tests/faults/traffic"
)

// trialTimeout bounds a fault that should be over in seconds.
const trialTimeout = 3 * time.Minute

// trial is one injection of one fault.
type trial struct {
	*cluster

	prober  *prober
	clients *traffic.Traffic
	random  *rand.Rand

	// victim names whom the fault struck, if it struck one member.
	victim string
	// resumed is the longest that writes took to resume.
	resumed time.Duration
}

// run injects a fault, and returns once the cluster is whole again and has served for a moment.
func (t *trial) run(ctx context.Context, f fault) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()

	if err := f.inject(t, ctx); err != nil {
		return err
	}
	if err := t.settle(ctx); err != nil {
		return err
	}
	return t.linger(ctx)
}

func (t *trial) pick(as role) *service {
	picked := t.all(as)[t.random.IntN(copiesOfEach)]
	t.victim = picked.name
	return picked
}

// linger lets the traffic meet things as they are.
func (t *trial) linger(ctx context.Context) error {
	return pause(ctx, time.Duration(200+t.random.IntN(400))*time.Millisecond)
}

// measure strikes, and times how long writes take to resume from the moment before. Clients would turn away from
// a gateway that is lost, so none is sent to that one.
func (t *trial) measure(ctx context.Context, lost *service, strike func() error) error {
	began := time.Now()
	if err := strike(); err != nil {
		return err
	}
	err := t.prober.writeThrough(ctx, slices.DeleteFunc(t.all(gateway), func(s *service) bool { return s == lost }))
	t.resumed = max(t.resumed, time.Since(began))
	return err
}

// surely adapts a strike that cannot fail.
func surely(strike func()) func() error {
	return func() error {
		strike()
		return nil
	}
}

// stopAt returns once a goroutine of the service is waiting at a failpoint, for its next order.
func (t *trial) stopAt(ctx context.Context, s *service, point string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	s.order(point)
	go t.prober.provoke(ctx, t.all(gateway)[0].api)
	select {
	case <-s.reached:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s never reached %s; was it built with -tags failpoints?", s.name, point)
	}
}
