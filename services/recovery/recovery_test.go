package recovery_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/recovery"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

// attempt runs a recovery that stops short of ending the quarantine.
func attempt(t *testing.T, cluster *servicetest.Cluster, keepCredentials bool) (*recovery.Result, *log.Log, error) {
	t.Helper()

	record := cluster.Log()
	result, err := recovery.Run(t.Context(), recovery.Config{Log: record, KeepCredentials: keepCredentials})

	return result, record, err
}

func TestARecoveryThatIsRepeatedJumpsOnceAndRevokesAll(t *testing.T) {
	t.Parallel()

	const accounts = "/api/v1/namespaces/default/serviceaccounts"

	cluster := servicetest.New(t)
	cluster.Handler()

	api := cluster.Gateway()
	api.Expect(t, http.StatusCreated, "POST "+accounts, servicetest.Named("robot"))
	servicetest.Concurrently(t, 250, func(int) { api.Expect(t, http.StatusCreated, "POST "+accounts+"/robot/token", "{}") })

	first, _, err := attempt(t, cluster, true)
	servicetest.Check(t, err)

	if _, err := api.Log.Head(t.Context(), log.Mark{}); !errors.Is(err, log.ErrRestored) {
		t.Errorf("before the end, another process is told %v", err)
	}

	second, record, err := attempt(t, cluster, false)
	servicetest.Check(t, err)

	if second.Position != first.Position || second.Ledger.String() != first.Ledger.String() ||
		second.Ledger.String() == second.FormerLedger {
		t.Errorf("the attempts came to %+v and %+v", first, second)
	}

	if left := slices.Collect(second.State.Scan(kinds.Query{Scope: events.Scope{Resource: rbac.AccessTokens}})); left != nil {
		t.Errorf("%d tokens are left", len(left))
	}

	servicetest.Check(t, record.EndQuarantine(t.Context()))
	api.Expect(t, http.StatusUnauthorized, "GET "+accounts, "")
}

func TestARecoveryEndsOpenWatchesAndStaysOnRecord(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()

	api := cluster.Gateway()
	before := api.Latest(t)
	cursor := api.Store.Watch(before, events.Scope{}, before.Position)

	result, record, err := attempt(t, cluster, true)
	servicetest.Check(t, err)
	servicetest.Check(t, record.EndQuarantine(t.Context()))

	if api.Latest(t); cursor.Err() == nil {
		t.Error("a cursor has crossed the recovery")
	}

	api.Expect(t, http.StatusMethodNotAllowed, fmt.Sprint("DELETE /apis/decklog/v1/recoveries/after-", result.After), "")
	api.Expect(t, http.StatusBadRequest, fmt.Sprint("POST /history/v1/revert?position=", result.Position), "")
}

func TestAClockThatIsBehindTheLogIsRefused(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler().Exec(t, `update events set time = time + interval '1 day'`)

	if _, _, err := attempt(t, cluster, false); err == nil || !strings.Contains(err.Error(), "clock") {
		t.Errorf("got %v", err)
	}
}
