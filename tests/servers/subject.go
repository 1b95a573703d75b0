package servers

import (
	"context"
	"errors"
	"os"
)

// SubjectIsPeer reports whether CONFORMANCE_SERVER=peer is set. The checks then run against the
// peer in decklog's place, which shows whether what they expect is what Kubernetes does.
func SubjectIsPeer() bool {
	return os.Getenv("CONFORMANCE_SERVER") == "peer"
}

// StartSubject starts the server that the conformance checks examine, and returns how to stop it.
func StartSubject(ctx context.Context) (*Endpoint, func() error, error) {
	if SubjectIsPeer() {
		peer, err := StartPeer(ctx)
		if err != nil {
			return nil, nil, err
		}
		if err := peer.StartControllers(ctx); err != nil {
			return nil, nil, errors.Join(err, peer.Stop())
		}
		return peer.Endpoint, peer.Stop, nil
	}
	decklog, err := StartDecklog(ctx)
	if err != nil {
		return nil, nil, err
	}
	return decklog.Endpoint, decklog.Stop, nil
}
