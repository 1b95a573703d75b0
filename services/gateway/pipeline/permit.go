package pipeline

import (
	"context"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// Permit is an access that a long call goes on needing. It is checked again whenever anything has happened
// that could take it away.
type Permit struct {
	call    *Call
	holds   func(kinds.Reader) error
	inDoubt <-chan struct{}
	expiry  *time.Timer
	// floor is where the access, as last renewed, is known to have been held from.
	floor events.Position
}

// Permit keeps track of an access that the caller has been allowed in the call's snapshot.
func (c *Call) Permit(access kinds.Access) *Permit {
	permit := c.PermitWhile(nil)
	permit.holds = func(reader kinds.Reader) error {
		permit.floor = rbac.Since(reader, access)

		if floor, err := rbac.HistoryFloor(reader, access); err == nil {
			permit.floor = min(permit.floor, floor)
		}

		return rbac.Authorize(reader, access)
	}

	return permit
}

// PermitWhile is [Call.Permit] for what no one access stands for. It lasts until holds refuses, and covers any change.
func (c *Call) PermitWhile(holds func(kinds.Reader) error) *Permit {
	return &Permit{call: c, holds: holds, inDoubt: c.revoked, expiry: time.NewTimer(time.Until(c.subject.Expires))}
}

// InDoubt delivers when [Permit.Renew] has something to check.
func (p *Permit) InDoubt() <-chan struct{} { return p.inDoubt }

// Expired delivers when the caller's token runs out.
func (p *Permit) Expired() <-chan time.Time { return p.expiry.C }

// Renew returns the 401 or 403 with which the call must end, or nil. It costs next to nothing unless the permit
// is in doubt.
func (p *Permit) Renew(ctx context.Context) error {
	select {
	case <-p.inDoubt:
	default:
		return nil
	}

	snapshot := p.call.Store.Current()
	p.inDoubt = snapshot.Revoked()

	subject, err := p.call.Identify(snapshot)
	if err == nil {
		err = p.holds(kinds.ReadAs(subject, snapshot))
	}

	if err != nil {
		p.call.Audit(ctx, "ended a watch", "reason", redact(err.Error()))
	}

	return err
}

// Covers returns a 410 for a change that a slow caller has yet to be sent, if its access has changed since. It may
// have been lost and regained in between, or be to a later project of the same name.
func (p *Permit) Covers(change events.Position) error {
	return HeldSince(p.floor, change)
}

// HeldSince returns that 410 for a change from before the position at which an access began.
func HeldSince(floor, change events.Position) error {
	if change < floor {
		return tooOld(change, changedLater)
	}

	return nil
}

// Close releases the permit.
func (p *Permit) Close() { p.expiry.Stop() }
