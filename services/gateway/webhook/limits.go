package webhook

import (
	"crypto/sha256"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/build"
)

const (
	// One address may give one BuildConfig this many wrong secrets at once, and then one in each interval.
	guessBurst, guessInterval = 20, 3 * time.Second
	// The webhooks of one BuildConfig may start this many builds at once, and then one in each interval.
	startBurst, startInterval = 60, time.Second

	maxRemembered = 1 << 15
)

var (
	errTooManyGuesses = apierrors.NewTooManyRequests(
		"too many refused calls to this webhook from this address; try again in a few seconds", int(guessInterval.Seconds()))
	errTooManyStarts = apierrors.NewTooManyRequests(
		"the webhooks of this BuildConfig are starting too many builds; none was started", int(startInterval.Seconds()))
)

// limits slow down guessing, and a sender gone wild. A guesser holds up only its own address at that one BuildConfig,
// and one that does not exist is treated like any other.
type limits struct {
	// mutex makes a guess and its cost one step, so that guesses sent side by side gain nothing.
	mutex           sync.Mutex
	guesses, starts *lru.Cache
}

type guesser struct {
	network netip.Prefix
	// config is a hash, so that a key's size is fixed.
	config [sha256.Size]byte
}

func newLimits() *limits {
	return &limits{guesses: lru.New(maxRemembered), starts: lru.New(maxRemembered)}
}

// guess returns nil if isRight does. Once the allowance is spent it does not ask, or the answer would still tell.
func (l *limits) guess(network netip.Prefix, config events.Key, isRight func() bool) error {
	key := guesser{network, sha256.Sum256([]byte(config.Namespace + "/" + config.Name))}

	l.mutex.Lock()
	defer l.mutex.Unlock()

	if spent, ok := l.guesses.Get(key); ok && spent.(*rate.Limiter).Tokens() < 1 {
		return errTooManyGuesses
	}

	if isRight() {
		return nil
	}

	limiterOf(l.guesses, key, guessBurst, guessInterval).Allow()

	return build.ErrWebhookRefused
}

func (l *limits) start(config events.Key) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()

	if !limiterOf(l.starts, config, startBurst, startInterval).Allow() {
		return errTooManyStarts
	}

	return nil
}

func limiterOf[Key comparable](remembered *lru.Cache, key Key, burst int, interval time.Duration) *rate.Limiter {
	if known, ok := remembered.Get(key); ok {
		return known.(*rate.Limiter)
	}

	limiter := rate.NewLimiter(rate.Every(interval), burst)
	remembered.Add(key, limiter)

	return limiter
}
