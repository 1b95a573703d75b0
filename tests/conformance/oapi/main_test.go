package oapi

import (
	"log"
	"testing"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// patience bounds any one wait.
const patience = 2 * time.Minute

// subject is shared by every check that leaves its administrator in charge.
var subject *servers.Endpoint

func TestMain(m *testing.M) {
	if servers.SubjectIsPeer() {
		log.Println("not checking /oapi/v1: kube-apiserver does not serve it")
		return
	}
	servers.RunWithSubject(m, &subject)
}

// TestReference runs its parts in turn, since the last one counts the fields that the others have asserted.
func TestReference(t *testing.T) {
	operations := servers.DecodeReference[[]operation](t, "openshift/operations.json", "the operations of /oapi/v1")
	proof := newProof(servers.DecodeReference[definitions](t, "openshift/definitions.json", "the fields of /oapi/v1"))
	if len(operations) != 248 || len(proof.definitions) != 161 {
		t.Fatalf("the reference has %d operations and %d definitions, want 248 and 161", len(operations), len(proof.definitions))
	}

	t.Run("operations", func(t *testing.T) {
		for _, op := range operations {
			t.Run(op.title(), func(t *testing.T) { op.exercise(newScene(t, subject, proof)) })
		}
	})
	t.Run("round trips", func(t *testing.T) { roundTrips(t, proof) })
	t.Run("replies", func(t *testing.T) {
		for name, check := range replies {
			t.Run(name, func(t *testing.T) { check(newScene(t, subject, proof)) })
		}
	})
	t.Run("every field", proof.expectComplete)
}

var must, bounded = servers.Must, servers.Bounded(patience)
