package ledger_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	leases     = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
	coreEvents = "/api/v1/namespaces/default/events"
	configMaps = "/api/v1/namespaces/default/configmaps"

	expiredBodies = `select coalesce(string_agg(name, ' ' order by position), '') from events where encoding = 'expired'`
)

// outdate creates an object that is large enough for deltas, changes it, and returns the position of its first version.
func (s *site) outdate(t *testing.T, collection, name string) events.Position {
	t.Helper()
	s.Expect(t, http.StatusCreated, "POST "+collection,
		fmt.Sprintf(`{"metadata":{"name":%q,"annotations":{"a":%q}}}`, name, strings.Repeat("x", 2000)))
	s.Expect(t, http.StatusOK, "PATCH "+collection+"/"+name, `{"metadata":{"labels":{"k":"v"}}}`)

	return s.Latest(t).Position - 1
}

// age must come before anything is signed.
func (s *site) age(t *testing.T) {
	t.Helper()
	s.Exec(t, `update events set time = time - interval '61 minutes'`)
}

func TestOutdatedLeasesAndEventsExpireAndChangeNoLeaf(t *testing.T) {
	t.Parallel()

	s := serve(t)
	first := s.outdate(t, leases, "lease")
	s.outdate(t, configMaps, "map")
	s.outdate(t, coreEvents, "gone")
	s.Expect(t, http.StatusOK, "DELETE "+coreEvents+"/gone", "")
	s.age(t)
	s.Expect(t, http.StatusOK, "PATCH "+leases+"/lease", `{"spec":{"holderIdentity":"recent"}}`)

	kept := s.sign(t)
	leaves := s.text(t, allLeaves)

	servicetest.Concurrently(t, 3, func(int) { servicetest.Check(t, s.tree.Expire(t.Context())) })

	if got, want := s.text(t, expiredBodies), "lease"+strings.Repeat(" gone", 3); got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	got := s.text(t, `select reached::text from expiry`)
	if got != (kept.Position-2).String() || s.Latest(t).Position != kept.Position {
		t.Errorf("expiry stands at %s of %d, or has written to the log", got, kept.Position)
	}

	s.Exec(t, `delete from ledger_leaves`)
	servicetest.Check(t, s.tree.Rebuild(t.Context(), quietly))

	if found := s.problems(t, kept, s.export(t)); found != nil || s.text(t, allLeaves) != leaves {
		t.Errorf("got %q, or the leaves have changed", found)
	}

	// With no read model, this folds the whole log.
	store, err := state.Load(t.Context(), s.Log)
	if servicetest.Check(t, err); store.Current().Position != kept.Position {
		t.Errorf("a new process stands at %d", store.Current().Position)
	}

	fresh := s.cluster.Gateway()
	restore := fmt.Sprint("POST /history/v1/restore?kind=namespace&name=default&at=", first+2)

	for _, c := range []struct {
		code       int
		line, want string
	}{
		{http.StatusGone, fmt.Sprintf("GET /at/%d%s/lease", first, leases), "has expired"},
		{http.StatusOK, fmt.Sprintf("GET /at/%d%s/lease", first+1, leases), `"k":"v"`},
		{http.StatusOK, "GET /history/v1/log?kind=lease&namespace=default&name=lease", `"expired":true`},
		{http.StatusOK, restore, "never restored: leases"},
	} {
		if got := fresh.Expect(t, c.code, c.line, "").Body; !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.line, got, c.want)
		}
	}
}

func TestAProjectorExpiresMoreThanAStretch(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.outdate(t, leases, "lease")
	servicetest.Concurrently(t, 2100, func(i int) {
		s.Expect(t, http.StatusOK, "PATCH "+leases+"/lease", fmt.Sprintf(`{"spec":{"holderIdentity":"%d"}}`, i))
	})
	s.age(t)
	s.cluster.Projector()
	servicetest.Poll(t, "the expiry", func() bool { return strings.Count(s.text(t, expiredBodies), "lease") == 2101 })
}

// Neither Postgres nor a verifier takes expiry as an excuse for any other loss.
func TestNothingElsePassesForExpired(t *testing.T) {
	t.Parallel()

	s := serve(t)
	old, other := s.outdate(t, leases, "old"), s.outdate(t, configMaps, "map")
	s.age(t)
	young := s.outdate(t, leases, "young")
	kept := s.sign(t)
	export := s.export(t)

	for _, c := range []struct {
		body, by events.Position
		want     string
	}{
		{old, old + 1, ""},
		{other, other + 1, "bodies of configmaps never do"},
		{young, young + 1, "not an hour ago"},
		{old + 1, old + 1, "did not replace or delete it"},
		{old + 1, other + 1, "no event that replaced it follows"},
		{old, other + 1, "did not replace or delete it"},
	} {
		tx, err := s.Log.Pool().Begin(t.Context())
		servicetest.Check(t, err)

		_, err = tx.Exec(t.Context(), `update events set size = 0, encoding = 'expired', body = sha256('') || int8send($2::bigint)
			where position = $1`, c.body, c.by)
		servicetest.Check(t, tx.Rollback(t.Context()))

		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%+v: Postgres answered %v", c, err)
		}

		// The true digest ends the leaf, so the root stays as it is.
		leaf := s.Expect(t, http.StatusOK, fmt.Sprintf("GET /history/v1/ledger/inclusion?position=%d&size=%d", c.body, kept.N), "")
		line := regexp.MustCompile(fmt.Sprintf(`(?m)^(\{"position":%d,.*?)"salt":"[^"]*"(.*?),"object":.*$`, c.body))
		forged := line.ReplaceAllString(export,
			fmt.Sprintf(`${1}"erasedBy":%d,"expired":true,"digest":%q${2}}`, c.by, digestIn(t, leaf.Get("leaf"))))

		if found := s.problems(t, kept, forged); forged == export || len(found) != min(len(c.want), 1) ||
			!strings.Contains(strings.Join(found, ""), c.want) {
			t.Errorf("%+v: got %q", c, found)
		}
	}
}

func digestIn(t *testing.T, leaf string) string {
	t.Helper()

	raw, err := base64.StdEncoding.DecodeString(leaf)
	servicetest.Check(t, err)

	return base64.StdEncoding.EncodeToString(raw[len(raw)-sha256.Size:])
}
