package agent

import (
	"sync"
	"time"

	"github.com/decklog/decklog/events"
)

// stall is how long a turn counts against the turns of other clusters.
const stall = time.Second

// crew takes turns side by side: [workers] of them, apart from those that have stalled, and never more for one cluster. So a
// cluster that hangs holds up its own applications, and the others for a moment.
type crew struct {
	working *sync.WaitGroup
	hands   chan struct{}

	mutex sync.Mutex
	lanes map[string]*lane
}

// lane holds the turns of one cluster.
type lane struct {
	waiting []func()
	workers int
}

func newCrew(working *sync.WaitGroup) *crew {
	return &crew{working: working, hands: make(chan struct{}, workers), lanes: map[string]*lane{}}
}

// add does not wait.
func (c *crew) add(cluster string, turn func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	own := c.lanes[cluster]
	if own == nil {
		own = &lane{}
		c.lanes[cluster] = own
	}

	if own.waiting = append(own.waiting, turn); own.workers < workers {
		own.workers++

		c.working.Go(func() {
			for turn := c.next(cluster); turn != nil; turn = c.next(cluster) {
				c.take(turn)
			}
		})
	}
}

// next returns nil, and counts the worker as gone, if no turn is waiting.
func (c *crew) next(cluster string) (turn func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	own := c.lanes[cluster]
	if len(own.waiting) > 0 {
		turn, own.waiting = own.waiting[0], own.waiting[1:]
	} else if own.workers--; own.workers == 0 {
		delete(c.lanes, cluster)
	}

	return turn
}

func (c *crew) take(turn func()) {
	c.hands <- struct{}{}

	letGo := sync.OnceFunc(func() { <-c.hands })
	defer letGo()
	defer time.AfterFunc(stall, letGo).Stop()

	turn()
}

// clusterNamedBy tells applications' clusters apart by how they are written, which takes no look-up that could fail.
func (s *shift) clusterNamedBy(key events.Key) string {
	record := s.link.View().Get(key)
	if record == nil {
		return ""
	}

	destination := record.Get("spec.destination")

	return destination.Get("server").Str + destination.Get("name").Str
}
