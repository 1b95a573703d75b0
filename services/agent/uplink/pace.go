package uplink

import (
	"sync"
	"time"
)

// beat is the least time between two departures of requests to the gateway.
const beat = 40 * time.Millisecond

// pace has a busy agent's requests leave together. Sent as they come, each would have a commit to itself, which costs the
// server several times what its share of a batch does. A request of an idle agent leaves at once.
type pace struct {
	mutex sync.Mutex
	// latest is the departure that is being waited for, or else the last one.
	latest time.Time
}

// departure returns when a request that is ready now may leave.
func (p *pace) departure(now time.Time) time.Time {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	if now.After(p.latest) {
		p.latest = now.Add(max(beat-now.Sub(p.latest), 0))
	}

	return p.latest
}
