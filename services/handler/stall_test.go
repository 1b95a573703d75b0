package handler_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

// A commit whose wait for the standby is cancelled is on record locally. Finding it there is not enough.
func TestAWriteIsNotAcknowledgedUntilTheStandbyHasIt(t *testing.T) {
	t.Parallel()

	cluster := servicetest.NewOn(t, localtest.OwnPostgres(t).URL)
	sender := cluster.Handler()

	holds := func(condition string) func() bool {
		return func() (is bool) {
			servicetest.Check(t, sender.Log.Pool().QueryRow(t.Context(), `select `+condition).Scan(&is))

			return is
		}
	}
	requireStandby := func(name string) {
		// It must be a statement of its own.
		_, err := sender.Log.Pool().Exec(t.Context(), `alter system set synchronous_standby_names = '`+name+`'`)
		servicetest.Check(t, err)
		sender.Exec(t, `select pg_reload_conf()`)
	}

	requireStandby("absent")

	answered, isWaiting := make(chan *events.Outcome, 1), holds(`exists (select from pg_stat_activity where wait_event = 'SyncRep')`)

	// The setting reaches commits a moment later, so the first few writes may go straight through.
	var key events.Key

	for i := 0; !isWaiting(); i++ {
		key = configMap(fmt.Sprint("write-", i))

		go func() { answered <- submit(t, sender, create(key)) }()

		servicetest.Poll(t, "an answer or a wait", func() bool { return len(answered) > 0 || isWaiting() })

		if len(answered) > 0 {
			<-answered
		}
	}

	sender.Exec(t, `select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep'`)
	servicetest.Poll(t, "the commit to show", holds(`exists (select from events where name = '`+key.Name+`')`))
	servicetest.Poll(t, "an answer or another wait", func() bool { return len(answered) > 0 || isWaiting() })

	if len(answered) > 0 {
		t.Fatalf("answered %+v with no standby", <-answered)
	}

	requireStandby("")

	if outcome := servicetest.Receive(t, answered); code(outcome) != http.StatusOK {
		t.Errorf("once no standby is needed: %+v", outcome.Refusal)
	}
}

func TestAStalledHandlerLandsNothingAfterItsDeadline(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	handler, sender := startSlowHandler(cluster), cluster.Bystander()

	late := create(configMap("late"))
	late.Deadline = time.Now().Add(3 * time.Second)

	abandoned := make(chan struct{})
	handler.postgres.Tap(func(piece []byte) bool {
		if bytes.Contains(piece, []byte("late")) {
			<-abandoned
		}

		return true
	}, nil)

	if outcome, err := sender.Bus.Submit(t.Context(), late); err == nil && outcome.Refusal == nil {
		t.Fatalf("answered %+v while the commit was held", outcome)
	}

	close(abandoned)
	expect(t, sender, http.StatusOK, create(configMap("next")))

	if written := eventsOf(t, sender, late); len(written) > 0 {
		t.Errorf("the abandoned command wrote %+v", written[0].Key)
	}
}

func TestWritesToOneLargeObjectLeaveRoomForOthers(t *testing.T) {
	t.Parallel()

	const patches = 60

	cluster := servicetest.New(t)
	sender, large := cluster.Handler(), configMap("large")

	expect(t, sender, http.StatusOK, create(large))
	expect(t, sender, http.StatusOK, mergePatch(large, `{"data":{"k":"`+strings.Repeat("x", 900_000)+`"}}`))

	start := sender.Latest(t)

	var sending sync.WaitGroup
	for i := range patches {
		sending.Go(func() {
			expect(t, sender, http.StatusOK, mergePatch(large, fmt.Sprintf(`{"metadata":{"labels":{"n":"%d"}}}`, i)))
		})
	}

	servicetest.Receive(t, start.Superseded())

	other := expect(t, sender, http.StatusOK, create(configMap("other")))
	sending.Wait()

	if ahead := other.Objects[0].Position - start.Position - 1; ahead > patches*2/3 {
		t.Errorf("%d of the %d patches went ahead of an unrelated write", ahead, patches)
	}
}
