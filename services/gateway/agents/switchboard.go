// Package agents is the gateway's end of the link to agents and builders: their lines, leases, reports and
// manifests, and the way to ask one something from any gateway. Package link describes the protocol.
package agents

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/lease"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
	"github.com/decklog/decklog/services/gateway/pipeline/share"
)

// Switchboard knows which control namespaces have an agent, and reaches it. It is safe for concurrent use.
type Switchboard struct {
	store     *state.Store
	bus       *bus.Bus
	leases    *lease.Table
	artifacts *artifact.Store

	roster atomic.Pointer[roster]
	// reading is held from before the leases are read until they are the roster, so that it never goes back.
	reading sync.Mutex

	questions, answerBytes *share.Pool
	deposits               chan deposit
}

// roster is the leases as they were last read, by namespace.
type roster struct {
	leases map[string]lease.Lease
	read   time.Time
	// changed is closed once an agent has come, gone or moved to another line.
	changed chan struct{}
}

// New returns a switchboard that knows of no agent until it is run.
func New(record *log.Log, store *state.Store, messages *bus.Bus) *Switchboard {
	s := &Switchboard{
		store: store, bus: messages, leases: lease.NewTable(record), artifacts: artifact.NewStore(record),
		questions: share.NewPool(maxQuestions), answerBytes: share.NewPool(maxAnswersBytes), deposits: make(chan deposit),
	}
	s.roster.Store(&roster{changed: make(chan struct{})})

	return s
}

// Register adds the routes that agents use, and the one to what they have recorded. Their lines end when stopping is closed.
func (s *Switchboard) Register(router *echo.Echo, front *pipeline.Pipeline, stopping <-chan struct{}) {
	const control, application = link.Prefix + ":control", "/applications/:namespace/:name"

	router.GET(control+"/line", front.Handle(func(call *pipeline.Call) error {
		wanted, err := admit(call)
		if err != nil {
			return err
		}

		return s.connect(call, wanted, agentAudience(wanted.Namespace), stopping)
	}))
	router.POST(control+application+"/reports", front.Handle(s.report))
	router.POST(control+application+"/manifests", front.Handle(s.record))
	router.POST(control+"/projects/:project/reports", front.Handle(s.reportProject))
	router.POST(control+"/projects/:project/controllers/:name/tasks/:task/log", front.Handle(s.appendTaskLog))
	router.GET(pipeline.ObjectRoutes(s.store.Registry().Must(argocd.Applications))[0]+"/manifests",
		front.Handle(s.showManifests))
	s.registerBuilders(router, front, stopping)
}

// Run follows the leases, stores manifests and fails the builds of lost builders, until ctx ends.
func (s *Switchboard) Run(ctx context.Context) {
	var working sync.WaitGroup

	defer working.Wait()

	working.Go(func() { s.storeDeposits(ctx) })
	working.Go(func() { s.failOrphans(ctx) })

	for hints, poll := s.bus.Leases(ctx), time.Tick(link.Heartbeat); ctx.Err() == nil; {
		if _, err := s.readRoster(ctx); err != nil {
			slog.DebugContext(ctx, "cannot read the agents' leases", "error", err)
		}

		select {
		case <-hints:
		case <-poll:
		case <-ctx.Done():
		}
	}
}

// Serves reports whether an agent acts for a control namespace. It costs one look into a map.
func (s *Switchboard) Serves(controlNamespace string) bool {
	_, held := s.roster.Load().leases[controlNamespace]

	return held
}

// Changed is closed once [Switchboard.Serves] may answer differently.
func (s *Switchboard) Changed() <-chan struct{} { return s.roster.Load().changed }

// readRoster returns the leases as of some time after the call. Concurrent callers share a reading.
func (s *Switchboard) readRoster(ctx context.Context) (*roster, error) {
	called := time.Now()

	s.reading.Lock()
	defer s.reading.Unlock()

	before := s.roster.Load()
	if before.read.After(called) {
		return before, nil
	}

	ctx, cancel := context.WithTimeout(ctx, link.Term)
	defer cancel()

	after := &roster{leases: map[string]lease.Lease{}, read: time.Now(), changed: before.changed}

	current, err := s.leases.Current(ctx)
	if err != nil {
		return nil, err
	}

	for _, held := range current {
		after.leases[held.Namespace] = held
	}

	if !maps.EqualFunc(before.leases, after.leases, func(a, b lease.Lease) bool { return a.Line == b.Line }) {
		after.changed = make(chan struct{})

		defer close(before.changed)
	}

	s.roster.Store(after)

	return after, nil
}

// announce tells every gateway, this one first, that a lease has changed hands or lines.
func (s *Switchboard) announce(ctx context.Context) {
	_, _ = s.readRoster(ctx) // the next poll makes up for a failure
	s.bus.AnnounceLeases()
}
