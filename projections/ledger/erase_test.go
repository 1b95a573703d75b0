package ledger_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/erasure"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/servicetest"
)

// versions gives an object in the default namespace that many, and returns its key.
func (s *site) versions(t *testing.T, resource string, count int) events.Key {
	t.Helper()

	collection := "/api/v1/namespaces/default/" + resource
	s.Expect(t, http.StatusCreated, "POST "+collection, servicetest.Named("leaky"))
	servicetest.Concurrently(t, count-1, func(i int) {
		s.Expect(t, http.StatusOK, "PATCH "+collection+"/leaky", fmt.Sprintf(`{"metadata":{"labels":{"k":"%d"}}}`, i))
	})

	return events.Key{Resource: resource, Namespace: "default", Name: "leaky"}
}

// order records an erasure and destroys nothing, like a gateway that dies at that point.
func (s *site) order(t *testing.T, key events.Key) events.Position {
	t.Helper()

	command, err := erasure.Command(key)
	servicetest.Check(t, err)

	outcome, err := s.Bus.Submit(t.Context(), command.Issued(time.Now()))
	if servicetest.Check(t, err); outcome.Refusal != nil {
		t.Fatal(outcome.Refusal.Message)
	}

	return outcome.Through
}

func (s *site) problems(t *testing.T, kept *ledger.Head, export string) (found []string) {
	t.Helper()

	verifier := ledger.NewVerifier(kept.PublicKey(), &kept.Checkpoint, func(problem string) { found = append(found, problem) })

	for line, err := range ledger.Lines(strings.NewReader(export)) {
		servicetest.Check(t, err)
		verifier.Add(line)
	}

	verifier.Finish()

	return found
}

func (s *site) export(t *testing.T) string {
	t.Helper()

	return s.Expect(t, http.StatusOK, "GET /history/v1/events", "").Body
}

const remains = `
	select string_agg(encoding || ' ' || n, ', ' order by encoding) from (
		select encoding, count(*) || '/' || count(data_key) as n from events left join data_keys using (position)
		where name = 'leaky' group by 1
	) as counted`

func TestAnErasureChangesNoLeafWhetherOrNotItWasSigned(t *testing.T) {
	t.Parallel()

	s := serve(t)
	secret := s.versions(t, "secrets", 600)
	kept := s.sign(t)
	proofOf := fmt.Sprintf("GET /history/v1/ledger/inclusion?position=%d&size=%d", kept.Position-5, kept.N)
	proof, leaves := s.Expect(t, http.StatusOK, proofOf, "").Body, s.text(t, allLeaves)

	// Two erasures of one object, each carried out twice at once.
	orders := []events.Position{s.order(t, secret), s.order(t, secret), s.order(t, s.versions(t, "configmaps", 3))}
	servicetest.Concurrently(t, 2*len(orders), func(i int) {
		if err := s.tree.Erase(t.Context(), orders[i/2]); err != nil {
			t.Error(err)
		}
	})

	if got, want := s.text(t, remains), "erased 2/0, erased+sealed 599/0, snappy 1/0, snappy+sealed 1/1"; got != want {
		t.Errorf("events/keys by encoding: got %s, want %s", got, want)
	}

	s.Exec(t, `delete from ledger_leaves`)
	servicetest.Check(t, s.tree.Rebuild(t.Context(), quietly))

	if s.text(t, allLeaves) != leaves || s.Expect(t, http.StatusOK, proofOf, "").Body != proof {
		t.Error("the leaves or a proof have changed")
	}

	if found := s.problems(t, kept, s.export(t)); found != nil {
		t.Errorf("got %q", found)
	}
}

func TestAProjectorFinishesAnErasure(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.order(t, s.versions(t, "configmaps", 3))
	s.cluster.Projector()
	servicetest.Poll(t, "the erasure", func() bool { return s.text(t, `select count(*)::text from pending_erasures`) == "0" })

	if got := s.text(t, remains); got != "erased 2/0, snappy 1/0" {
		t.Errorf("got %s", got)
	}
}

