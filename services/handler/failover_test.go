package handler_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

// Cancelled, the commit would be shown to readers although a failover can still take it back.
func TestAnAbandonedCommitGoesOnWaitingForTheStandby(t *testing.T) {
	t.Parallel()

	cluster := servicetest.NewOn(t, localtest.OwnPostgres(t).URL)
	operator := cluster.Handler()
	proxied, proxy := cluster.ProxyPostgres()
	writer := proxied.Bystander()

	var cancelled atomic.Bool

	proxy.Tap(func(piece []byte) bool {
		if isCancelRequest := len(piece) >= 8 && bytes.Equal(piece[4:8], []byte{4, 210, 22, 46}); isCancelRequest {
			cancelled.Store(true)
		}

		return true
	}, nil)

	defer operator.LoseStandby(t)()

	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()

	ended := make(chan error, 1)

	go func() {
		_, err := writer.Log.Pool().Exec(ctx, `create table unreplicated ()`)
		ended <- err
	}()

	servicetest.Poll(t, "the commit to wait", func() bool { return operator.Holds(t, servicetest.AwaitsStandby) })
	abandon()

	if servicetest.Receive(t, ended) == nil {
		t.Fatal("the commit succeeded with no standby")
	}

	// This waits until pgx has done all that it does about a broken connection.
	writer.Stop()
	writer.Log.Close()

	if cancelled.Load() || operator.Holds(t, `to_regclass('unreplicated') is not null`) {
		t.Error("the commit was cancelled")
	}
}

func TestAReadFromAServerThatHasVanishedEndsWhenAnotherAnswers(t *testing.T) {
	t.Parallel()

	postgres := localtest.OwnPostgres(t)
	cluster := servicetest.NewOn(t, postgres.URL)
	handler := cluster.Handler()
	proxied, proxy := cluster.ProxyPostgres()
	reader := proxied.Bystander()

	expect(t, handler, http.StatusOK, create(configMap("swallowed")))
	reader.Latest(t)

	var (
		held, ended = make(chan struct{}), make(chan error, 1)
		report      = sync.OnceFunc(func() { close(held) })
	)

	// While this piece is held, so is the news that the server has closed the connection.
	proxy.Tap(nil, func(piece []byte) bool {
		if bytes.Contains(piece, []byte("swallowed")) {
			report()
			<-t.Context().Done()
		}

		return true
	})

	go func() {
		_, err := reader.Log.Page(t.Context(), log.Span{Through: reader.Store.Current().Position})
		ended <- err
	}()

	servicetest.Receive(t, held)
	proxy.Tap(nil, nil)
	postgres.Stop()
	postgres.Start()

	if err := servicetest.Receive(t, ended); !errors.Is(err, log.ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
}
