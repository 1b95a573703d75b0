package webhook

import (
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/build"
)

func TestAGuesserLearnsNothingPastItsAllowanceAndHoldsUpNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			limits      = newLimits()
			near, far   = netip.MustParsePrefix("192.0.2.1/32"), netip.MustParsePrefix("192.0.2.2/32")
			web, worker = events.Key{Name: "web"}, events.Key{Name: "worker"}
		)

		expect := func(network netip.Prefix, config events.Key, isRight bool, want error) {
			t.Helper()

			if err := limits.guess(network, config, func() bool { return isRight }); !errors.Is(err, want) {
				t.Fatalf("%s at %s, right=%t: got %v, want %v", network, config.Name, isRight, err, want)
			}
		}

		for range guessBurst {
			expect(near, web, true, nil)
			expect(near, web, false, build.ErrWebhookRefused)
		}

		expect(near, web, true, errTooManyGuesses)
		expect(near, worker, true, nil)
		expect(far, web, true, nil)

		time.Sleep(guessInterval + time.Millisecond) // on the bubble's clock
		expect(near, web, false, build.ErrWebhookRefused)
		expect(near, web, false, errTooManyGuesses)
	})
}
