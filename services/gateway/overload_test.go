package gateway_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

func TestRepliesThatNobodyReadsUseUpOneUsersShare(t *testing.T) {
	t.Parallel()

	const large, asYAML = "GET " + configMaps + "/large", "Accept: application/yaml"

	s := serve(t)
	quiet := s.newUser(t, "quiet")
	s.grant(t, "default", "view", "quiet")
	s.create(t, configMaps, padded("large", 900_000))

	narrow := s.Transport.Clone()
	narrow.TLSNextProto, narrow.HTTP2 = nil, &http.HTTP2Config{MaxReceiveBufferPerStream: 16 << 10}
	t.Cleanup(narrow.CloseIdleConnections)

	unread := make([]io.Closer, 0, 7)

	// Each counts as 27 MiB, so three quarters of the pool hold seven.
	for range 7 {
		response, err := narrow.RoundTrip(s.Request(t, large, "", asYAML)) //nolint:bodyclose // it is closed below
		if servicetest.Check(t, err); response.StatusCode != http.StatusOK {
			t.Fatalf("after %d replies, got %s", len(unread), response.Status)
		}

		unread = append(unread, response.Body)
	}

	refusal := s.Expect(t, http.StatusTooManyRequests, large, "", asYAML)
	if refusal.Header.Get("Retry-After") == "" || !strings.Contains(refusal.Body, "too many large replies") {
		t.Errorf("got %v and %s", refusal.Header, refusal.Body)
	}

	quiet.Expect(t, http.StatusOK, large, "", asYAML)
	s.create(t, configMaps, servicetest.Named("small"))

	for _, body := range unread {
		servicetest.Check(t, body.Close())
	}

	servicetest.Poll(t, "room to come back", func() bool { return s.Do(t, large, "", asYAML).Code == http.StatusOK })
}
