package overload

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// What a user who is alone may have, by docs/limits.md.
const (
	openWatches      = 24_000
	requestsInFlight = 1500
	largeBodies      = 36 // of 1 MiB
)

const streamsPerConnection = 250

// crowd returns a client of the noisy user for each of so many requests at once.
func (s *scene) crowd(t *testing.T, size int) []*client {
	t.Helper()
	clients := make([]*client, size)
	for i := range clients {
		if clients[i] = clients[max(i-1, 0)]; i%streamsPerConnection == 0 {
			clients[i] = connect(t, s.Endpoint)
		}
	}
	return clients
}

// flood keeps so many creates in flight until each sender has been answered, some were refused, and the quiet user has
// been served several times over. A sender that is refused waits as long as it is told to.
func (s *scene) flood(t *testing.T, senders int, body string) {
	t.Helper()
	var (
		created, refused, late, answered atomic.Int64
		flooding                         sync.WaitGroup
	)
	ctx := t.Context()
	going, stop := context.WithCancel(ctx)
	for _, noisy := range s.crowd(t, senders) {
		flooding.Go(func() {
			for first := true; going.Err() == nil; first = false {
				got := noisy.send(ctx, "POST "+configMaps, strings.NewReader(body))
				if first {
					answered.Add(1)
				}
				switch wait, _ := strconv.Atoi(got.Header.Get("Retry-After")); {
				case got.Code == http.StatusCreated:
					created.Add(1)
				case got.Code == http.StatusGatewayTimeout && wait == 0:
					late.Add(1)
				case got.Code == http.StatusTooManyRequests && wait > 0:
					refused.Add(1)
					select {
					case <-time.After(time.Duration(wait) * time.Second):
					case <-going.Done():
					}
				case !t.Failed():
					t.Errorf("the noisy user got %d: %.300s", got.Code, got.Body)
					stop()
				}
			}
		})
	}
	began := time.Now()
	var rounds []time.Duration
	for going.Err() == nil && time.Since(began) < 2*time.Minute &&
		(len(rounds) < 5 || refused.Load() == 0 || answered.Load() < int64(senders)) {
		rounds = append(rounds, s.serveQuiet(t))
	}
	stop()
	flooding.Wait()
	slices.Sort(rounds)
	t.Logf("%d senders in %.1f s: %d served, %d refused, %d late. The quiet user's %d rounds: median %s, slowest %s", senders,
		time.Since(began).Seconds(), created.Load(), refused.Load(), late.Load(), len(rounds), rounds[len(rounds)/2], slices.Max(rounds))
	if created.Load() == 0 || refused.Load() == 0 {
		t.Error("some must be served, and some refused")
	}
}

// serveQuiet has the quiet user write, read and probe. None of it may be refused.
func (s *scene) serveQuiet(t *testing.T) time.Duration {
	t.Helper()
	began := time.Now()
	s.quiet.expect(t, http.StatusCreated, "POST "+configMaps, generated)
	s.quiet.expect(t, http.StatusOK, "GET "+configMaps+"?limit=1", "")
	s.quiet.expect(t, http.StatusOK, "GET /healthz", "")
	return time.Since(began)
}

func TestTenTimesTheRequestsThatFit(t *testing.T) {
	s := start(t)
	s.flood(t, 10*requestsInFlight, generated)
	s.expectPeak(t, 1024)
	s.noisy.expect(t, http.StatusCreated, "POST "+configMaps, generated)
}

func TestTenTimesTheBytesThatFit(t *testing.T) {
	s := start(t)
	s.flood(t, 10*largeBodies, fmt.Sprintf(`{"metadata":{"generateName":"load-"},"data":{"a":%q}}`, strings.Repeat("x", 1e6)))
	s.expectPeak(t, 1024)
}

// watches opens so many of the noisy user's.
func (s *scene) watches(t *testing.T, count int) []io.ReadCloser {
	t.Helper()
	streams := make([]io.ReadCloser, count)
	clients := s.crowd(t, count)
	var opening sync.WaitGroup
	for first := range count / streamsPerConnection {
		opening.Go(func() {
			for i := first * streamsPerConnection; i < (first+1)*streamsPerConnection; i++ {
				response, err := clients[i].open(t.Context(), "GET "+configMaps+"?watch=true", nil) //nolint:bodyclose // With the test.
				if err != nil || response.StatusCode != http.StatusOK {
					t.Errorf("watch %d: got %+v and %v", i, response, err)
					return
				}
				streams[i] = response.Body
			}
		})
	}
	if opening.Wait(); t.Failed() {
		t.FailNow()
	}
	return streams
}

func TestTenThousandWatches(t *testing.T) {
	const count = 10_000
	s := start(t)
	streams := s.watches(t, count)
	began := time.Now()
	s.quiet.expect(t, http.StatusCreated, "POST "+configMaps, `{"metadata":{"name":"news"}}`)
	for i, stream := range streams {
		if line, err := bufio.NewReader(stream).ReadString('\n'); gjson.Get(line, "object.metadata.name").Str != "news" {
			t.Fatalf("watch %d: got %q and %v", i, line, err)
		}
	}
	t.Logf("a write reached all %d in %s", count, time.Since(began))
	s.noisy.expect(t, http.StatusOK, "GET "+configMaps, "") // Watches are not requests in flight.
	s.expectPeak(t, 768)
}

func TestWatchesBeyondAUsersShare(t *testing.T) {
	const watch = "GET " + configMaps + "?watch=true&timeoutSeconds=1"
	s := start(t)
	s.watches(t, openWatches)
	s.noisy.expect(t, http.StatusTooManyRequests, watch, "")
	s.noisy.expect(t, http.StatusOK, "GET "+configMaps, "")
	s.quiet.expect(t, http.StatusOK, watch, "")
	s.expectPeak(t, 1536)
}
