package pipeline

import (
	"time"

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
		err = rbac.Authorize(kinds.ReadAs(subject, snapshot), p.access)
	}

	if err != nil {
		p.call.Audit("ended a watch", "reason", redact(err.Error()))
	}

	return err
}

// Close releases the permit.
func (p *Permit) Close() { p.expiry.Stop() }
