package conformance

import (
	"testing"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// patience bounds any one wait. The peer's garbage collector can take 30 s to notice a new kind.
const patience = 75 * time.Second

// subject is shared by every test that can keep to a namespace of its own.
var subject *servers.Endpoint

func TestMain(m *testing.M) { servers.RunWithSubject(m, &subject) }

// beyondPeer marks a promise of decklog's that kube-apiserver does not make.
func beyondPeer(t *testing.T) {
	t.Helper()
	if servers.SubjectIsPeer() {
		t.Skip("kube-apiserver does not promise this")
	}
}

var must, bounded = servers.Must, servers.Bounded(patience)
