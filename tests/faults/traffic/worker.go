package traffic

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

// The number of names in each collection. They are reused, so the state stays small however long a run is.
const (
	hotKeys    = 3
	spreadKeys = 40
	secretKeys = 4
	setKeys    = 6
	// rememberedLists is how far back, in its own lists of a collection, a worker reads and restores.
	rememberedLists = 16
)

var colours = []string{"red", "green", "blue"}

// worker is one client. It makes one call at a time, mostly to its own gateway, so one that hangs holds up only some.
type worker struct {
	*Traffic

	name    string
	gateway int
	random  *rand.Rand
	pace    *time.Ticker
	// seen is the version at which the worker last saw each object, or zero if it was absent.
	seen map[Key]int64
	// listed holds the versions of its latest lists of each collection.
	listed   map[Key][]int64
	families int
}

// steps are what a worker does, and how often.
var steps = []struct {
	weight int
	take   func(*worker, context.Context)
}{
	{36, func(w *worker, ctx context.Context) { w.touch(ctx, w.pick(w.keys, "hot", hotKeys)) }},
	{30, func(w *worker, ctx context.Context) { w.touch(ctx, w.pick(w.keys, "spread", spreadKeys)) }},
	{6, func(w *worker, ctx context.Context) { w.touch(ctx, w.pick(w.secrets, "secret", secretKeys)) }},
	{10, func(w *worker, ctx context.Context) { w.touch(ctx, w.pick(w.sets, "member", setKeys)) }},
	{12, func(w *worker, ctx context.Context) { w.list(ctx, oneOf(w.random, w.keys, w.sets, w.sets, w.secrets)) }},
	{3, (*worker).changeSet},
	{2, (*worker).raiseFamily},
	{1, (*worker).useToken},
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (w *worker) run(ctx context.Context) {
	defer w.pace.Stop()
	var deck []int
	for i, step := range steps {
		for range step.weight {
			deck = append(deck, i)
		}
	}
	// Dealing from a deck, rather than rolling dice, gives even a short run some of everything.
	for {
		w.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, i := range deck {
			if ctx.Err() != nil {
				return
			}
			steps[i].take(w, ctx)
		}
	}
}

// call waits for the worker's turn, and makes a call to its gateway.
func (w *worker) call(ctx context.Context, call Call, how manner) *Call {
	<-w.pace.C
	call.Gateway = w.gateway
	w.do(ctx, &call, how)
	return &call
}

func (w *worker) pick(collection Key, prefix string, count int) Key {
	return collection.Named(fmt.Sprintf("%s-%d", prefix, w.random.IntN(count)))
}

// touch reads or writes one object. What the worker knows of it is often out of date, so many writes are refused.
func (w *worker) touch(ctx context.Context, key Key) {
	asked := Call{Key: key, Verb: oneOf(w.random, Get, Get, Get, Get, Update, Update, Update, Patch, Patch, Delete)}
	if w.seen[key] == 0 && asked.Verb != Get && w.random.IntN(4) > 0 {
		asked.Verb = Create
	}
	// The checkers hold no key to a sealed body. They know it only if one write sent all of it.
	if asked.Verb == Patch && key.Resource == Secrets {
		asked.Verb = Update
	}
	if (asked.Verb == Update || asked.Verb == Delete) && w.random.IntN(2) == 0 {
		if w.random.IntN(2) == 0 {
			w.remember(w.call(ctx, Call{Verb: Get, Key: key}, manner{}))
		}
		asked.At = w.seen[key]
	}
	if asked.Verb != Get && asked.Verb != Delete {
		asked.Sent.Colour = oneOf(w.random, colours...)
	}
	w.remember(w.call(ctx, asked, manner{keyed: w.random.IntN(3) == 0, insist: w.random.IntN(3) == 0}))
}

func (w *worker) remember(call *Call) {
	switch {
	case call.Outcome == Acknowledged, call.Code == http.StatusNotFound:
		w.seen[call.Key] = call.Version
	case call.Verb == Create && call.Code == http.StatusConflict:
		w.seen[call.Key] = 1 // It exists, at some other version than this.
	}
}

func (w *worker) list(ctx context.Context, collection Key) {
	asked := Call{Verb: List, Key: collection, Sent: Content{Colour: oneOf(w.random, "", "", colours[0])}}
	earlier := w.listed[collection]
	if len(earlier) > 0 && w.random.IntN(3) == 0 {
		asked.At = oneOf(w.random, earlier...)
	}
	pageSize := 2
	if collection == w.keys {
		pageSize = spreadKeys / 4
	}
	if call := w.call(ctx, asked, manner{pageSize: oneOf(w.random, 0, pageSize)}); call.Outcome == Acknowledged {
		w.listed[collection] = append(earlier[max(0, len(earlier)-rememberedLists):], call.Version)
	}
}

// changeSet changes many objects with one command.
func (w *worker) changeSet(ctx context.Context) {
	if earlier := w.listed[w.sets]; len(earlier) > 0 && w.random.IntN(3) > 0 {
		w.call(ctx, Call{Verb: Restore, Key: w.sets, At: oneOf(w.random, earlier...)}, manner{})
	} else {
		w.call(ctx, Call{Verb: Clear, Key: w.sets, Sent: Content{Colour: oneOf(w.random, "", colours[0])}}, manner{})
	}
}

// raiseFamily gives the controllers work: an owner and its dependents, and then no owner.
func (w *worker) raiseFamily(ctx context.Context) {
	w.families++
	key := w.owned.Named(fmt.Sprintf("%s-%d", w.name, w.families))
	owner := w.call(ctx, Call{Verb: Create, Key: key}, manner{})
	if owner.Outcome != Acknowledged {
		return
	}
	for i := range 2 {
		dependent := key.Named(fmt.Sprintf("%s.%d", key.Name, i))
		w.call(ctx, Call{Verb: Create, Key: dependent, Sent: Content{Owner: owner.Objects[0].Value().UID}}, manner{})
	}
	w.call(ctx, Call{Verb: Delete, Key: key}, manner{foreground: w.random.IntN(2) == 0})
}

// useToken mints a token, and reads, writes and watches with it on every gateway, before and after revoking it.
func (w *worker) useToken(ctx context.Context) {
	<-w.pace.C
	mint := &Call{Verb: Mint, Key: Key{Resource: Tokens}, Gateway: w.gateway}
	token := w.do(ctx, mint, manner{}).Get("token").Str
	if mint.Outcome != Acknowledged {
		return
	}
	w.record(func(history *History) { history.Tokens = append(history.Tokens, token) })

	watch := &Watch{Gateway: w.random.IntN(len(w.client.Gateways)), Token: mint.Key.Name, Collection: w.keys}
	w.watching.Go(func() { w.connect(ctx, watch, connection{token: token, seconds: 3}) })

	// These do not wait their turn: it is right after an acknowledgement that a gateway may be behind.
	use := func() {
		for gateway := range w.client.Gateways {
			call := Call{Verb: oneOf(w.random, Get, Patch), Key: w.pick(w.keys, "spread", spreadKeys)}
			call.Gateway, call.Token, call.Sent.Colour = gateway, mint.Key.Name, oneOf(w.random, colours...)
			w.do(ctx, &call, manner{token: token})
		}
	}
	use()
	w.call(ctx, Call{Verb: Revoke, Key: mint.Key}, manner{})
	use()
}
