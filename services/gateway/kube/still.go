package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/rbac"
)

// standStill is a watch under /at/, where nothing changes. It stays open because informers need one that does.
func (w *watcher) standStill(ctx context.Context, version events.Position, withState bool) (err error) {
	if version < w.Position() {
		return apierrors.NewResourceExpired("a watch of the past can begin only at its own moment; list again")
	}

	if withState {
		err = w.sendState(ctx)
	}

	w.Snapshot = nil
	w.Rest()

	for timeout := w.timeout(); err == nil; {
		select {
		case <-w.permit.InDoubt():
			err = w.permit.Renew(ctx)
		case <-w.permit.Expired():
			err = rbac.ErrUnauthenticated
		case <-timeout:
			return nil
		case <-w.stopping:
			return nil
		case <-ctx.Done():
			return nil
		}
	}

	return err
}
