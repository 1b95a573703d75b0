package gateway_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

// expectUnavailable checks for a 503 that comes before a command's deadline could have caused it. Clients repeat
// a request that is answered with Retry-After, so only one that wrote nothing may be.
func (s *server) expectUnavailable(t *testing.T, line, body string, mayRetry bool, cause string) {
	t.Helper()

	began := time.Now()
	got := s.Expect(t, http.StatusServiceUnavailable, line, body)

	if took := time.Since(began); took >= events.Lifetime {
		t.Errorf("%s took %s", line, took)
	}

	if after := got.Header.Get("Retry-After"); (after != "") != mayRetry || !strings.Contains(got.Get("message"), cause) {
		t.Errorf("%s: got Retry-After %q and %s; want one: %t, and %q", line, after, got.Body, mayRetry, cause)
	}
}

func (s *server) expectUnready(t *testing.T, cause string) {
	t.Helper()

	if got := s.Expect(t, http.StatusServiceUnavailable, "GET /readyz", "", anonymously); !strings.Contains(got.Body, cause) {
		t.Errorf("/readyz does not say %q:\n%s", cause, got.Body)
	}
}

// awaitRecovery creates the object "after" as soon as that is possible.
func (s *server) awaitRecovery(t *testing.T) {
	t.Helper()

	servicetest.Poll(t, "a write to succeed", func() bool {
		got := s.Do(t, "PATCH "+configMaps+"/after?fieldManager=test",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: after}}", asApply)
		if got.Code >= http.StatusBadRequest && got.Code != http.StatusServiceUnavailable {
			t.Fatalf("while recovering: %s", got.Body)
		}

		return got.Code != http.StatusServiceUnavailable
	})
	s.get(t, "/readyz")
}

func TestServiceResumesAfterPostgresCrashes(t *testing.T) {
	t.Parallel()

	postgres := localtest.OwnPostgres(t)
	cluster := servicetest.NewOn(t, postgres.URL)
	cluster.Handler()

	s := &server{cluster.Gateway(), cluster}
	watch := s.watch(t, configMaps+"?watch=true")
	s.create(t, configMaps, servicetest.Named("before"))

	postgres.Stop()
	s.expectUnready(t, "database failed: the database is unavailable")

	for _, path := range []string{configMaps, configMaps + "?resourceVersion=0", applications, replay} {
		s.expectUnavailable(t, "GET "+path, "", true, "the database is unavailable")
	}

	s.expectUnavailable(t, "POST "+configMaps, servicetest.Named("during"), true, "the database is unavailable")
	s.get(t, "/healthz")

	postgres.Start()
	s.awaitRecovery(t)

	watch.expect(t, "ADDED before", "ADDED after")
	s.get(t, configMaps+"/before")
}

func TestPostgresThatHangsIsUnavailableToo(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()

	proxied, postgres := cluster.ProxyPostgres()
	s := &server{proxied.Gateway(), cluster}
	frozen, thaw := context.WithCancel(t.Context())

	defer thaw()

	postgres.Tap(nil, func([]byte) bool { <-frozen.Done(); return true })
	s.expectUnavailable(t, "POST "+configMaps, servicetest.Named("during"), true, "the database is unavailable")

	thaw()
	s.awaitRecovery(t)
	s.Expect(t, http.StatusNotFound, "GET "+configMaps+"/during", "")
}

func TestWriteThatAHandlerCannotCommitIsNotToBeRetried(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	proxied, postgres := cluster.ProxyPostgres()
	proxied.Handler()

	s := &server{cluster.Gateway(), cluster}

	postgres.Tap(func([]byte) bool { return false }, nil)
	s.expectUnavailable(t, "POST "+configMaps, servicetest.Named("during"), false, "may or may not")

	postgres.Tap(nil, nil)
	s.awaitRecovery(t)
}

// stopNATS returns once the gateway knows that NATS is gone.
func (s *server) stopNATS(t *testing.T) {
	t.Helper()

	s.cluster.NATS.Stop()
	servicetest.Poll(t, "the connection to drop", func() bool {
		return strings.Contains(s.Bus.Ready(t.Context()).Error(), "not connected")
	})
}

func TestReadsGoOnAndWritesResumeWhenNATSIsWiped(t *testing.T) {
	t.Parallel()

	s := serve(t)
	watch := s.watch(t, configMaps+"?watch=true")
	s.create(t, configMaps, servicetest.Named("before"))

	s.stopNATS(t)
	s.expectUnavailable(t, "POST "+configMaps, servicetest.Named("during"), true, "nothing was written")
	s.expectUnready(t, "bus failed: the message bus is unavailable")
	s.get(t, configMaps+"/before")

	s.cluster.NATS.Start()
	s.awaitRecovery(t)
	watch.expect(t, "ADDED before", "ADDED after")
}

