// Package pipeline is what every dialect stands on: a consistent view of the state for each request, and the
// one way to change it.
package pipeline

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/state"
)

// Pipeline admits requests, and carries their writes.
type Pipeline struct {
	Store *state.Store
	Bus   *bus.Bus
	// Started is closed once the log has its initial objects and its administrator.
	Started <-chan struct{}
	// Serves reports whether an agent acts for a control namespace.
	Serves func(controlNamespace string) bool
	Ask    Ask
	// AskBuilder takes the project on whose behalf it asks, and reaches any builder.
	AskBuilder Ask
}

// Ask puts a question to the agent of a control namespace.
type Ask func(ctx context.Context, controlNamespace string, question link.Question) (jsontext.Value, error)

// Call is an authenticated request.
type Call struct {
	echo.Context

	// Snapshot holds every write that was acknowledged before the request arrived. A dialect must authorize
	// whatever it shows from there.
	Snapshot *state.Snapshot
	Store    *state.Store
	// Serves, Ask and AskBuilder are the pipeline's.
	Serves          func(controlNamespace string) bool
	Ask, AskBuilder Ask

	credential *events.Credential
	subject    *kinds.Subject
	// revoked is that of the snapshot in which the caller was identified.
	revoked <-chan struct{}
	bus     *bus.Bus
	// at is where a call under /at/ looks.
	at *events.Position

	ticket *ticket
	// commands counts those that the call has sent under an idempotency key.
	commands int
	// deadline, if set, cuts short the lifetime of the call's commands.
	deadline time.Time
}

// Latest returns the state for a request that has just arrived.
func (p *Pipeline) Latest(ctx context.Context) (*state.Snapshot, error) {
	snapshot, err := p.Store.Latest(ctx)

	select {
	case <-p.Started:
		return snapshot, err
	default:
		return nil, cmp.Or(err, error(ErrStarting))
	}
}

// Handle adapts a dialect's handler to Echo.
func (p *Pipeline) Handle(handle func(*Call) error) echo.HandlerFunc {
	return p.handle(p.admit, handle)
}

// HandleAnonymous is [Pipeline.Handle] for a route that takes no token, and ignores one. The call has no rights.
func (p *Pipeline) HandleAnonymous(handle func(*Call) error) echo.HandlerFunc {
	return p.handle(func(call *Call) (err error) {
		// A command with no credential at all would be taken for decklog's own.
		call.credential, call.subject = &events.Credential{}, &kinds.Subject{Actor: anonymous}

		if err := AdmitStranger(call); err != nil {
			return err
		}

		if call.Snapshot, err = p.Latest(call.Request().Context()); err != nil {
			return err
		}

		return call.arrive()
	}, handle)
}

func (p *Pipeline) handle(admit, handle func(*Call) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		call := &Call{
			Context: c, Store: p.Store, Serves: p.Serves, Ask: p.Ask, AskBuilder: p.AskBuilder,
			bus: p.Bus, ticket: ticketOf(c),
		}

		err := admit(call)
		if err == nil {
			err = handle(call)
		}

		// oc knocks at the root, without a token, before every login.
		if (apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)) && c.Request().URL.Path != "/" {
			call.Audit(call.Request().Context(), "refused a request", "reason", redact(err.Error()))
		}

		return err
	}
}

func (p *Pipeline) admit(call *Call) (err error) {
	if call.credential, err = credentialOf(call.Request()); err != nil {
		return err
	}

	// The wait for the head is where requests pile up, so each is admitted before it, as whoever it seems to be from.
	unknown := call.MoveTo(p.Store.Current())
	if err := call.takeShare(unknown == nil); err != nil {
		return err
	}

	snapshot, err := p.Latest(call.Request().Context())
	if err != nil {
		return err
	}

	if unknown != nil || snapshot != call.Snapshot {
		if err := call.MoveTo(snapshot); err != nil {
			return err
		}

		if err := call.takeShare(true); err != nil {
			return err
		}
	}

	return call.arrive()
}

func (c *Call) takeShare(identified bool) error {
	if !identified {
		return AdmitStranger(c)
	}

	return c.ticket.enter(c.ticket.guard.users, holderOf(c.subject.Actor))
}

// MoveTo makes a snapshot the call's, and identifies the caller in it. What was authorized before must be again.
func (c *Call) MoveTo(snapshot *state.Snapshot) (err error) {
	c.Snapshot, c.revoked = snapshot, snapshot.Revoked()
	c.subject, err = c.Identify(snapshot)

	return err
}

// Subject returns who the call acts as.
func (c *Call) Subject() *kinds.Subject { return c.subject }

// Identify works out who the caller is in another view, as a call that lasts must do again and again.
func (c *Call) Identify(view kinds.View) (*kinds.Subject, error) {
	return rbac.Identify(view, c.credential, time.Now())
}

// Reader returns the caller looking at the call's snapshot.
func (c *Call) Reader() kinds.Reader { return kinds.ReadAs(c.subject, c.Snapshot) }

// Authorize returns the 403 for something that the caller may not do, or nil.
func (c *Call) Authorize(access kinds.Access) error { return rbac.Authorize(c.Reader(), access) }
