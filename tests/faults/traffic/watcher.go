package traffic

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/tidwall/gjson"
)

const (
	reconnectDelay = 50 * time.Millisecond
	// longestRewind is how many positions a watcher may go back, to have the past replayed.
	longestRewind = 1000
)

// watcher follows a collection for the whole run, over one short connection after another, each to the next gateway.
type watcher struct {
	*Traffic

	collection Key
	colour     string
	random     *rand.Rand
	// gate is held by whoever keeps this watcher from reading.
	gate sync.RWMutex
}

// connection is how one watch is made.
type connection struct {
	token   string
	seconds int
	// quiet asks for no bookmarks.
	quiet bool
	// hangUpAfter is a number of events, or zero to read to the end.
	hangUpAfter int
	// goal, once it is set, is a version at which to hang up.
	goal func() int64
	gate *sync.RWMutex
}

// run returns once the watcher has seen the run's last version, or ctx ends.
func (w *watcher) run(ctx context.Context) {
	var reached int64
	for gateway := w.random.IntN(len(w.client.Gateways)); ; gateway = (gateway + 1) % len(w.client.Gateways) {
		watch := &Watch{Gateway: gateway, Collection: w.collection, Colour: w.colour, From: reached, Resumed: reached != 0}
		how := connection{seconds: 1, goal: w.last.Load, gate: &w.gate}
		if w.last.Load() == 0 {
			w.vary(watch, &how)
		}
		reached = max(w.connect(ctx, watch, how), watch.From)
		if watch.Code == http.StatusGone {
			reached = 0
		}
		if last := w.last.Load(); last != 0 && reached >= last {
			return
		}
		select {
		case <-time.After(reconnectDelay):
		case <-ctx.Done():
			w.record(func(history *History) {
				history.Stranded = append(history.Stranded, fmt.Sprintf("%s got to %d of %d", watch, reached, w.last.Load()))
			})
			return
		}
	}
}

func (w *watcher) vary(watch *Watch, how *connection) {
	how.seconds, how.quiet = 1+w.random.IntN(w.config.WatchSeconds), w.random.IntN(4) == 0
	how.hangUpAfter = oneOf(w.random, 0, 0, 1+w.random.IntN(50))
	switch w.random.IntN(16) {
	case 0:
		watch.From, watch.Resumed = 0, false
	case 1:
		watch.From, watch.Resumed = max(0, watch.From-w.random.Int64N(longestRewind)), false
	}
}

func (c connection) path(watch *Watch) string {
	query := selector(watch.Colour)
	query.Set("watch", "true")
	query.Set("timeoutSeconds", strconv.Itoa(c.seconds))
	query.Set("allowWatchBookmarks", strconv.FormatBool(!c.quiet || watch.From == 0))
	if watch.From == 0 {
		query.Set("sendInitialEvents", "true")
		query.Set("resourceVersionMatch", "NotOlderThan")
	} else {
		query.Set("resourceVersion", strconv.FormatInt(watch.From, 10))
	}
	return watch.Collection.Path() + "?" + query.Encode()
}

// connect records one watch, which begins with the state if it is from zero. It returns the last version seen.
func (t *Traffic) connect(ctx context.Context, watch *Watch, how connection) (reached int64) {
	var state *Call
	if watch.From == 0 {
		state = &Call{Verb: List, Key: watch.Collection, Sent: Content{Colour: watch.Colour}}
		state.Gateway, state.Token = watch.Gateway, watch.Token
		t.begin(state)
	}
	response, err := t.client.open(ctx, t.client.streams,
		request{gateway: watch.Gateway, method: http.MethodGet, path: how.path(watch), token: how.token})
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	t.record(func(history *History) {
		watch.ID, history.Watches = len(history.Watches), append(history.Watches, watch)
	})
	if response.StatusCode != http.StatusOK {
		watch.Code = response.StatusCode
		return 0
	}

	for lines := bufio.NewReader(response.Body); how.wantsMore(watch, reached); {
		// A line that was cut short comes with an error.
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		change, body := Change(strings.Clone(gjson.Get(line, "type").Str)), gjson.Get(line, "object")
		if change == "ERROR" {
			watch.Code = int(body.Get("code").Int())
			break
		}
		object := ParseObject(watch.Collection.Resource, body)
		switch {
		case state == nil:
			watch.Events = append(watch.Events, Event{change, unique.Make(object)})
			reached = object.Version
		case change == Bookmark:
			state.End, state.Outcome, state.Code = time.Since(t.history.Began), Acknowledged, http.StatusOK
			state.Version, watch.From, reached, state = object.Version, object.Version, object.Version, nil
		default:
			state.Objects = append(state.Objects, unique.Make(object))
		}
	}
	return reached
}

// wantsMore waits while the watcher is stalled.
func (c connection) wantsMore(watch *Watch, reached int64) bool {
	if c.gate == nil {
		return true
	}
	c.gate.RLock()
	defer c.gate.RUnlock()
	goal := c.goal()
	return (goal == 0 || reached < goal) && (c.hangUpAfter == 0 || len(watch.Events) < c.hangUpAfter)
}
