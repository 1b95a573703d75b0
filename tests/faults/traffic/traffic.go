// Package traffic runs seeded clients against an installation's gateways, and records all that they see: each call
// with its start and its end, and each event of each watch. Package check judges that record.
//
// A seed fixes each client's dice. What it then sends also depends on the replies, so no two runs are the same.
package traffic

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

const (
	workers = 12
	// pulseInterval is the precision of [Traffic.AwaitWrite] while every worker is stuck in a call.
	pulseInterval = 100 * time.Millisecond
)

// LedgerPath is where checkpoints and proofs are served.
const LedgerPath = "/history/v1/ledger"

// Config says where to send traffic, and how much.
type Config struct {
	Target

	Seed uint64
	// Rate is the workers' calls a second, when nothing holds them up. The default is 150.
	Rate int
	// WatchSeconds is the longest that a watcher stays with one gateway. The default is 10.
	WatchSeconds int
	// CheckpointInterval is how often the ledger's head is kept. The default is 2 seconds.
	CheckpointInterval time.Duration
}

// Traffic is a run in progress.
type Traffic struct {
	config Config
	client *Client
	// Single objects are read and written in keys, secrets and sets; whole commands aim at sets; owned is for owners.
	keys, secrets, sets, owned Key

	stopCalling, stopWatching context.CancelFunc
	calling, watching         sync.WaitGroup
	watchers                  []*watcher
	// last is the version that watchers must reach. It is zero until the calls have stopped.
	last atomic.Int64

	mutex   sync.Mutex
	history History
	// acknowledgements are the writes that began later than any acknowledged before. written is closed at the next.
	acknowledgements []*Call
	written          chan struct{}
}

// Start makes the run's namespaces through the first gateway, and starts the clients.
func Start(ctx context.Context, config Config) (*Traffic, error) {
	config.Rate, config.WatchSeconds = cmp.Or(config.Rate, 150), cmp.Or(config.WatchSeconds, 10)
	config.CheckpointInterval = cmp.Or(config.CheckpointInterval, 2*time.Second)
	client, err := config.Dial()
	if err != nil {
		return nil, err
	}
	name := "run-" + strings.ToLower(cryptorand.Text()[:6])
	t := &Traffic{
		config: config, client: client, written: make(chan struct{}),
		history: History{Name: name, Began: time.Now(), Canary: cryptorand.Text()},
		keys:    Key{Resource: ConfigMaps, Namespace: name + "-keys"},
		secrets: Key{Resource: Secrets, Namespace: name + "-keys"},
		sets:    Key{Resource: ConfigMaps, Namespace: name + "-sets"},
		owned:   Key{Resource: ConfigMaps, Namespace: name + "-owned"},
	}
	for _, collection := range []Key{t.keys, t.sets, t.owned} {
		answer, err := client.send(ctx, request{
			method: http.MethodPost, path: Key{Resource: Namespaces}.Path(),
			body: fmt.Appendf(nil, `{"metadata":{"name":%q}}`, collection.Namespace),
		})
		if err != nil {
			return nil, fmt.Errorf("create a namespace: %w", err)
		}
		if answer.code != http.StatusCreated {
			return nil, fmt.Errorf("create a namespace: %d %s", answer.code, answer.body)
		}
	}
	t.startWatchers(ctx)
	t.startCallers(ctx)
	return t, nil
}

func (t *Traffic) dice(client int) *rand.Rand {
	return rand.New(rand.NewPCG(t.config.Seed, uint64(client))) //nolint:gosec // A seed must repeat its choices.
}

func (t *Traffic) startWatchers(ctx context.Context) {
	ctx, t.stopWatching = context.WithCancel(ctx)
	t.watchers = []*watcher{
		{collection: t.keys},
		{collection: t.keys},
		{collection: t.keys, colour: colours[0]},
		{collection: t.secrets, colour: colours[1]},
		{collection: t.sets},
		{collection: t.owned},
	}
	for i, w := range t.watchers {
		w.Traffic, w.random = t, t.dice(workers+i)
		t.watching.Go(func() { w.run(ctx) })
	}
}

