package imports

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/projections/state"
)

const (
	// workers streams are imported at a time, and workersPerProject of one project, whose registries may all hang.
	workers           = 8
	workersPerProject = 2
	crowdedDelay      = 250 * time.Millisecond

	// A source that has failed is tried again after firstRetry, and then after twice as long each time, up to the
	// interval of scheduled imports.
	firstRetry = 10 * time.Second
	lastRetry  = 24 * time.Hour
)

// task is the imports of one stream on one occasion.
type task struct {
	stream   events.Key
	occasion image.Occasion
}

// agenda knows when each stream is next looked at. It is not stored: a new one tries what has failed soon, and spreads
// the scheduled tags over one interval.
type agenda struct {
	Config

	queue   workqueue.TypedDelayingInterface[task]
	backoff workqueue.TypedRateLimiter[task]

	mutex sync.Mutex
	// busy counts the tasks in progress, by project.
	busy map[string]int
}

func newAgenda(with Config) *agenda {
	return &agenda{
		Config: with, queue: workqueue.NewTypedDelayingQueue[task](), busy: map[string]int{},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[task](firstRetry, lastRetry),
	}
}

// keep works until ctx ends or the log is lost track of.
func (a *agenda) keep(ctx context.Context) error {
	var working sync.WaitGroup

	ctx, cancel := context.WithCancel(ctx)

	defer working.Wait()
	defer a.queue.ShutDown()
	defer cancel()

	for range workers {
		working.Go(func() { a.work(ctx) })
	}

	return a.notice(ctx)
}

// notice plans for the streams as they stand, and then for each change.
func (a *agenda) notice(ctx context.Context) error {
	snapshot := a.Store.Current()
	watch := func(resource string) *state.Cursor {
		return a.Store.Watch(snapshot, events.Scope{Resource: resource}, snapshot.Position)
	}

	streams, secrets, settings := watch(image.Streams), watch("secrets"), watch(config.Images)
	defer streams.Close()
	defer secrets.Close()
	defer settings.Close()

	a.planAll("", firstRetry)

	for {
		var ready *state.Cursor

		select {
		case <-ctx.Done():
			return nil
		case <-streams.Ready():
			ready = streams
		case <-secrets.Ready():
			ready = secrets
		case <-settings.Ready():
			ready = settings
		}

		changes, err := ready.Next(ctx)
		if err != nil {
			return err
		}

		for _, change := range changes {
			a.consider(change)
		}
	}
}

// consider has what failed tried at once after a change that may have mended it.
func (a *agenda) consider(change state.Change) {
	switch key := change.Record.Key; {
	case change.Removed:
	case key.Resource == image.Streams:
		interval := config.ImportInterval(a.Store.Current())
		a.plan(change.Record, min(firstRetry, interval), interval)
	case key.Resource == config.Images, image.IsPullSecret(change.Record):
		a.planAll(key.Namespace, 0)
	}
}

func (a *agenda) planAll(project string, retry time.Duration) {
	snapshot := a.Store.Current()
	interval := config.ImportInterval(snapshot)

	for stream := range snapshot.Scan(kinds.Query{Scope: events.Scope{Resource: image.Streams, Namespace: project}}) {
		a.plan(stream, retry, rand.N(interval)) //nolint:gosec // it only spreads the load
	}
}

// plan never puts a task off: the queue keeps the earlier of two times.
func (a *agenda) plan(stream *kinds.Record, retry, scheduled time.Duration) {
	delays := map[image.Occasion]time.Duration{image.Failed: retry, image.Scheduled: scheduled}

	for _, occasion := range image.Occasions(stream) {
		a.queue.AddAfter(task{stream.Key, occasion}, delays[occasion])
	}
}

func (a *agenda) work(ctx context.Context) {
	for {
		job, shutDown := a.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}

		if a.enter(job.stream.Namespace, 1) {
			a.perform(ctx, job)
			a.enter(job.stream.Namespace, -1)
		} else {
			a.queue.AddAfter(job, crowdedDelay)
		}

		a.queue.Done(job)
	}
}

// enter changes the count of a project's tasks, unless that would make too many.
func (a *agenda) enter(project string, change int) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()

	if a.busy[project]+change > workersPerProject {
		return false
	}

	if a.busy[project] += change; a.busy[project] == 0 {
		delete(a.busy, project)
	}

	return true
}

// perform runs a task, and plans its repeat if the stream still has that occasion.
func (a *agenda) perform(ctx context.Context, job task) {
	err := a.importDue(ctx, job)
	if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
		slog.WarnContext(ctx, "cannot import into an image stream; will try again", "stream", job.stream, "error", err)
	}

	snapshot := a.Store.Current()

	switch stream := snapshot.Get(job.stream); {
	case stream == nil || !slices.Contains(image.Occasions(stream), job.occasion):
		a.backoff.Forget(job)
	case job.occasion == image.Scheduled:
		a.queue.AddAfter(job, config.ImportInterval(snapshot))
	default:
		a.queue.AddAfter(job, min(a.backoff.When(job), config.ImportInterval(snapshot)))
	}
}

func (a *agenda) importDue(ctx context.Context, job task) (failure error) {
	stream := a.Store.Current().Get(job.stream)
	if stream == nil || stream.Deleting {
		return nil
	}

	for _, errand := range image.Due(stream, job.occasion) {
		command, err := run(ctx, a.Builders.AskBuilder, kinds.ReadAs(&kinds.Subject{System: true}, a.Store.Current()), errand)
		if err != nil {
			return err
		}

		// A scheduled import has no cause in the log.
		if command.Actor, command.Options = importer, importerOptions; job.occasion == image.Wanted {
			command.Cause = stream.Position
		}

		failure = cmp.Or(failure, a.record(ctx, command.Issued(time.Now())))
	}

	return failure
}

func (a *agenda) record(ctx context.Context, command *events.Command) error {
	// Most scheduled imports find nothing new, and that is found out here, without a command.
	if rehearsal := engine.Decide(a.Store.Registry(), command, a.Store.Current()); len(rehearsal.Events) == 0 {
		return cmp.Or(rehearsal.Fault, rehearsal.Outcome.Err())
	}

	outcome, err := a.Bus.Submit(ctx, command)
	if err != nil {
		return err
	}

	_, err = a.Store.Latest(ctx)

	return cmp.Or(outcome.Err(), err)
}
