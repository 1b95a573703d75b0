package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/servicetest"
)

const ledgerPath = "/history/v1/ledger"

func (s *server) checkpoint(t *testing.T) ledger.Checkpoint {
	t.Helper()

	key, err := ledger.ParsePublicKey([]byte(s.get(t, ledgerPath+"/key").Body))
	servicetest.Check(t, err)
	checkpoint, err := key.Open([]byte(s.get(t, ledgerPath+"/checkpoint").Body))
	servicetest.Check(t, err)

	return checkpoint
}

func TestLedgerProofsHoldAgainstCheckpointsOfAnyGateway(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, secrets, servicetest.Named("a"))
	earlier := s.checkpoint(t)
	written := s.create(t, configMaps, servicetest.Named("b")).Version()
	later := s.another().checkpoint(t)

	var consistency ledger.Consistency

	servicetest.Check(t, json.Unmarshal([]byte(s.get(t, fmt.Sprintf("%s/consistency?from=%d&size=%d", ledgerPath, earlier.N, later.N)).Body), &consistency))
	servicetest.Check(t, tlog.CheckTree(consistency.Hashes, later.N, later.Hash, earlier.N, earlier.Hash))

	for i, event := range s.Events(t, 0) {
		for _, tree := range []ledger.Checkpoint{earlier, later} {
			path := fmt.Sprintf("%s/inclusion?position=%d&size=%d", ledgerPath, event.Position, tree.N)
			if tree == earlier && event.Position.String() == written {
				s.Expect(t, http.StatusNotFound, "GET "+path, "")

				continue
			}

			var proof ledger.Inclusion

			servicetest.Check(t, json.Unmarshal([]byte(s.get(t, path).Body), &proof))
			servicetest.Check(t, tlog.CheckRecord(proof.Hashes, tree.N, tree.Hash, int64(i), tlog.RecordHash(proof.Leaf)))
		}
	}

	s.Exec(t, `update events set actor = 'mallory' where position = 2`)

	for query, code := range map[string]int{
		"/inclusion?position=2&size=5": http.StatusConflict, "/inclusion?position=0&size=5": http.StatusNotFound,
		"/inclusion?position=1": http.StatusBadRequest, "/inclusion?position=1&size=9223372036854775807": http.StatusNotFound,
		"/consistency?from=0&size=5": http.StatusNotFound, "/consistency?from=6&size=5": http.StatusNotFound,
		"/consistency?from=-1&size=5": http.StatusBadRequest, "/consistency?from=5&size=5": http.StatusOK,
		"/audit?after=x": http.StatusBadRequest,
	} {
		s.Expect(t, code, "GET "+ledgerPath+query, "")
	}
}

func TestLedgerIsClosedToMembersAndShowsAWitnessOnlyHashes(t *testing.T) {
	t.Parallel()

	s := serve(t)
	member, witness := s.newUser(t, "member"), s.newUser(t, "witness")
	s.grant(t, "default", "admin", "member")
	s.create(t, rbacPath+"/clusterroles", `{"metadata":{"name":"witness"},"rules":[{"verbs":["get"],"nonResourceURLs":["/history/*"]}]}`)
	s.create(t, rbacPath+"/clusterrolebindings", servicetest.Binding("witness", "User", "witness"))
	s.checkpoint(t)

	for path, forWitness := range map[string]int{
		ledgerPath + "/key": http.StatusOK, ledgerPath + "/checkpoint": http.StatusOK,
		ledgerPath + "/consistency?from=1&size=2": http.StatusOK, ledgerPath + "/audit": http.StatusForbidden,
		ledgerPath + "/inclusion?position=1&size=2": http.StatusForbidden, replay: http.StatusForbidden,
	} {
		s.Expect(t, http.StatusUnauthorized, "GET "+path, "", "Authorization:")
		member.Expect(t, http.StatusForbidden, "GET "+path, "")
		witness.Expect(t, forWitness, "GET "+path, "")
	}
}

func TestLedgerExportGivesNoWayToGuessASecret(t *testing.T) {
	t.Parallel()

	s := serve(t)
	before := s.head(t)
	s.create(t, secrets, servicetest.Named("a"))

	line := s.replay(t, "?after="+before)[0]
	if line.Get("salt") != "" || line.Get("object") != "" || line.Get("digest") == "" {
		t.Errorf("got %s, want a digest alone", line.Body)
	}

	// The log stays readable when its ledger is lost.
	s.Exec(t, `delete from ledger`)

	if lost := s.get(t, replay).Body; !strings.Contains(lost, line.Get("uid")) || strings.Contains(lost, `"checkpoint"`) {
		t.Errorf("without a ledger the export reads:\n%.600s", lost)
	}
}
