package gateway_test

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/gateway/pipeline"
	"github.com/decklog/decklog/services/servicetest"
)

// sample returns the value of a series, which every gateway of this process adds to, or 0 if there is none.
func (s *server) sample(t *testing.T, series string) float64 {
	t.Helper()

	_, rest, found := strings.Cut(s.get(t, "/metrics").Body, "\n"+series+" ")
	if !found {
		return 0
	}

	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	servicetest.Check(t, err)

	return value
}

// This test runs alone, since it counts.
func TestRequestsAreCountedUnderBoundedLabels(t *testing.T) {
	s := serve(t)
	s.create(t, configMaps, servicetest.Named("counted"))

	const overGRPC = "Content-Type: application/grpc"

	for _, c := range []struct{ line, body, header, dialect, verb, code string }{
		{"GET " + configMaps + "/counted", "", "", "kubernetes", "get", "200"},
		{"GET /at/" + s.head(t) + configMaps, "", "", "kubernetes", "list", "200"},
		{"POST " + configMaps, servicetest.Named("counted"), "", "kubernetes", "post", "409"},
		{"GET /apis/build.openshift.io/v1/namespaces/default/builds/hunter2/log", "", "", "kubernetes", "get", "404"},
		{"HUNTER2 " + configMaps, "", anonymously, "kubernetes", "other", "401"},
		{"GET /oapi/v1/projects", "", "", "openshift", "list", "200"},
		{"GET /api/v1/applications", "", "", "argocd", "list", "200"},
		{"POST /application.ApplicationService/List", "\x00\x00\x00\x00\x00", overGRPC, "argocd", "list", "200"},
		{"POST /hunter2.Service/Get", "", overGRPC, "argocd", "post", "501"},
		{"GET /gateway/gitops/hunter2", "", "", "harness", "get", "501"},
		{"GET " + replay, "", "", "history", "get", "200"},
		{"GET /.well-known/oauth-authorization-server", "", "", "login", "get", "200"},
		{"GET /hunter2", "", "", "other", "get", "404"},
	} {
		series := `decklog_request_duration_seconds_count{code="` + c.code + `",dialect="` + c.dialect + `",verb="` + c.verb + `"}`
		before := s.sample(t, series)

		s.Do(t, c.line, c.body, strings.FieldsFunc(c.header, func(r rune) bool { return r == '\n' })...)
		servicetest.Poll(t, c.line+" to be counted as "+series, func() bool { return s.sample(t, series) == before+1 })
	}

	if leak := regexp.MustCompile(`(?i).*(hunter2|"counted").*`).FindString(s.get(t, "/metrics").Body); leak != "" {
		t.Errorf("a request's words are in the metrics: %s", leak)
	}
}

// This test runs alone, since it counts.
func TestWatchersAreCountedWhileTheyLast(t *testing.T) {
	s := serve(t)
	before := s.sample(t, "decklog_watchers")

	t.Run("open", func(t *testing.T) {
		s.watch(t, configMaps+"?watch=true")
		s.watch(t, "/oapi/v1/projects?watch=true")
		s.watch(t, "/api/v1/stream/applications")
		s.watch(t, "/history/v1/log?follow=true")
		servicetest.Poll(t, "four watchers", func() bool { return s.sample(t, "decklog_watchers") == before+4 })
	})

	servicetest.Poll(t, "the watchers to go", func() bool { return s.sample(t, "decklog_watchers") == before })
}

func TestMetricsTakeTheirOwnPermission(t *testing.T) {
	t.Parallel()

	s := serve(t)
	scraper := s.newUser(t, "scraper")
	s.grant(t, "default", "admin", "scraper")
	scraper.refused(t, "GET /metrics", "")

	s.create(t, rbacPath+"/clusterroles", `{"metadata":{"name":"scrape"},"rules":[{"verbs":["get"],"nonResourceURLs":["/metrics"]}]}`)
	s.create(t, rbacPath+"/clusterrolebindings", servicetest.Binding("scrape", "User", "scraper"))
	scraper.get(t, "/metrics")
}

func TestAReplyNamesTheCommandOfItsEvents(t *testing.T) {
	t.Parallel()

	s := serve(t)
	before := s.Latest(t).Position
	created := s.create(t, configMaps, servicetest.Named("tied"))

	if got, want := created.Header.Get(pipeline.CommandHeader), s.Events(t, before)[0].Command.String(); got != want {
		t.Errorf("the reply names %q, and the event %s", got, want)
	}

	refusal := s.Expect(t, http.StatusConflict, "POST "+configMaps, servicetest.Named("tied"))
	if got := refusal.Header.Get(pipeline.CommandHeader); got == "" || got == created.Header.Get(pipeline.CommandHeader) {
		t.Errorf("a handler's refusal names the command %q", got)
	}

	if got := s.get(t, configMaps).Header.Get(pipeline.CommandHeader); got != "" {
		t.Errorf("a read names the command %s", got)
	}
}

func TestAGatewayWithNoHandlerIsReadyOnlyForReads(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	handler := cluster.Handler()
	s := &server{cluster.Gateway(), cluster}

	const passing = "[+]started ok\n[+]database ok\n[+]bus ok\n[+]handlers ok\n[+]shutdown ok\nreadyz check passed\n"
	if got := s.get(t, "/readyz?verbose", anonymously).Body; got != passing {
		t.Errorf("got:\n%s", got)
	}

	handler.Stop()
	s.expectUnready(t, "[+]bus ok\n[-]handlers failed: no handler is taking commands\n")
	s.get(t, "/readyz?exclude=handlers")
	s.get(t, "/livez")
	s.get(t, configMaps)

	cluster.Handler()
	servicetest.Poll(t, "readiness", func() bool { return s.Do(t, "GET /readyz", "").Code == http.StatusOK })
}

func TestAHandlerThatCannotReachTheLogDoesNotCount(t *testing.T) {
	t.Parallel()

	cluster := servicetest.New(t)
	handler := cluster.Handler()
	s := &server{cluster.Gateway(), cluster}

	handler.Log.Close()
	s.expectUnready(t, "[-]handlers failed")

	cluster.Handler()
	servicetest.Poll(t, "readiness", func() bool { return s.Do(t, "GET /readyz", "").Code == http.StatusOK })
}
