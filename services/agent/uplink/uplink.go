// Package uplink is an agent's or a builder's end of its link to the gateways. It keeps a line open, holds the lease, and
// mirrors the state that is needed. Package link describes the protocol.
package uplink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd/link"
)

var (
	errLapsed    = errors.New("the lease could not be renewed in time")
	errTakenOver = errors.New("another agent holds the lease")
)

// client is what lasts from one tenure to the next.
type client struct {
	role
	// base is the role's address, and holder this process's name in its lease.
	base, holder string
	// A WebSocket needs HTTP/1.1, and requests are better off without.
	lines, requests *http.Client
	// places has an item for each request in flight.
	places   chan struct{}
	pace     pace
	observer func(error)
	// epoch is the zero of the clock that claims carry.
	epoch time.Time
	// complaint is the last failure that was logged.
	complaint string
}

// Link is one tenure: it begins when the agent has the lease and the whole state, and outlasts any number of lines.
type Link struct {
	*client

	// ctx ends before anyone else can hold the lease.
	ctx context.Context //nolint:containedctx // it is the tenure, which questions and timers are part of
	end context.CancelCauseFunc
	// lapse ends the tenure unless it is put off. It is nil until a claim has been granted.
	lapse *time.Timer

	view      atomic.Pointer[view]
	begun     chan struct{}
	changes   *changes
	questions chan *Question
	// resigning is closed once the agent has stopped acting for good.
	resigning chan struct{}
}

// Run dials out, and keeps dialling until ctx ends. Each time that this agent comes to hold the lease and has the whole
// state it calls act, with a context that ends before anyone else can hold the lease, and waits for act to return.
// An observer, if there is one, is told nil while a gateway answers, and otherwise why none does.
func Run(
	ctx context.Context, config *rest.Config, controlNamespace string, act func(context.Context, *Link), observer func(error),
) error {
	return run(ctx, config, agentRole(controlNamespace), act, observer)
}

// RunBuilder is [Run] for a builder, which never stands by. Each of its tenures has a lease of its own.
func RunBuilder(ctx context.Context, config *rest.Config, act func(context.Context, *Link), observer func(error)) error {
	return run(ctx, config, builderRole, act, observer)
}

func run(ctx context.Context, config *rest.Config, as role, act func(context.Context, *Link), observer func(error)) error {
	c, err := newClient(config, as)
	if err != nil {
		return fmt.Errorf("prepare to reach the gateway: %w", err)
	}

	defer c.requests.CloseIdleConnections()

	for c.observer = observer; ctx.Err() == nil; {
		if c.serve(ctx, act); as.renames {
			c.holder = rand.Text()
		}
	}

	return nil
}

func newClient(config *rest.Config, as role) (*client, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}

	c := &client{
		role: as, base: strings.TrimSuffix(server.String(), "/") + as.path,
		holder: rand.Text(), epoch: time.Now(), places: make(chan struct{}, maxRequests),
	}

	config = rest.CopyConfig(config)
	config.UserAgent, config.Timeout = "decklog-"+as.name, 0

	if c.requests, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}

	config.NextProtos = []string{"http/1.1"}
	c.lines, err = rest.HTTPClientFor(config)

	return c, err
}

// serve stands by until it gets the lease, and returns once it has lost that or ctx has ended.
func (c *client) serve(ctx context.Context, act func(context.Context, *Link)) {
	var running sync.WaitGroup

	l := &Link{
		client: c, begun: make(chan struct{}), changes: newChanges(), questions: make(chan *Question),
		resigning: make(chan struct{}),
	}
	tenure, end := context.WithCancelCause(ctx)
	l.ctx, l.end = tenure, end

	// The lease is renewed for as long as act takes to stop.
	dialling, hangUp := context.WithCancel(context.WithoutCancel(ctx))

	running.Go(func() { l.keepDialling(dialling) })
	running.Go(func() { l.changes.deliver(tenure) })

	select {
	case <-l.begun:
		c.acting.Inc()
		act(tenure, l)
		c.acting.Dec()
	case <-tenure.Done():
	}

	if end(nil); ctx.Err() == nil {
		slog.WarnContext(ctx, "the "+c.name+" has stopped acting", "cause", context.Cause(tenure))
		hangUp()
	} else {
		close(l.resigning)
	}

	defer hangUp()
	defer time.AfterFunc(2*link.Heartbeat, hangUp).Stop()

	if running.Wait(); l.lapse != nil {
		l.lapse.Stop()
	}
}

// View returns the applications that the agent serves, and the control namespace's Namespace, projects, registrations and
// argocd-* ConfigMaps, all as of one position. It never changes.
func (l *Link) View() View { return l.view.Load() }

// Holder returns the name that the lease is held under.
func (l *Link) Holder() string { return l.holder }

// Changes delivers the key of each object that has changed, come or gone since the tenure began, once [Link.View] shows
// that. Several changes of one object may be one delivery.
func (l *Link) Changes() <-chan events.Key { return l.changes.keys }

// Questions delivers what gateways ask. [Link.View] is by then at least as new as what the asker had seen.
func (l *Link) Questions() <-chan *Question { return l.questions }

// judge acts on the verdict of a claim.
func (l *Link) judge(verdict *link.Verdict) {
	left := l.tenure - (time.Since(l.epoch) - verdict.Claim)

	switch {
	case !verdict.Granted && l.lapse != nil:
		l.end(errTakenOver)
	case !verdict.Granted:
	case left <= 0:
		l.end(errLapsed)
	case l.lapse == nil:
		l.lapse = time.AfterFunc(left, func() { l.end(errLapsed) })
	default:
		l.lapse.Reset(left)
	}
}

// show makes a state the link's.
func (l *Link) show(next *view, changed []events.Key) {
	before := l.view.Swap(next)
	if before == nil {
		close(l.begun)

		return
	}

	close(before.superseded)
	l.changes.add(changed)
}

// observe logs a failure, unless it is the same as the last.
func (c *client) observe(ctx context.Context, err error) {
	if c.observer != nil {
		c.observer(err)
	}

	switch {
	case err == nil && c.complaint != "":
		c.complaint = ""

		slog.InfoContext(ctx, "the "+c.name+" has reached a gateway")
	case err != nil && err.Error() != c.complaint:
		c.complaint = err.Error()

		slog.WarnContext(ctx, "the "+c.name+" has no line to a gateway; it will keep dialling", "error", err)
	}
}