func (t *Traffic) startCallers(ctx context.Context) {
	ctx, t.stopCalling = context.WithCancel(ctx)
	for i := range workers {
		w := &worker{
			Traffic: t, name: fmt.Sprintf("worker-%d", i), gateway: i % len(t.client.Gateways), random: t.dice(i),
			pace: time.NewTicker(workers * time.Second / time.Duration(t.config.Rate)),
			seen: map[Key]int64{}, listed: map[Key][]int64{},
		}
		t.calling.Go(func() { w.run(ctx) })
	}
	// The pulse waits for no reply, so some write is always about to find out whether writes work.
	t.every(ctx, pulseInterval, func(beat int) {
		key := t.keys.Named(fmt.Sprintf("pulse-%d", beat%spreadKeys))
		call := &Call{Verb: Patch, Key: key, Gateway: beat % len(t.client.Gateways), Sent: Content{Colour: colours[2]}}
		if t.do(ctx, call, manner{}); call.Code == http.StatusNotFound {
			t.do(ctx, &Call{Verb: Create, Key: key, Gateway: call.Gateway, Sent: Content{Colour: colours[2]}}, manner{})
		}
	})
	t.every(ctx, t.config.CheckpointInterval, func(beat int) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if signed, err := t.client.Read(ctx, beat%len(t.client.Gateways), LedgerPath+"/checkpoint"); err == nil {
			t.record(func(history *History) { history.Checkpoints = append(history.Checkpoints, string(signed)) })
		}
	})
}

// every starts a function at each interval, whether or not the one before has returned.
func (t *Traffic) every(ctx context.Context, interval time.Duration, act func(beat int)) {
	t.calling.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for beat := 0; ; beat++ {
			select {
			case <-ticker.C:
				t.calling.Go(func() { act(beat) })
			case <-ctx.Done():
				return
			}
		}
	})
}

func (t *Traffic) record(change func(*History)) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	change(&t.history)
}

func (t *Traffic) acknowledged(write *Call) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if count := len(t.acknowledgements); count == 0 || write.Start > t.acknowledgements[count-1].Start {
		t.acknowledgements = append(t.acknowledgements, write)
		close(t.written)
		t.written = make(chan struct{})
	}
}

// AwaitWrite waits until a write that was sent after a moment has been acknowledged, and returns how long after that
// moment the first such acknowledgement came. So it may be called long after the moment.
func (t *Traffic) AwaitWrite(ctx context.Context, since time.Time) (time.Duration, error) {
	from := since.Sub(t.history.Began)
	for {
		t.mutex.Lock()
		first, _ := slices.BinarySearchFunc(t.acknowledgements, from,
			func(write *Call, from time.Duration) int { return cmp.Compare(write.Start, from) })
		found, written := t.acknowledgements[first:], t.written
		t.mutex.Unlock()
		if len(found) > 0 {
			return found[0].End - from, nil
		}
		select {
		case <-written:
		case <-ctx.Done():
			return 0, fmt.Errorf("no write was acknowledged in %s: %w", time.Since(since).Round(time.Millisecond), ctx.Err())
		}
	}
}

// Calls returns how many calls have been made so far.
func (t *Traffic) Calls() (count int) {
	t.record(func(history *History) { count = len(history.Calls) })
	return count
}

// StallWatcher makes the watcher of the busiest collection stop reading, with its connection open, until resume is called.
func (t *Traffic) StallWatcher() (resume func()) {
	gate := &t.watchers[0].gate
	gate.Lock()
	return sync.OnceFunc(gate.Unlock)
}

// Stop ends the calls, lets the watchers catch up, and returns the record. Every gateway should be running and no
// watcher stalled. Those that have not caught up when ctx ends are recorded as stranded.
func (t *Traffic) Stop(ctx context.Context) *History {
	defer t.client.Close()
	defer t.stopWatching()
	defer context.AfterFunc(ctx, t.stopWatching)()

	t.stopCalling()
	t.calling.Wait()
	t.history.Lasted, t.history.Owned = time.Since(t.history.Began), t.owned
	for gateway := 0; t.last.Load() == 0 && ctx.Err() == nil; gateway = (gateway + 1) % len(t.client.Gateways) {
		if list, err := t.client.Read(ctx, gateway, t.sets.Path()); err == nil {
			t.last.Store(gjson.GetBytes(list, "metadata.resourceVersion").Int())
		} else {
			time.Sleep(reconnectDelay)
		}
	}
	t.watching.Wait()
	return &t.history
}
