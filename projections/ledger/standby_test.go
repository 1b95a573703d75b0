package ledger_test

import (
	"testing"

	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

// A failover that took back a checkpoint which someone had kept would look like tampering.
func TestNoCheckpointIsHandedOutBeforeTheStandbyHasIt(t *testing.T) {
	t.Parallel()

	cluster := servicetest.NewOn(t, localtest.OwnPostgres(t).URL)
	operator := cluster.Handler()
	api := cluster.Gateway()
	s := &site{Gateway: api, cluster: cluster, tree: ledger.New(api.Log)}

	s.sign(t)

	through, release := s.write(t), operator.LoseStandby(t)

	advance := func(tree *ledger.Ledger) <-chan error {
		ended := make(chan error, 1)

		go func() {
			_, err := tree.Advance(t.Context(), through)
			ended <- err
		}()

		servicetest.Poll(t, "a head or a wait", func() bool {
			return len(ended) > 0 || operator.Holds(t, servicetest.AwaitsStandby)
		})

		return ended
	}

	signing := advance(s.tree)
	operator.CancelCommits(t)

	if servicetest.Receive(t, signing) == nil {
		t.Error("the signer handed out a checkpoint whose commit was cancelled")
	}

	finding := advance(ledger.New(api.Log))
	if len(finding) > 0 {
		t.Error("another process did not wait for the standby, having found that checkpoint on record")
	}

	release()
	servicetest.Check(t, servicetest.Receive(t, finding))
}
