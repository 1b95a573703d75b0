package agent

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/agent/render"
)

const (
	// settling gathers the changes that one apply causes in a cluster into one turn.
	settling = 100 * time.Millisecond
	// forget is what a turn returns for an application that is gone.
	forget time.Duration = -1
	// listingsPerRefresh is how often, in one period, a repository is asked for its refs on behalf of all its applications.
	listingsPerRefresh = 4
	refreshJitter      = 0.5
)

// agenda says whose turn it is. No application has two turns at once.
type agenda struct {
	queue   workqueue.TypedDelayingInterface[events.Key]
	refresh time.Duration

	mutex sync.Mutex
	// pending holds what has come up since each application's last turn began.
	pending map[events.Key]*requests
	notes   map[events.Key]*notes
}

// requests are what a turn is to do besides the usual.
type requests struct {
	// changedAt is when the application was last seen to change, and askedAt when a refresh was last asked for.
	changedAt, askedAt time.Time
	hard               bool
	// stirredAt is when one of its objects last changed in the cluster, and reviewedAt when a project or a setting did.
	stirredAt, reviewedAt time.Time
	// done is closed once the turn has reported.
	done chan struct{}
}

// notes are what an application's turns pass on to one another. Losing them costs time and nothing else.
type notes struct {
	requests

	// notBefore is the age beyond which a repository's refs are too old to go by.
	notBefore time.Time
	refreshAt time.Time
	failures  int

	// attempt is the try that is under way, and rendered is what it applies. A chart may render differently each time.
	attempt  string
	rendered *render.Result
	// recorded means that the application's status names that.
	recorded bool
	// begunAt is the start of the last operation, whose state the next one's order takes away.
	begunAt time.Time
	// stepAt is when a failed sync may be tried again, or the pause after a wave is over.
	stepAt time.Time
	// settled is what the last turn left with nothing more to do, if it did.
	settled settlement
}

// settlement spares an application the turns that its own reports and applies would otherwise wake it for.
type settlement struct {
	// version is the application's, as the turn's last report left it.
	version events.Position
	// observedAt is from before the turn last looked at the cluster, and begunAt from before it read the settings.
	observedAt, begunAt time.Time
}

// isSettled reports whether a turn would find just what the last one did.
func (n *notes) isSettled(version events.Position) bool {
	return version == n.settled.version && n.askedAt.IsZero() &&
		n.stirredAt.Before(n.settled.observedAt) && n.reviewedAt.Before(n.settled.begunAt)
}

func newAgenda(refresh time.Duration) *agenda {
	return &agenda{
		queue: workqueue.NewTypedDelayingQueue[events.Key](), refresh: refresh,
		pending: map[events.Key]*requests{}, notes: map[events.Key]*notes{},
	}
}

func (a *agenda) close() { a.queue.ShutDown() }

func (a *agenda) stirred(key events.Key) {
	a.request(key, settling, func(pending *requests) { pending.stirredAt = time.Now() })
}

func (a *agenda) reviewed(key events.Key) {
	a.request(key, settling, func(pending *requests) { pending.reviewedAt = time.Now() })
}

func (a *agenda) changed(key events.Key) {
	a.request(key, 0, func(pending *requests) { pending.changedAt = time.Now() })
}

// refreshed has an application compared with its source as that is now, and waits until the result is reported.
func (a *agenda) refreshed(ctx context.Context, key events.Key, hard bool) error {
	select {
	case <-a.request(key, 0, func(pending *requests) { pending.askedAt, pending.hard = time.Now(), pending.hard || hard }):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *agenda) request(key events.Key, delay time.Duration, add func(*requests)) (done <-chan struct{}) {
	a.mutex.Lock()
	defer a.mutex.Unlock()

	if a.pending[key] == nil {
		a.pending[key] = &requests{done: make(chan struct{})}
	}

	add(a.pending[key])
	a.queue.AddAfter(key, delay)

	return a.pending[key].done
}

// work hands out turns until the agenda is closed. A turn returns how soon it wants another, or zero for no sooner
// than usual.
func (a *agenda) work(hand func(key events.Key, turn func()), take func(events.Key, *notes) time.Duration) {
	for key, closed := a.queue.Get(); !closed; key, closed = a.queue.Get() {
		hand(key, func() { a.attend(key, take) })
	}
}

func (a *agenda) attend(key events.Key, take func(events.Key, *notes) time.Duration) {
	notes := a.begin(key)

	switch again := take(key, notes); {
	case again == forget:
		a.mutex.Lock()
		delete(a.notes, key)
		a.mutex.Unlock()
	case again > 0:
		a.queue.AddAfter(key, again)
	default:
		a.queue.AddAfter(key, time.Until(notes.refreshAt))
	}

	if notes.done != nil {
		close(notes.done)
	}

	a.queue.Done(key)
}

func (a *agenda) begin(key events.Key) *notes {
	a.mutex.Lock()
	defer a.mutex.Unlock()

	own, now := a.notes[key], time.Now()
	if own == nil {
		own = &notes{}
		a.notes[key] = own
	}

	own.requests = requests{changedAt: own.changedAt}
	if pending := a.pending[key]; pending != nil {
		own.requests, own.changedAt = *pending, later(own.changedAt, pending.changedAt)
		delete(a.pending, key)
	}

	if own.notBefore = later(own.notBefore, own.askedAt); !now.Before(own.refreshAt) {
		own.notBefore = later(own.notBefore, now.Add(-a.refresh/listingsPerRefresh))
		own.refreshAt, own.settled = now.Add(wait.Jitter(a.refresh, refreshJitter)), settlement{}
	}

	return own
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}

	return b
}
