package builder

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/builder/job"
)

const (
	// pause is how long a build is left alone after an attempt, by when the state has usually shown what became of it.
	pause = time.Second
	// pace lets one review cover a burst of changes.
	pace = 20 * time.Millisecond
	// maxRefusals is how many builds are being failed at once. They wait for no place among those that run.
	maxRefusals = 8
	pingTimeout = 5 * time.Second
)

// dispatcher decides which builds to claim, and which to let go of. One goroutine uses it.
type dispatcher struct {
	*shift

	// attempts are by the build's uid.
	attempts map[string]*attempt
	finished chan *attempt
	working  sync.WaitGroup
	// served is when each project with a waiting build last had one claimed here.
	served map[string]time.Time
	// engineDown is only there to log a change.
	engineDown bool
}

// attempt is this builder's try at one build.
type attempt struct {
	key     events.Key
	refused bool
	stop    context.CancelCauseFunc
	// ended is zero while it is under way.
	ended time.Time
}

func newDispatcher(s *shift) *dispatcher {
	return &dispatcher{shift: s, attempts: map[string]*attempt{}, finished: make(chan *attempt), served: map[string]time.Time{}}
}

func (d *dispatcher) run(ctx context.Context) {
	defer d.working.Wait()

	for poll := time.Tick(pause); ctx.Err() == nil; {
		d.review(ctx)

		select {
		case done := <-d.finished:
			done.ended = time.Now()
		case <-d.link.Changes():
			d.settle()
		case <-poll:
		case <-ctx.Done():
		}
	}
}

func (d *dispatcher) settle() {
	for settled := time.After(pace); ; {
		select {
		case <-d.link.Changes():
		case <-settled:
			return
		}
	}
}

func (d *dispatcher) review(ctx context.Context) {
	view := d.link.View()

	for uid, begun := range d.attempts {
		if record := view.Get(begun.key); record == nil || record.UID != uid || build.IsWithdrawn(record) {
			begun.stop(errWithdrawn)
		}

		if !begun.ended.IsZero() && time.Since(begun.ended) > pause {
			delete(d.attempts, uid)
		}
	}

	var waiting []*kinds.Record

	for record := range view.Scan(kinds.Query{Scope: events.Scope{Resource: build.Builds}}) {
		if d.attempts[record.UID] != nil || build.IsWithdrawn(record) {
			continue
		}

		refusal := d.Runner.Refuses(kinds.Parsed[buildv1.Build](record))

		switch {
		case build.HolderOf(record) == d.id:
			d.begin(ctx, record, errUnattended)
		case refusal == nil:
			waiting = append(waiting, record)
		case d.count(func(a *attempt) bool { return a.refused }) < maxRefusals:
			d.begin(ctx, record, refusal)
		}
	}

	d.fill(ctx, waiting)
}

// fill gives each free place to the project that has the fewest, and of several to the one that was served longest ago.
// A project's own builds go oldest first.
func (d *dispatcher) fill(ctx context.Context, waiting []*kinds.Record) {
	buildsWaiting.Set(float64(len(waiting)))

	free := d.Concurrency - d.count(func(a *attempt) bool { return !a.refused })
	if free <= 0 || len(waiting) == 0 || !d.isEngineUp(ctx) {
		return
	}

	places, served := map[string]int{}, map[string]time.Time{}

	for _, record := range waiting {
		served[record.Key.Namespace] = d.served[record.Key.Namespace]
	}

	for _, begun := range d.attempts {
		if begun.ended.IsZero() && !begun.refused {
			places[begun.key.Namespace]++
		}
	}

	for d.served = served; free > 0 && len(waiting) > 0; free-- {
		next := slices.MinFunc(waiting, func(a, b *kinds.Record) int {
			x, y := a.Key.Namespace, b.Key.Namespace

			return cmp.Or(cmp.Compare(places[x], places[y]), served[x].Compare(served[y]), byAge(a, b))
		})
		waiting = slices.DeleteFunc(waiting, func(record *kinds.Record) bool { return record == next })
		served[next.Key.Namespace] = time.Now()
		places[next.Key.Namespace]++

		d.begin(ctx, next, nil)
	}
}

func byAge(a, b *kinds.Record) int {
	const created = "metadata.creationTimestamp"

	return cmp.Or(strings.Compare(a.Get(created).Str, b.Get(created).Str), cmp.Compare(a.Position, b.Position))
}

// count looks only at attempts that are under way.
func (d *dispatcher) count(matches func(*attempt) bool) (count int) {
	for _, begun := range d.attempts {
		if begun.ended.IsZero() && matches(begun) {
			count++
		}
	}

	return count
}

func (d *dispatcher) isEngineUp(ctx context.Context) bool {
	if d.Ping == nil {
		return true
	}

	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()

	err := d.Ping(ctx)
	if err != nil && !d.engineDown {
		slog.WarnContext(ctx, "the engine does not answer; no build is claimed until it does", "error", err)
	}

	d.engineDown = err != nil

	return !d.engineDown
}

// begin runs a build, or fails it at once if there is a refusal.
func (d *dispatcher) begin(tenure context.Context, record *kinds.Record, refusal *job.Error) {
	ctx, stop := context.WithCancelCause(tenure)
	begun := &attempt{key: record.Key, refused: refusal != nil, stop: stop}
	d.attempts[record.UID] = begun

	d.working.Go(func() {
		defer stop(nil)

		(&errand{shift: d.shift, record: record}).carryOut(ctx, refusal)

		select {
		case d.finished <- begun:
		case <-tenure.Done():
		}
	})
}
