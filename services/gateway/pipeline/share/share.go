// Package share divides something scarce among whoever asks for it, without knowing them in advance.
//
// There is one rule: nobody may hold more than three times what is still free. So one holder alone gets three
// quarters of a pool, a second finds the last quarter untouched, and as both give back and ask again they settle at
// three sevenths each. However many are greedy, some of the pool is left for one who wants little.
package share

import "sync"

// greed is how many times what is free one holder may have.
const greed = 3

// Pool is a number of units, such as requests or bytes. It is safe for concurrent use.
type Pool struct {
	size int

	mutex sync.Mutex
	free  int
	// held has no entry for whoever holds nothing, so it is no larger than the pool.
	held map[string]int
}

// NewPool returns a pool of so many units.
func NewPool(size int) *Pool { return &Pool{size: size, free: size, held: map[string]int{}} }

// Hold is what one request has of one pool. The zero value has nothing.
type Hold struct {
	pool   *Pool
	holder string
	units  int
}

// Cover raises a hold to so many units, and reports whether it could. It never waits. More than a quarter of the
// pool counts as a quarter, so that nothing is too large ever to be served. Until the hold is released, the pool and
// the holder must stay the same.
func (h *Hold) Cover(pool *Pool, holder string, units int) bool {
	more := min(units, pool.size/(greed+1)) - h.units
	if more <= 0 {
		return true
	}

	pool.mutex.Lock()
	defer pool.mutex.Unlock()

	held := pool.held[holder] + more
	if more > pool.free || held > greed*pool.free {
		return false
	}

	pool.held[holder], pool.free = held, pool.free-more
	*h = Hold{pool, holder, h.units + more}

	return true
}

// Release gives back whatever is held.
func (h *Hold) Release() {
	pool := h.pool
	if pool == nil {
		return
	}

	pool.mutex.Lock()
	defer pool.mutex.Unlock()

	if held := pool.held[h.holder] - h.units; held > 0 {
		pool.held[h.holder] = held
	} else {
		delete(pool.held, h.holder)
	}

	pool.free += h.units
	*h = Hold{}
}
