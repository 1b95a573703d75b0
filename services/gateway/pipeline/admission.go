package pipeline

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/gateway/pipeline/share"
)

// What one gateway has for its users. Each figure is a [share.Pool], and docs/limits.md states them.
const (
	maxRequests   = 2000
	maxBodyBytes  = 48 << 20
	maxReplyBytes = 256 << 20
	maxWatches    = 32_000

	// Callers without a good token have pools of their own, since they can come from any number of addresses.
	strangersFraction = 4

	// smallBytes is the size up to which the limit on requests is limit enough, so most take from no other pool.
	smallBytes = 16 << 10
	// StreamBytes is what a reply is taken to hold while it is streamed: a compressor, or a page of the log.
	StreamBytes = 2 << 20
	// roomPoll is about how often a watch that must read the log looks for room.
	roomPoll = 250 * time.Millisecond
)

// budget is what a class of callers shares.
type budget struct {
	backoff

	requests, bodies, replies, watches *share.Pool
}

func newBudget(fraction int) *budget {
	return &budget{
		requests: share.NewPool(maxRequests / fraction), bodies: share.NewPool(maxBodyBytes / fraction),
		replies: share.NewPool(maxReplyBytes / fraction), watches: share.NewPool(maxWatches / fraction),
	}
}

// admission is what one request holds of a budget.
type admission struct {
	// budget is nil until the request has been admitted.
	budget *budget
	holder string
	// wrote means that a command has been sent. From then on nothing is refused, since a 429 invites a repeat.
	wrote bool

	request, body, reply, watch share.Hold
}

// enter admits a request, or admits it again as someone else's.
func (a *admission) enter(to *budget, holder string) error {
	if a.budget == to && a.holder == holder {
		return nil
	}

	a.leave()

	if a.budget, a.holder = to, holder; !a.request.Cover(to.requests, holder, 1) {
		return a.budget.refuse("requests", "too many requests are in flight")
	}

	return nil
}

func (a *admission) leave() {
	a.rest()
	a.watch.Release()
	*a = admission{}
}

func (a *admission) rest() {
	a.request.Release()
	a.body.Release()
	a.reply.Release()
}

func (a *admission) coverBody(bytes int) error {
	if bytes <= smallBytes || a.wrote || a.body.Cover(a.budget.bodies, a.holder, bytes) {
		return nil
	}

	return a.budget.refuse("bodies", "too many large requests are in flight")
}

func (a *admission) coverReply(bytes int) error {
	if bytes <= smallBytes || a.wrote || a.reply.Cover(a.budget.replies, a.holder, bytes) {
		return nil
	}

	return a.budget.refuse("replies", "too many large replies are in flight")
}

// awaitRoom is for a watch that is about to read a page of the log. It has begun, so it waits and is not refused.
func (a *admission) awaitRoom(ctx context.Context) error {
	for !a.reply.Cover(a.budget.replies, a.holder, StreamBytes) {
		select {
		case <-time.After(roomPoll/2 + rand.N(roomPoll)): //nolint:gosec // it only spreads the waiters out
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	return nil
}

// holderOf says whose share a request comes out of. Acting as others gains nothing, and nor does making more
// service accounts in a project.
func holderOf(actor events.Actor) string {
	name := actor.Name
	if actor.Impersonator != "" {
		name = actor.Impersonator
	}

	if strings.HasPrefix(name, serviceaccount.ServiceAccountUsernamePrefix) {
		return name[:strings.LastIndexByte(name, ':')]
	}

	return name
}

// AdmitStranger admits a request that is not known to be any user's, out of the share of its address.
func AdmitStranger(c echo.Context) error {
	ticket := ticketOf(c)

	return ticket.enter(ticket.guard.strangers, NetworkOf(c.Request().RemoteAddr).String())
}

// ForStrangers is [AdmitStranger] as the middleware of a route that takes no token.
func ForStrangers(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := AdmitStranger(c); err != nil {
			return err
		}

		return next(c)
	}
}

// Reserve returns a 429 unless there is room for a reply that keeps so many bytes in memory, in all, until it has
// been sent.
func Reserve(c echo.Context, bytes int) error { return ticketOf(c).coverReply(bytes) }

// BeginWatch returns a 429 unless there is room for one more call that stays open.
func (c *Call) BeginWatch() error {
	if !c.ticket.watch.Cover(c.ticket.budget.watches, c.ticket.holder, 1) {
		return c.ticket.budget.refuse("watches", "too many watches are open")
	}

	countWatcher(c)

	return nil
}

// Rest says that a watch has sent what there was to send, and so no longer counts as a request in flight.
func (c *Call) Rest() { c.ticket.rest() }

// AwaitRoom returns once such a watch may read a page of the log, which it holds until the next [Call.Rest].
func (c *Call) AwaitRoom(ctx context.Context) error { return c.ticket.awaitRoom(ctx) }
