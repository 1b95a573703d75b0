package ledger_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

type site struct {
	*servicetest.Gateway

	cluster *servicetest.Cluster
	tree    *ledger.Ledger
}

func serve(t *testing.T) *site {
	t.Helper()

	cluster := servicetest.New(t)
	cluster.Handler()

	return siteOf(cluster)
}

func siteOf(cluster *servicetest.Cluster) *site {
	api := cluster.Gateway()

	return &site{Gateway: api, cluster: cluster, tree: ledger.New(api.Log)}
}

func (s *site) write(t *testing.T) events.Position {
	t.Helper()
	s.Expect(t, http.StatusCreated, "POST /api/v1/namespaces/default/secrets", `{"metadata":{"generateName":"s-"}}`)

	return s.Latest(t).Position
}

func (s *site) sign(t *testing.T) *ledger.Head {
	t.Helper()

	head, err := s.tree.Advance(t.Context(), s.write(t))
	servicetest.Check(t, err)

	return head
}

func (s *site) text(t *testing.T, query string) (text string) {
	t.Helper()
	servicetest.Check(t, s.Log.Pool().QueryRow(t.Context(), query).Scan(&text))

	return text
}

const allLeaves = `select coalesce(string_agg(l::text, ' ' order by leaf), '') from ledger_leaves l`

func quietly(_, _ events.Position) {}

func TestRacingSignersStayOnOneLine(t *testing.T) {
	t.Parallel()

	var (
		s       = serve(t)
		signers = []*ledger.Ledger{s.tree, ledger.New(s.Log), ledger.New(s.cluster.Projector().Log)}
		signed  sync.Map
	)

	servicetest.Concurrently(t, 150, func(i int) {
		written := s.write(t)

		head, err := signers[i%len(signers)].Advance(t.Context(), written)
		if err != nil || head.Position < written {
			t.Errorf("after event %d: got %+v, %v", written, head, err)
		} else {
			signed.Store(head.Tree, true)
		}
	})

	last := s.sign(t)
	servicetest.Check(t, s.tree.CheckTree(t.Context(), last))

	if count := len(s.Events(t, 0)); last.N != int64(count) {
		t.Errorf("%d leaves for %d events", last.N, count)
	}

	for earlier := range signed.Range {
		tree := earlier.(tlog.Tree)
		proof, err := s.tree.ProveConsistency(t.Context(), last, tree.N, last.N)
		servicetest.Check(t, err)
		servicetest.Check(t, tlog.CheckTree(proof.Hashes, last.N, last.Hash, tree.N, tree.Hash))
	}
}

func TestLeavesAreDenseWherePositionsJump(t *testing.T) {
	t.Parallel()

	s := serve(t)
	before := s.sign(t)
	s.Exec(t, fmt.Sprint(`update events set position = 5000 where position = `, s.plainWrite(t)))

	head, err := s.tree.Advance(t.Context(), 5000)
	servicetest.Check(t, err)

	if proof, err := s.tree.ProveInclusion(t.Context(), head, 5000, head.N); err != nil || proof.Index != before.N {
		t.Errorf("after %d leaves: got %+v, %v", before.N, proof, err)
	}
}

func (s *site) plainWrite(t *testing.T) string {
	t.Helper()

	return s.Expect(t, http.StatusCreated, "POST /api/v1/namespaces/default/configmaps", `{"metadata":{"generateName":"c-"}}`).Version()
}

func TestTheTreeIsRebuiltToTheSameContent(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.sign(t)
	head := s.sign(t)
	want := s.text(t, allLeaves)

	for _, damage := range []string{
		`truncate ledger_leaves`, `delete from ledger_leaves where leaf = 2`,
		`update ledger_leaves set hashes = sha256('a') || sha256('b') where leaf = 5`,
	} {
		if s.Exec(t, damage); !errors.Is(s.tree.CheckTree(t.Context(), head), ledger.ErrInconsistent) {
			t.Errorf("%s went unnoticed", damage)
		}

		if err := s.tree.Rebuild(t.Context(), quietly); err != nil || s.text(t, allLeaves) != want {
			t.Errorf("after %s the rebuilt tree differs: %v", damage, err)
		}
	}

	s.Exec(t, `truncate ledger_leaves`)
	s.cluster.Projector()
	servicetest.Poll(t, "the projector to refill the tree", func() bool { return s.text(t, allLeaves) == want })

	s.Exec(t, `update events set actor = 'mallory' where position = 3`)

	if err := s.tree.Rebuild(t.Context(), quietly); !errors.Is(err, ledger.ErrInconsistent) || s.text(t, allLeaves) != want {
		t.Errorf("a rebuild took in an altered event: %v", err)
	}
}

func TestNothingIsSignedOverAnAlteredDatabase(t *testing.T) {
	t.Parallel()

	for name, alteration := range map[string]string{
		"other hashes":        `update ledger_leaves set hashes = decode(repeat('ab', length(hashes)), 'hex')`,
		"another last event":  `update events set reason = 'x' where position = (select position from ledger)`,
		"no last event":       `delete from events where position = (select position from ledger)`,
		"an earlier position": `update ledger set position = position - 1`,
		"no position":         `update ledger set position = 0`,
		"a forged checkpoint": `update ledger set checkpoint = regexp_replace(checkpoint, '\n\d+\n', E'\n1\n'), position = 1`,
		"other keys":          `update ledger set secret = secret || 'x'`,
		"no head":             `delete from ledger`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			s := serve(t)
			s.sign(t)
			written := s.write(t)
			s.Exec(t, alteration)

			if head, err := ledger.New(s.Log).Advance(t.Context(), written); !errors.Is(err, ledger.ErrInconsistent) {
				t.Errorf("got %+v, %v", head, err)
			}
		})
	}
}

func TestAProcessThatSawACheckpointSignsNoForkOfIt(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.sign(t)
	s.Exec(t, `create table backup as select * from ledger`)
	altered := s.plainWrite(t)
	s.sign(t)
	s.Exec(t, `delete from ledger; insert into ledger select * from backup; update events set actor = 'mallory' where position = `+altered)

	if _, err := s.tree.Advance(t.Context(), s.write(t)); !errors.Is(err, ledger.ErrInconsistent) {
		t.Errorf("behind what it saw: got %v", err)
	}

	// A process that has just started cannot know, and that is what a checkpoint kept elsewhere is for.
	_, err := ledger.New(s.Log).Advance(t.Context(), s.write(t))
	servicetest.Check(t, err)

	if _, err := s.tree.Advance(t.Context(), s.write(t)); !errors.Is(err, ledger.ErrInconsistent) {
		t.Errorf("beyond what it saw: got %v", err)
	}
}

func TestPostgresHoldsNoUsableKeyAndRefusesToAlterEvents(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.sign(t)

	if stored := s.text(t, `select encode(secret, 'escape') from ledger`); strings.Contains(stored, "PRIVATE") {
		t.Error("the signing key is in the clear")
	}

	s.Exec(t, `select`) // which must not leave the guard lifted

	for _, statement := range []string{`update events set actor = 'mallory'`, `delete from events`, `truncate events`} {
		if _, err := s.Log.Pool().Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), "append-only") {
			t.Errorf("%s: got %v", statement, err)
		}
	}
}
