package gateway_test

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/servicetest"
)

func (s *server) replay(t *testing.T, query string) (lines []reply) {
	t.Helper()

	for line := range strings.Lines(s.get(t, replay+query).Body) {
		lines = append(lines, reply{Body: line})
	}

	return lines
}

func TestReplayShowsWhoWroteWhatAndWhy(t *testing.T) {
	t.Parallel()

	s := serve(t)
	before := s.head(t)
	created := s.create(t, configMaps, coloured("a", "red"), "Decklog-Reason: première mise en place")
	patched := s.patch(t, configMaps+"/a", coloured("a", "blue"))
	s.delete(t, configMaps+"/a")
	s.create(t, secrets, servicetest.Named("b"))

	want := []fields{
		{
			"position": created.Version(), "previous": "", "type": "Created", "resource": "configmaps", "namespace": "default",
			"name": "a", "uid": created.Get("metadata.uid"), "actor.name": "admin", "reason": "première mise en place",
			"last": "true", "object": strings.TrimSpace(created.Body),
		},
		{"type": "Patched", "previous": created.Version(), "reason": "", "object": strings.TrimSpace(patched.Body)},
		{"type": "Deleted", "previous": patched.Version(), "object.metadata.labels.colour": "blue"},
		{"type": "Created", "name": "b", "sealed": "true", "object": ""},
	}

	lines := s.replay(t, "?after="+before)
	if len(lines) != len(want) {
		t.Fatalf("got %d events, want %d: %v", len(lines), len(want), lines)
	}

	for i := range want {
		expectFields(t, lines[i], want[i])
	}

	expectFields(t, s.replay(t, "")[0], fields{"position": "1", "actor.name": "system:bootstrap", "last": "false"})

	if beyond := s.replay(t, "?after=1000000"); len(beyond) > 0 {
		t.Errorf("beyond the head: got %v", beyond)
	}

	s.Expect(t, http.StatusBadRequest, "GET "+replay+"?after=-1", "")
}

func TestReplayOfSeveralPagesIsWholeOrVisiblyBroken(t *testing.T) {
	t.Parallel()

	s := serve(t)
	servicetest.Concurrently(t, 1100, func(i int) { s.create(t, configMaps, servicetest.Named(strconv.Itoa(i))) })

	want, got := s.Events(t, 0), s.replay(t, "")

	if !slices.EqualFunc(want, got, func(event events.Event, line reply) bool {
		return line.Get("position") == event.Position.String()
	}) {
		t.Errorf("the log has %d events, and the replay %d others", len(want), len(got))
	}

	s.Exec(t, `update events set encoding = 'later' where position = 1050`)

	response, err := s.Transport.RoundTrip(s.Request(t, "GET "+replay, ""))
	servicetest.Check(t, err)

	defer response.Body.Close()

	if body, err := io.ReadAll(response.Body); err == nil {
		t.Errorf("a replay that could not be finished ended cleanly, with %s and %d bytes", response.Status, len(body))
	}
}
