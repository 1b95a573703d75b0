package login

import (
	"context"
	"crypto/sha256"
	"net/netip"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"

	"github.com/decklog/decklog/services/gateway/pipeline"
)

// limits say how a lane slows down.
type limits struct {
	// allowance is how many failures cost nothing.
	allowance int
	// pause follows each failure beyond that, and queue is then how many attempts may be in the lane.
	pause time.Duration
	queue int
}

var (
	perUserAndAddress = limits{allowance: 5, pause: 1500 * time.Millisecond, queue: 3}
	perAddress        = limits{allowance: 30, pause: 250 * time.Millisecond, queue: 16}

	errThrottled = apierrors.NewTooManyRequests("too many logins from this address; try again in a few seconds", 2)
)

const (
	// maxDelay bounds an attempt's wait in both its lanes together.
	maxDelay = 6 * time.Second
	// forgetAfter is how long after its last failure a lane has its allowance back.
	forgetAfter = 15 * time.Minute
	maxLanes    = 1 << 15
)

// throttle slows down guessing. It never closes an account or an address, since whoever can guess could then lock
// the real user out. Attempts pass one at a time through a lane for their user and address, and then through one
// for their address, so that guesses sent side by side gain nothing. Only failures count.
type throttle struct {
	// mutex guards the lanes, and all that is in them.
	mutex sync.Mutex
	lanes *lru.Cache
}

type laneKey struct {
	network netip.Prefix
	// user is a hash, so that a key's size is fixed. It is zero in the lane of a whole address.
	user [sha256.Size]byte
}

type lane struct {
	limits

	// turn is full while an attempt is at the head of the lane.
	turn        chan struct{}
	attempts    int
	failures    int
	lastFailure time.Time
	// proven means that a login has succeeded here.
	proven bool
}

func newThrottle() *throttle { return &throttle{lanes: lru.New(maxLanes)} }

// attempt runs check when it is the turn of a user at a remote address, and notes the result.
func (t *throttle) attempt(
	ctx context.Context, remote, user string, check func(context.Context) (bool, error),
) (bool, error) {
	waiting, cancel := context.WithTimeout(ctx, maxDelay)
	defer cancel()

	network := pipeline.NetworkOf(remote)
	own, isProven := t.find(laneKey{network, sha256.Sum256([]byte(user))}, perUserAndAddress)

	return t.pass(waiting, own, func() (bool, error) {
		// Someone who has logged in from here before need not queue behind a neighbour's guesses at other users.
		if isProven {
			return check(ctx)
		}

		shared, _ := t.find(laneKey{network: network}, perAddress)

		return t.pass(waiting, shared, func() (bool, error) { return check(ctx) })
	})
}

func (t *throttle) find(key laneKey, limits limits) (found *lane, isProven bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	if known, ok := t.lanes.Get(key); ok {
		return known.(*lane), known.(*lane).proven
	}

	found = &lane{limits: limits, turn: make(chan struct{}, 1)}
	t.lanes.Add(key, found)

	return found, false
}

func (t *throttle) pass(ctx context.Context, l *lane, check func() (bool, error)) (bool, error) {
	if !t.join(l) {
		return false, errThrottled
	}
	defer t.leave(l)

	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return false, errThrottled
	}

	select {
	case <-time.After(t.pauseLeft(l)):
	case <-ctx.Done():
		return false, errThrottled
	}

	isRight, err := check()
	if err == nil {
		t.note(l, isRight)
	}

	return isRight, err
}

func (t *throttle) join(l *lane) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	if time.Since(l.lastFailure) > forgetAfter {
		l.failures = 0
	}

	if l.failures >= l.allowance && l.attempts >= l.queue {
		return false
	}

	l.attempts++

	return true
}

func (t *throttle) leave(l *lane) {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	l.attempts--
}

func (t *throttle) pauseLeft(l *lane) time.Duration {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	if l.failures < l.allowance {
		return 0
	}

	return time.Until(l.lastFailure.Add(l.pause))
}

func (t *throttle) note(l *lane, isRight bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	if isRight {
		l.proven = true
	} else {
		l.failures, l.lastFailure = l.failures+1, time.Now()
	}
}
