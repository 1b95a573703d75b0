package check_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// defect is a bug, the checker that must catch it, and some of the words in which it must do so.
type defect struct{ name, checker, words string }

var (
	updates     = matching(`^PUT .*/configmaps/`)
	gets        = matching(`^GET .*/configmaps/`)
	wholeLists  = matching(`^GET .*/namespaces/.*/configmaps\??$`)
	resumptions = matching(`resourceVersion=\d.*watch=true`)
)

// lies are planted between the clients and decklog.
var lies = []struct {
	defect

	tell lie
}{
	{defect{"an acknowledged write never arrives", "durable", "has no event"}, updates.meet(addingQuery("dryRun=All"))},
	{defect{"a write is altered on its way", "durable", "should have left"}, updates.meet(rewritingRequest(`"value":"`, `${0}x`))},
	{defect{"a write that took effect is refused", "refused", "wrote"}, updates.meet(disowning)},
	{defect{"a write is delivered again", "once", "in another command"}, updates.meet(redelivering())},
	{
		defect{"a repeat is taken for a new write", "refused", "wrote"},
		alteringRequest(func(request *http.Request) { request.Header.Del("Idempotency-Key") }),
	},
	{
		defect{"a deletecollection spares an object", "whole", "(clear "},
		matching(`^DELETE .*/configmaps\?`).meet(addingQuery("fieldSelector=metadata.name!=member-0,metadata.name!=member-1")),
	},
	{defect{"gets are stale", "linearizable", "has no place"}, gets.meet(lagging())},
	{defect{"preconditions are ignored", "linearizable", "has no place"}, updates.meet(rewritingRequest(`,"resourceVersion":"\d+"`, ""))},
	{defect{"lists are stale", "fresh", "while the log stood"}, wholeLists.meet(lagging())},
	{defect{"a list lacks an object", "reads", "where the log has"}, wholeLists.meet(rewritingReply(withoutFirstItem))},
	{
		defect{"a get is wrong in a field that no client wrote", "reads", "where the log has"},
		gets.meet(rewritingReply(replacing(`"manager":"traffic"`, `"manager":"other"`))),
	},
	{defect{"an exact list is of another version", "reads", "asked for version"}, matching(`Match=Exact`).meet(shiftingVersion(-1))},
	{
		defect{"a revoked token works", "revocation", "Deleted oauthaccesstokens"},
		alteringRequest(func(request *http.Request) { request.Header.Set("Authorization", "Bearer "+decklog.Token) }),
	},
	{defect{"watch events are swapped", "watch-ordered", "after"}, resumptions.meet(editingWatch(func(a, b string) string { return b + a }))},
	{defect{"a watch event is doubled", "watch-once", "again"}, resumptions.meet(editingWatch(func(a, b string) string { return a + a + b }))},
	{defect{"a watch event is dropped", "watch-gapless", "without"}, resumptions.meet(editingWatch(func(_, b string) string { return b }))},
	{
		defect{"entering a selector is a modification", "watch-faithful", "calls for [ADDED"},
		matching(`labelSelector.*resourceVersion=\d.*watch=true`).meet(editingWatch(func(a, b string) string {
			return strings.ReplaceAll(a+b, `"ADDED"`, `"MODIFIED"`)
		})),
	},
	{
		defect{"a bookmark overtakes events", "watch-bookmarks", "had a bookmark"},
		resumptions.meet(editingWatch(func(a, b string) string { return bookmarkAt(b) + a + b })),
	},
	{defect{"a watch resumes too early", "watch-resumes", "began with"}, resumptions.meet(shiftingVersion(-20))},
	{defect{"a watch cannot resume", "watch-resumes", "is gone"}, resumptions.meet(answering(http.StatusGone))},
	{
		defect{"a gateway has lost an object", "gateways", "has nothing for"},
		matching(`^GET /api/v1/configmaps$`).meet(rewritingReply(withoutFirstItem)),
	},
	{defect{"a checkpoint is of another history", "checkpoints", "does not extend"}, forkingOnce()},
	{defect{"a Secret is stored unsealed", "secrets", "the value of a Secret, in base64"}, matching(`^POST .*/secrets$`).meet(unsealing)},
	{
		defect{"dependents are never collected", "controllers", "is still there"},
		matching(`^POST .*-owned/`).meet(rewritingRequest(`"ownerReferences"`, `"finalizers":["example.com/stuck"],$0`)),
	},
	{
		defect{"dependents are collected from under their owner", "controllers", "no client's deletion"},
		matching(`^POST .*-owned/`).meet(rewritingRequest(`"uid":"[^"]{8}`, `"uid":"00000000`)),
	},
	{defect{"one kind of call never works", "traffic", "lacks a patch"}, matching(`^PATCH`).meet(answering(http.StatusTooManyRequests))},
}