func TestPostgresAllowsNoUpdateButAPendingErasure(t *testing.T) {
	t.Parallel()

	s := serve(t)
	other, key := s.write(t), s.versions(t, "configmaps", 2)
	by := s.order(t, key)
	past, live := by-2, by-1

	blank := func(position, by events.Position, change string) string {
		return fmt.Sprintf(`update events set size = 0, body = sha256('') || int8send(%d::bigint), %s where position = %d`, by, change, position)
	}
	try := func(statement string) error {
		tx, err := s.Log.Pool().Begin(t.Context())
		servicetest.Check(t, err)

		_, err = tx.Exec(t.Context(), statement)
		servicetest.Check(t, tx.Rollback(t.Context()))

		return err
	}

	const erased = `encoding = 'erased'`

	servicetest.Check(t, try(blank(past, by, erased)))

	for what, statement := range map[string]string{
		"the live version":    blank(live, by, erased),
		"another object":      blank(other, by, `encoding = 'erased+sealed'`),
		"another erasure":     blank(past, by+1, erased),
		"the actor too":       blank(past, by, erased+`, actor = 'mallory'`),
		"the seal":            blank(past, by, `encoding = 'erased+sealed'`),
		"a new body":          blank(past, by, `encoding = 'snappy'`),
		"twice":               blank(past, by, erased) + ";" + blank(past, by, erased),
		"once it is finished": `delete from pending_erasures;` + blank(past, by, erased),
		"with no event":       fmt.Sprintf(`update pending_erasures set position = %d;`, live) + blank(past, live, erased),
	} {
		if err := try(statement); err == nil || !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

// An export shows each sealed event's true digest, so anyone could blank those and keep the root.
func TestABodyThatIsGoneNeedsAnErasureThatCoversIt(t *testing.T) {
	t.Parallel()

	s := serve(t)
	other, key := s.write(t), s.versions(t, "secrets", 2)
	by := s.order(t, key)
	kept := s.sign(t)
	export := s.export(t)

	claiming := func(export string, position, by events.Position) string {
		opening := fmt.Sprintf(`{"position":%d,`, position)

		return strings.Replace(export, opening, fmt.Sprintf(`%s"erasedBy":%d,`, opening, by), 1)
	}

	honest := claiming(export, by-2, by)
	if found := s.problems(t, kept, honest); found != nil {
		t.Errorf("got %q", found)
	}

	// The body that the erasure does cover is not blamed along with it.
	blamed := fmt.Sprintf("the body of event %d is gone", other)
	if found := s.problems(t, kept, claiming(honest, other, by)); len(found) != 1 || !strings.HasPrefix(found[0], blamed) {
		t.Errorf("got %q, want only %q", found, blamed)
	}

	for want, forged := range map[string][]string{
		"is no erasure that covers it": {claiming(export, by-1, by), claiming(export, other, by), claiming(export, by-2, by+1)},
		"does not follow it":           {claiming(export, by-2, by+100), claiming(export, by-2, 1)},
	} {
		for i, text := range forged {
			if found := s.problems(t, kept, text); !strings.Contains(strings.Join(found, "\n"), want) {
				t.Errorf("case %d: got %q, want %q", i, found, want)
			}
		}
	}
}

func TestAnExportThatAnErasureOvertakesStillVerifies(t *testing.T) {
	t.Parallel()

	s := serve(t)

	// This is more than a page and the connection's buffers hold, so the export waits before it gets to the rest.
	for i := range 16 {
		s.Expect(t, http.StatusCreated, "POST /api/v1/namespaces/default/configmaps",
			fmt.Sprintf(`{"metadata":{"name":"large-%d"},"data":{"k":%q}}`, i, strings.Repeat("x", 1e6)))
	}

	key := s.versions(t, "configmaps", 2)
	kept := s.sign(t)

	response, err := s.Transport.RoundTrip(s.Request(t, "GET /history/v1/events", ""))
	servicetest.Check(t, err)

	defer response.Body.Close()

	servicetest.Check(t, s.tree.Erase(t.Context(), s.order(t, key)))

	export, err := io.ReadAll(response.Body)
	servicetest.Check(t, err)

	if found := s.problems(t, kept, string(export)); found != nil || !strings.Contains(string(export), `"erasedBy"`) {
		t.Errorf("got %q, or the erasure did not overtake it", found)
	}
}