// withMuteHandler returns a gateway whose commands are taken, and left for the test to answer.
func withMuteHandler(t *testing.T, prepare func(*server)) (*server, *bus.Bus, <-chan *bus.Delivery) {
	t.Helper()

	cluster := servicetest.New(t)
	handler := cluster.Handler()
	s := &server{cluster.Gateway(), cluster}

	prepare(s)
	handler.Stop()

	deliveries := make(chan *bus.Delivery, 64)
	mute := cluster.Start(func(ctx context.Context, p *servicetest.Process) error {
		p.Bus.Consume(ctx, func(delivery *bus.Delivery) {
			if delivery.Command.Credential != nil {
				deliveries <- delivery
			}
		})

		return nil
	})

	return s, mute.Bus, deliveries
}

func TestWriteInFlightWhenNATSStopsIsNotToBeRetried(t *testing.T) {
	t.Parallel()

	s, _, deliveries := withMuteHandler(t, func(*server) {})

	var writing sync.WaitGroup
	defer writing.Wait()

	writing.Go(func() {
		s.expectUnavailable(t, "POST "+configMaps, servicetest.Named("during"), false, "may or may not")
	})
	servicetest.Receive(t, deliveries)
	s.cluster.NATS.Stop()
}

func TestDeleteCollectionCutShortDoesNotClaimToHaveWrittenNothing(t *testing.T) {
	t.Parallel()

	s, mute, deliveries := withMuteHandler(t, func(s *server) { s.create(t, configMaps, servicetest.Named("first")) })
	first := s.Latest(t).Get(events.Key{Resource: "configmaps", Namespace: "default", Name: "first"})

	var deleting sync.WaitGroup
	defer deleting.Wait()

	deleting.Go(func() {
		got := s.Expect(t, http.StatusTooManyRequests, "DELETE "+configMaps, "")
		if message := got.Get("message"); strings.Contains(message, "nothing was written") || !strings.Contains(message, "1 of") ||
			got.Header.Get("Retry-After") != "" {
			t.Errorf("got Retry-After %q and %s", got.Header.Get("Retry-After"), got.Body)
		}
	})

	step := servicetest.Receive(t, deliveries)
	shrinkQueue(t, s.cluster)
	mute.Reply([]bus.Answer{{Delivery: step, Outcome: &events.Outcome{
		Command: step.Command.ID, More: true, Objects: []events.Version{{Key: first.Key, Position: first.Position}},
	}}})
}

// shrinkQueue leaves room for no command.
func shrinkQueue(t *testing.T, cluster *servicetest.Cluster) {
	t.Helper()

	connection, err := nats.Connect(cluster.NATSURL)
	servicetest.Check(t, err)

	defer connection.Close()

	jetStream, err := jetstream.New(connection)
	servicetest.Check(t, err)
	queue, err := jetStream.Stream(t.Context(), "DECKLOG_COMMANDS")
	servicetest.Check(t, err)

	config := queue.CachedInfo().Config
	config.MaxBytes = 1

	_, err = jetStream.UpdateStream(t.Context(), config)
	servicetest.Check(t, err)
}

func TestOverloadIs429(t *testing.T) {
	t.Parallel()

	s := serve(t)
	defer s.forbidWrites(t)()

	shrinkQueue(t, s.cluster)

	if got := s.Expect(t, http.StatusTooManyRequests, "POST "+configMaps, servicetest.Named("x")); got.Header.Get("Retry-After") == "" {
		t.Errorf("no Retry-After came with %s", got.Body)
	}

	servicetest.Poll(t, "the refusal to be counted", func() bool {
		return s.sample(t, `decklog_overload_refusals_total{limit="writes"}`) > 0
	})
}

func TestGatewayIsUnreadyUntilAHandlerHasStarted(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	s := &server{cluster.StartingGateway(), cluster}

	s.get(t, "/healthz")
	s.expectUnready(t, "started failed")
	s.expectUnavailable(t, "POST /api/v1/namespaces", servicetest.Named("early"), true, "starting")

	cluster.Handler()
	servicetest.Poll(t, "readiness", func() bool { return s.Do(t, "GET /readyz", "").Code == http.StatusOK })
}

func TestUnknownEncodingMakesAGatewayUnready(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.Exec(t, `insert into events
		select position + 1, 0, 0, time, gen_random_uuid(), true, type, resource, namespace, 'newer', uid, actor,
			impersonator, reason, size, 'later', body
		from events order by position desc limit 1`)

	s.expectUnready(t, "upgrade decklog")
	s.expectUnavailable(t, "GET "+configMaps, "", true, "upgrade decklog")
	s.get(t, "/healthz")
}

func TestStoppingEndsWatchesWithABookmark(t *testing.T) {
	t.Parallel()

	s := serve(t)
	watch := s.watch(t, configMaps+"?watch=true&allowWatchBookmarks=true")
	created := s.create(t, configMaps, servicetest.Named("last"))
	watch.expect(t, "ADDED last")

	s.Stop()
	expectFields(t, watch.expect(t, "BOOKMARK"), fields{"object.metadata.resourceVersion": created.Version()})
	watch.expectEnd(t)
}
