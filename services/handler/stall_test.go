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

const isWaitingVisible = `exists (select from events where name = 'waiting')`

// A commit whose wait for the standby is cancelled is on record locally. Finding it there is not enough.
func TestAWriteIsNotAcknowledgedUntilTheStandbyHasIt(t *testing.T) {
	t.Parallel()

	cluster := servicetest.NewOn(t, localtest.OwnPostgres(t).URL)
	sender := cluster.Handler()

	release, answered := sender.LoseStandby(t), make(chan *events.Outcome, 1)

	go func() { answered <- submit(t, sender, create(configMap("waiting"))) }()

	servicetest.Poll(t, "the commit to wait", func() bool { return sender.Holds(t, servicetest.AwaitsStandby) })
	sender.CancelCommits(t)
	servicetest.Poll(t, "the commit to show", func() bool { return sender.Holds(t, isWaitingVisible) })
	servicetest.Poll(t, "an answer or another wait", func() bool {
		return len(answered) > 0 || sender.Holds(t, servicetest.AwaitsStandby)
	})

	if len(answered) > 0 {
		t.Fatalf("answered %+v with no standby", <-answered)
	}

	release()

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
