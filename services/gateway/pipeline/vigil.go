package pipeline

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/state"
)

// ErrStopping ends a long call whose client should carry on at another gateway.
var ErrStopping = apierrors.NewServiceUnavailable("the gateway is stopping")

// Vigil is a long call's wait for something to happen. Its cursor only says when to look.
type Vigil struct {
	Permit   *Permit
	Cursor   *state.Cursor
	Concerns func(state.Change) bool
	Stopping <-chan struct{}
}

// Await returns nil at a change that concerns the call, or when wake or timeout delivers; either may be nil.
// Otherwise it returns the reason for which the call must end.
func (v Vigil) Await(ctx context.Context, wake <-chan struct{}, timeout <-chan time.Time) error {
	for {
		select {
		case <-v.Cursor.Ready():
			if changes, err := v.Cursor.Next(ctx); err != nil || slices.ContainsFunc(changes, v.Concerns) {
				return err
			}
		case <-wake:
			return nil
		case <-timeout:
			return nil
		case <-v.Permit.InDoubt():
			if err := v.Permit.Renew(ctx); err != nil {
				return err
			}
		case <-v.Permit.Expired():
			return rbac.ErrUnauthenticated
		case <-v.Stopping:
			return ErrStopping
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
