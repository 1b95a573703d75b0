package health_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/health"
)

func expect(t *testing.T, probes *health.Probes, target string, code int, body string) {
	t.Helper()

	request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil), httptest.NewRecorder()
	probes.Routes()[request.URL.Path](reply, request)

	if reply.Code != code || !strings.HasPrefix(reply.Body.String(), body) {
		t.Errorf("%s: got %d, want %d and %q:\n%s", target, reply.Code, code, body, reply.Body)
	}
}

func failing(name string, err error) health.Check {
	return health.Check{Name: name, Run: func(context.Context) error { return err }}
}

func TestAProcessIsReadyOnlyBetweenItsStartAndItsDrain(t *testing.T) {
	t.Parallel()

	var probes health.Probes

	expect(t, &probes, "/livez", http.StatusOK, "ok")
	expect(t, &probes, "/readyz?exclude=started", http.StatusServiceUnavailable, "[-]started failed")

	ctx, drain := context.WithCancel(t.Context())
	probes.Start(ctx, failing("database", nil))
	expect(t, &probes, "/readyz", http.StatusOK, "ok")

	drain()
	expect(t, &probes, "/readyz", http.StatusServiceUnavailable, "[+]database ok\n[-]shutdown failed")
	expect(t, &probes, "/livez", http.StatusOK, "ok")
}

func TestAFailureIsNamedWithoutItsCause(t *testing.T) {
	t.Parallel()

	var probes health.Probes

	cause := errors.New("user decklog at db.example.com")
	probes.Start(t.Context(), failing("database", fmt.Errorf("%w: %w", log.ErrUnavailable, cause)), failing("bus", cause))

	expect(t, &probes, "/readyz?exclude=other", http.StatusServiceUnavailable,
		"[-]database failed: the database is unavailable\n[-]bus failed: the cause is in the server's log\n")
	expect(t, &probes, "/readyz?exclude=database&exclude=bus&verbose", http.StatusOK, "[+]shutdown ok\nreadyz check passed\n")
}

func TestProbesShareACheckThatHangsAndGiveUpOnIt(t *testing.T) {
	t.Parallel()

	synctest.Test(t, func(t *testing.T) {
		var (
			probes  health.Probes
			runs    atomic.Int32
			probing sync.WaitGroup
		)

		probes.Start(t.Context(), health.Check{Name: "database", Run: func(ctx context.Context) error {
			runs.Add(1)
			<-ctx.Done()

			return ctx.Err()
		}})

		for range 100 {
			probing.Go(func() { expect(t, &probes, "/readyz", http.StatusServiceUnavailable, "[-]database failed") })
		}

		if probing.Wait(); runs.Load() != 1 {
			t.Errorf("the check ran %d times", runs.Load())
		}
	})
}
