package pipeline

import (
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// Permit is an access that a long call goes on needing. It is checked again whenever anything has happened
// that could take it away.
type Permit struct {
	call    *Call
	access  kinds.Access
	inDoubt <-chan struct{}
	expiry  *time.Timer
	// floor is where the access, as last renewed, is known to have been held from.
	floor events.Position
}

// Permit keeps track of an access that the caller has been allowed in the call's snapshot.
func (c *Call) Permit(access kinds.Access) *Permit {
	return &Permit{call: c, access: access, inDoubt: c.revoked, expiry: time.NewTimer(time.Until(c.subject.Expires))}
}

// InDoubt delivers when [Permit.Renew] has something to check.
func (p *Permit) InDoubt() <-chan struct{} { return p.inDoubt }

// Expired delivers when the caller's token runs out.
func (p *Permit) Expired() <-chan time.Time { return p.expiry.C }

// Renew returns the 401 or 403 with which the call must end, or nil. It costs next to nothing unless the permit
// is in doubt.
func (p *Permit) Renew() error {
	select {
	case <-p.inDoubt:
	default:
		return nil
	}

	snapshot := p.call.Store.Current()
	p.inDoubt = snapshot.Revoked()

	subject, err := p.call.Identify(snapshot)
	if err == nil {
		err = p.renewAs(kinds.ReadAs(subject, snapshot))
	}

	if err != nil {
		p.call.Audit("ended a watch", "reason", redact(err.Error()))
	}

	return err
}

func (p *Permit) renewAs(reader kinds.Reader) error {
	p.floor = rbac.Since(reader, p.access)

	if floor, err := rbac.HistoryFloor(reader, p.access); err == nil {
		p.floor = min(p.floor, floor)
	}

	return rbac.Authorize(reader, p.access)
}

// Covers returns a 410 for a change that a slow caller has yet to be sent, if its access has changed since. It may
// have been lost and regained in between, or be to a later project of the same name.
func (p *Permit) Covers(change events.Position) error {
	if change < p.floor {
		return tooOld(change, changedLater)
	}

	return nil
}

// Close releases the permit.
func (p *Permit) Close() { p.expiry.Stop() }
