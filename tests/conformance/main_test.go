package conformance

import (
	"context"
	"errors"
	"log"
	"os"
	"testing"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// patience bounds any one wait. The peer's garbage collector can take 30 s to notice a new kind.
const patience = 75 * time.Second

// subject is shared by every test that can keep to a namespace of its own.
var subject *servers.Endpoint

func TestMain(m *testing.M) {
	endpoint, stop, err := servers.StartSubject(context.Background())
	if err != nil {
		log.Fatalln("start the server:", err)
	}
	subject = endpoint
	code := m.Run()
	if err := stop(); err != nil {
		log.Fatalln("stop the server:", err)
	}
	os.Exit(code)
}

// reference finds something in the reference folder, or skips the test and says what is not checked.
func reference(t *testing.T, name, purpose string) string {
	t.Helper()
	path, err := servers.Reference(name)
	if errors.Is(err, servers.ErrNoReference) {
		t.Skipf("not checking %s: %v", purpose, err)
	}
	must(t, err)
	return path
}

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