// forkingOnce changes the root of the first checkpoint that is served.
func forkingOnce() lie {
	var told atomic.Bool
	first := which(func(request *http.Request) bool {
		return strings.HasSuffix(request.URL.Path, "/checkpoint") && !told.Swap(true)
	})
	return first.meet(rewritingReply(replacing(`(?m)^.{43}=$`, strings.Repeat("A", 43)+"=")))
}

func TestLiesAreCaught(t *testing.T) {
	// A short run may give a lie no occasion, so there are longer ones to fall back on.
	const shortRun, rounds = 400, 3

	for _, planted := range lies {
		t.Run(planted.name, func(t *testing.T) {
			t.Parallel()
			site := behind(t, planted.tell)
			site.Patience = time.Second
			var said string
			for round := range rounds {
				said = accusation(t, judge(t, record(t, site, uint64(round), shortRun<<round), site), planted.checker)
				if strings.Contains(said, planted.words) {
					t.Logf("%.600s", said)
					return
				}
			}
			t.Errorf("%s did not say %q, but %q", planted.checker, planted.words, said)
		})
	}
}

// tamperings are planted in Postgres after a run, and then undone. $1 is the position of one of the run's events.
var tamperings = []struct {
	defect

	plant, undo string
}{
	{
		defect{"an event is lost", "durable", "has no event"},
		`with lost as (delete from events where position = $1 returning *) insert into hidden select * from lost`,
		`insert into events select * from hidden where position = $1`,
	},
	{
		defect{"a command is admitted late", "punctual", "after its command was issued"},
		`update events set time = time + '16 s' where position = $1`, `update events set time = time - interval '16 s' where position = $1`,
	},
	{
		defect{"a command lacks its end", "whole", "breaks off"},
		`update events set last = false where position = $1`, `update events set last = true where position = $1`,
	},
	{
		defect{"a write was decided against old state", "whole", "decided against version"},
		`update events set previous = previous - 1 where position = $1`, `update events set previous = previous + 1 where position = $1`,
	},
	{
		defect{"the read model points at the wrong event", "read-model", "for namespaces/default"},
		`update state_objects set position = position + $1 where resource = 'namespaces' and name = 'default'`,
		`update state_objects set position = position - $1 where resource = 'namespaces' and name = 'default'`,
	},
	{
		defect{"an event names another actor", "verify", "is not as it was recorded"},
		`update events set actor = actor || '!' where position = $1`, `update events set actor = rtrim(actor, '!') where position = $1`,
	},
}

func TestTamperingIsCaught(t *testing.T) {
	site := behind(t, truth)
	history := record(t, site, 3, fullRun)
	must(t, judge(t, history, site).Err())

	database, err := pgx.Connect(t.Context(), databaseURL())
	must(t, err)
	defer database.Close(t.Context())
	// A replica's session skips the triggers that guard the log.
	_, err = database.Exec(t.Context(), `set session_replication_role = replica; create table hidden (like events)`)
	must(t, err)
	defer database.Exec(t.Context(), `drop table if exists hidden, leak`) //nolint:errcheck // Only a second run would notice.
	var position int64
	must(t, database.QueryRow(t.Context(),
		`select min(position) from events where namespace = $1 and type = 'Patched'`, history.Name+"-keys").Scan(&position))

	for _, planted := range tamperings {
		t.Run(planted.name, func(t *testing.T) {
			_, err := database.Exec(t.Context(), planted.plant, position)
			must(t, err)
			defer func() {
				_, err := database.Exec(t.Context(), planted.undo, position)
				must(t, err)
			}()
			if said := accusation(t, judge(t, history, site), planted.checker); !strings.Contains(said, planted.words) {
				t.Errorf("%s did not say %q, but %q", planted.checker, planted.words, said)
			}
		})
	}

	t.Run("tokens are in a table and in a log line", func(t *testing.T) {
		_, err := database.Exec(t.Context(), fmt.Sprintf(`create table leak as select '%s' as token`, history.Tokens[0]))
		must(t, err)
		// The token straddles two reads of the file.
		output := filepath.Join(t.TempDir(), "gateway.log")
		must(t, os.WriteFile(output, []byte(strings.Repeat(" ", 32<<10-15)+site.Token), 0o600))
		site.Outputs = []string{filepath.Dir(output)}

		said := accusation(t, judge(t, history, site), "secrets")
		if !strings.Contains(said, "table public.leak: a minted token") || !strings.Contains(said, output+": the administrator's") {
			t.Errorf("secrets said %q", said)
		}
	})
}

func isPlanted(checker string) bool {
	planted := make([]string, 0, len(lies)+len(tamperings))
	for _, lie := range lies {
		planted = append(planted, lie.checker)
	}
	for _, tampering := range tamperings {
		planted = append(planted, tampering.checker)
	}
	return slices.Contains(planted, checker)
}
