package conformance

import (
	"context"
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

// bounded returns a context that ends with the test, or when a wait has lasted too long.
func bounded(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
