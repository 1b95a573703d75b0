package cluster

import (
	"slices"
	"time"

	"github.com/decklog/decklog/services/agent/manifest"
)

// wish is what an application last asked for.
type wish struct {
	keys []manifest.Key
	made time.Time
}

// setWish replaces an application's wish. The zero one removes it.
func (c *cache) setWish(instance string, next wish) {
	for _, key := range c.wishes[instance].keys {
		c.wishers.set(key, instance, false)
	}

	for _, key := range next.keys {
		c.wishers.set(key, instance, true)
	}

	if c.wishes[instance] = next; next.made.IsZero() {
		delete(c.wishes, instance)
	}
}

func (c *cache) forgetWishes(before time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	for instance, held := range c.wishes {
		if held.made.Before(before) {
			c.setWish(instance, wish{})
		}
	}
}

// tell reports a change to those who have or want the object, in either version, or one of its ancestors. Only those who
// have asked about this cluster are told: anyone who can write to it can put any name in an annotation.
func (c *cache) tell(cause string, pending ...*entry) {
	concerned, visited := map[string]bool{}, map[*entry]bool{nil: true}

	for ; len(pending) > 0; pending = pending[1:] {
		e := pending[0]
		if visited[e] {
			continue
		}

		visited[e], concerned[e.owner] = true, true

		for instance := range c.wishers[e.Key] {
			concerned[instance] = true
		}

		for _, parent := range e.Parents {
			pending = append(pending, c.parentOf(parent))
		}
	}

	for instance := range concerned {
		if _, asked := c.wishes[instance]; asked && instance != cause {
			c.changed(instance)
		}
	}
}

func (c *cache) tellWishers(of func(manifest.Key) bool) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()

	for instance, held := range c.wishes {
		if slices.ContainsFunc(held.keys, of) {
			c.changed(instance)
		}
	}
}

func (c *cache) tellAll() {
	c.mutex.RLock()
	defer c.mutex.RUnlock()

	for instance := range c.wishes {
		c.changed(instance)
	}
}
