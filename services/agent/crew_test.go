package agent

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAClusterThatHangsHoldsUpOnlyItsOwnApplications(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			working         sync.WaitGroup
			stuck, attended atomic.Int32
		)

		c, answers := newCrew(&working), make(chan struct{})

		for range 10 * workers {
			c.add("hung", func() { stuck.Add(1); <-answers })
		}

		synctest.Wait()

		for range 10 * workers {
			c.add("sound", func() { attended.Add(1) })
		}

		time.Sleep(2 * stall) // the bubble's clock

		if stuck.Load() != workers || attended.Load() != 10*workers {
			t.Errorf("%d turns are stuck, and %d of the other cluster were taken", stuck.Load(), attended.Load())
		}

		close(answers)

		if working.Wait(); stuck.Load() != 10*workers || len(c.lanes) != 0 {
			t.Errorf("%d turns were taken once the cluster answered, and %d lanes are left", stuck.Load(), len(c.lanes))
		}
	})
}
