// Package servicetest runs any number of gateways, handlers, projectors and controllers inside a test. Each has
// a log, a bus and a store of its own, as separate processes would, over a real Postgres and a real NATS server.
//
// A package that uses it needs a TestMain that calls [localtest.Main].
package servicetest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/controller"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/handler"
	"github.com/decklog/decklog/services/projector"
)

// Cluster is what the processes of one installation share. A copy with other URLs starts processes that reach
// the same servers another way.
type Cluster struct {
	DatabaseURL, NATSURL string
	NATS                 *localtest.Broker
	// Login is the setting of the gateways that are started from here on.
	Login login.Config

	tb          testing.TB
	key         *seal.Key
	credentials credentials.Dir
}

// New returns a cluster on an empty database, with no process running yet.
func New(tb testing.TB) *Cluster {
	tb.Helper()

	return NewOn(tb, localtest.Database(tb))
}

// NewOn is [New] on a database that the caller provides.
func NewOn(tb testing.TB, databaseURL string) *Cluster {
	tb.Helper()

	broker, dir := localtest.NATS(tb), credentials.Dir(tb.TempDir())

	key, err := dir.Initialise(false)
	Check(tb, err)
	Check(tb, log.Migrate(tb.Context(), databaseURL, key))

	return &Cluster{DatabaseURL: databaseURL, NATSURL: broker.URL, NATS: broker, tb: tb, key: key, credentials: dir}
}

// Log opens the log by itself, as a tool would. It is closed when the test ends.
func (c *Cluster) Log() *log.Log {
	c.tb.Helper()

	record, err := log.Open(c.tb.Context(), c.DatabaseURL, c.key)
	Check(c.tb, err)
	c.tb.Cleanup(record.Close)

	return record
}

// Process stands for one process. It is stopped when the test ends.
type Process struct {
	Log   *log.Log
	Bus   *bus.Bus
	Store *state.Store
	// Stop drains the process as SIGTERM would. It may be repeated.
	Stop func()
}

// Start runs a service in a new process, whose store follows the log.
func (c *Cluster) Start(service func(context.Context, *Process) error) *Process {
	c.tb.Helper()

	var (
		process = &Process{}
		running sync.WaitGroup
		err     error
	)

	process.Log, err = log.Open(c.tb.Context(), c.DatabaseURL, c.key)
	Check(c.tb, err)
	process.Store, err = state.Load(c.tb.Context(), process.Log)
	Check(c.tb, err)
	process.Bus, err = bus.Connect(c.NATSURL, c.key)
	Check(c.tb, err)

	_ = process.Bus.Ready(c.tb.Context()) // this creates the queue, unless the test has stopped NATS

	ctx, cancel := context.WithCancel(context.WithoutCancel(c.tb.Context()))
	heads := process.Bus.Heads(ctx)

	running.Go(func() { process.Store.Follow(ctx, heads, 0) })
	running.Go(func() {
		if err := service(ctx, process); err != nil {
			c.tb.Errorf("a service failed: %v", err)
		}
	})

	process.Stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		process.Bus.Close()
		process.Log.Close()
	})
	c.tb.Cleanup(process.Stop)

	return process
}

// Bystander starts a process that runs no service, through which a test can look and send commands.
func (c *Cluster) Bystander() *Process {
	c.tb.Helper()

	return c.Start(func(context.Context, *Process) error { return nil })
}

// Handler starts a handler, and returns once the initial objects exist.
func (c *Cluster) Handler() *Process {
	c.tb.Helper()

	process := c.Start(func(ctx context.Context, p *Process) error {
		return handler.Run(ctx, handler.Config{Log: p.Log, Store: p.Store, Bus: p.Bus})
	})
	process.Await(c.tb, "the initial objects", func(snapshot *state.Snapshot) bool { return snapshot.Position > 0 })

	return process
}

// Projector starts a projector.
func (c *Cluster) Projector() *Process {
	c.tb.Helper()

	return c.Start(func(ctx context.Context, p *Process) error {
		return projector.Run(ctx, projector.Config{Log: p.Log, Bus: p.Bus})
	})
}

// Controller starts a controller.
func (c *Cluster) Controller() *Process {
	c.tb.Helper()

	return c.Start(func(ctx context.Context, p *Process) error {
		return controller.Run(ctx, controller.Config{Store: p.Store, Bus: p.Bus, Artifacts: artifact.NewStore(p.Log)})
	})
}

// Serve starts all that a client needs, in a new cluster: a handler, a controller and the gateway that it returns.
func Serve(tb testing.TB) *Gateway {
	tb.Helper()

	cluster := New(tb)
	cluster.Handler()
	cluster.Controller()

	return cluster.Gateway()
}

// Latest returns a snapshot that holds every acknowledged write.
func (p *Process) Latest(tb testing.TB) *state.Snapshot {
	tb.Helper()

	snapshot, err := p.Store.Latest(tb.Context())
	Check(tb, err)

	return snapshot
}

// Await returns the first snapshot, from the latest on, of which holds is true.
func (p *Process) Await(tb testing.TB, what string, holds func(*state.Snapshot) bool) *state.Snapshot {
	tb.Helper()

	snapshot := p.Latest(tb)

	for timeout := time.After(Patience); !holds(snapshot); snapshot = p.Store.Current() {
		select {
		case <-snapshot.Superseded():
		case <-timeout:
			tb.Fatalf("gave up waiting for %s, at position %d", what, snapshot.Position)
		}
	}

	return snapshot
}

// Events returns the log after a position.
func (p *Process) Events(tb testing.TB, after events.Position) (found []events.Event) {
	tb.Helper()

	for span := (log.Span{After: after, Through: p.Latest(tb).Position}); ; span.After = found[len(found)-1].Position {
		page, err := p.Log.Page(tb.Context(), span)
		if Check(tb, err); len(page) == 0 {
			return found
		}

		found = append(found, page...)
	}
}

// Exec runs SQL behind decklog's back, and past the guard on events.
func (p *Process) Exec(tb testing.TB, statement string) {
	tb.Helper()

	_, err := p.Log.Pool().Exec(tb.Context(), localtest.Unguarded(statement))
	Check(tb, err)
}
