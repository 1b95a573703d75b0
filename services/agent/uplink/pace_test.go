package uplink

import (
	"testing"
	"time"
)

func TestRequestsLeaveTogetherOnlyWhenBusy(t *testing.T) {
	t.Parallel()

	var (
		busy  pace
		start = time.Unix(1_800_000_000, 0)
	)

	for _, step := range []struct{ ready, leaves time.Duration }{
		{0, 0}, {beat / 4, beat}, {beat / 2, beat}, {beat + 1, 2 * beat}, {5 * beat, 5 * beat},
	} {
		if got := busy.departure(start.Add(step.ready)).Sub(start); got != step.leaves {
			t.Errorf("a request that is ready at %s leaves at %s, want %s", step.ready, got, step.leaves)
		}
	}
}
