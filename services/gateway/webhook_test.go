package gateway_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

const (
	hooks       = "/buildconfigs/web/webhooks/"
	asGitHub    = "X-GitHub-Event: push"
	pushedToWeb = `{"ref":"refs/heads/master","head_commit":{"id":"9f2c41e","message":"Fix the basket"}}`
)

// withWebhooks creates the BuildConfig "web", and returns a client that has no token.
func (s *server) withWebhooks(t *testing.T) *server {
	t.Helper()
	s.create(t, secrets, `{"metadata":{"name":"hook"},"stringData":{"WebHookSecretKey":"a/b+c%"}}`)
	s.create(t, ownBuildAPI+"/buildconfigs", fmt.Sprintf(`{"metadata":{"name":"web"},"spec":{%s,"triggers":[
		{"type":"GitHub","github":{"secret":%q}},
		{"type":"Generic","generic":{"secretReference":{"name":"hook"}}}]}}`, dockerFromGit, password))

	return s.holding("")
}

func TestAWebhookStartsABuildByEitherPath(t *testing.T) {
	t.Parallel()

	s := serve(t)
	sender, before := s.withWebhooks(t), s.Latest(t).Position

	expectFields(t, sender.Expect(t, http.StatusOK, "POST "+ownBuildAPI+hooks+password+"/github", pushedToWeb, asGitHub), fields{
		"kind": "Build", "metadata.name": "web-1", "spec.revision.git.commit": "9f2c41e", "spec.triggeredBy.0.message": "GitHub WebHook",
		"spec.triggeredBy.0.githubWebHook": `{"revision":{"git":{"author":{},"commit":"9f2c41e","committer":{},"message":"Fix the basket"},"type":"Git"}}`,
	})

	// oc sends its token along, which must count for nothing.
	for _, secret := range []string{"a/b+c%25", "a%2Fb%2Bc%25"} {
		if got := s.holding("expired").Expect(t, http.StatusOK, "POST "+ownLegacyBuildAPI+hooks+secret+"/generic", "").Body; got != "" {
			t.Errorf("the legacy path answered %q", got)
		}
	}

	story := make([]string, 0, 6)
	for _, event := range s.Events(t, before) {
		story = append(story, fmt.Sprint(event.Actor.Name, " ", event.Type, " ", event.Name))
	}

	if got, want := strings.Join(story, ", "), "system:webhook:github BuildInstantiated web, system:webhook:github Created web-1, "+
		"system:webhook:generic BuildInstantiated web, system:webhook:generic Created web-2, "+
		"system:webhook:generic BuildInstantiated web, system:webhook:generic Created web-3"; got != want {
		t.Errorf("the log says %q, want %q", got, want)
	}
}

func TestCallsThatStartNoBuildCostNothingAndLeakNothing(t *testing.T) {
	logs := recordLogs(t)
	cluster, nats := servicetest.New(t).ProxyNATS()
	cluster.Handler()

	s := &server{cluster.Gateway(), cluster}
	sender, sent, right := s.withWebhooks(t), &recording{}, ownBuildAPI+hooks+password+"/github"

	sender.Expect(t, http.StatusOK, "POST "+right, pushedToWeb, asGitHub)
	nats.Tap(sent.tap, nil)

	outcomes, refusals := s.rows(t, "outcomes"), map[string]bool{}

	for _, path := range []string{
		ownBuildAPI + hooks + password + "x/github",
		ownBuildAPI + hooks + password + "/gitlab",
		ownBuildAPI + hooks + password + "/generic",
		strings.Replace(right, "/web/", "/absent/", 1),
		strings.Replace(right, "/default/", "/absent/", 1),
	} {
		refusals[s.Expect(t, http.StatusUnauthorized, "POST "+path, "not even JSON").Body] = true
	}

	if len(refusals) != 1 {
		t.Errorf("the refusals can be told apart: %v", refusals)
	}

	for _, call := range []struct {
		code               int
		line, body, header string
	}{
		{200, "POST " + right, `{"zen":"Keep it simple."}`, "X-GitHub-Event: ping"},
		{200, "POST " + right, strings.Replace(pushedToWeb, "master", "topic", 1), asGitHub},
		{400, "POST " + right, `{"ref":`, asGitHub},
		{400, "POST " + right, pushedToWeb, "X-GitHub-Event: issues"},
		{400, "POST " + right + "?dryRun=All", pushedToWeb, asGitHub},
		{413, "POST " + right, strings.Repeat(" ", 3<<20+1), asGitHub},
		{400, "POST " + ownLegacyBuildAPI + strings.TrimSuffix(hooks, "/"), "", asGitHub},
		{400, "POST " + ownLegacyBuildAPI + hooks + password, "", asGitHub},
		{404, "POST " + ownLegacyBuildAPI + hooks + "github/" + password, "", asGitHub},
		{405, "GET " + right, "", asGitHub},
		{405, "POST /at/" + s.head(t) + right, pushedToWeb, asGitHub},
		{405, "POST /at/" + s.head(t) + ownLegacyBuildAPI + hooks + password + "/github", pushedToWeb, asGitHub},
		{401, "POST /osapi/v1beta3/namespaces/default" + hooks + password + "/github", "", asGitHub},
		{401, "POST /" + right, "", asGitHub},
	} {
		got := sender.Expect(t, call.code, call.line, call.body, call.header)
		if strings.Contains(got.Body, password) || call.code == 200 && !strings.Contains(got.Header.Get("Warning"), "no build was started") {
			t.Errorf("%s answered %q, with the warning %q", call.line, got.Body, got.Header.Get("Warning"))
		}
	}

	if strings.Contains(sent.String(), "PUB decklog.commands") || s.rows(t, "outcomes") > outcomes {
		t.Error("a call that started no build sent a command")
	}

	sender.Expect(t, http.StatusOK, "POST "+right, pushedToWeb, asGitHub)

	if !strings.Contains(sent.String(), "PUB decklog.commands") || !strings.Contains(logs.String(), "/webhooks/[hidden]") {
		t.Errorf("the searches find nothing at all, in:\n%s", logs)
	}

	for place, text := range map[string]string{
		"the log lines": logs.String(), "the bus": sent.String(), "Postgres": s.dump(t), "the history": s.get(t, replay).Body,
	} {
		if strings.Contains(text, password) {
			t.Errorf("the secret is in %s", place)
		}
	}
}

func TestWebhooksAreRateLimited(t *testing.T) {
	t.Parallel()

	s := serve(t)
	sender := s.withWebhooks(t)

	passes := func(count int, path string, code int) int64 {
		var passed atomic.Int64

		servicetest.Concurrently(t, count, func(int) {
			if got := sender.Do(t, "POST "+path, pushedToWeb, asGitHub); got.Code == code {
				passed.Add(1)
			} else if got.Code != http.StatusTooManyRequests || got.Header.Get("Retry-After") == "" {
				t.Errorf("got %d: %s", got.Code, got.Body)
			}
		})

		return passed.Load()
	}

	if guesses := passes(100, ownBuildAPI+"/buildconfigs/absent/webhooks/guess/github", http.StatusUnauthorized); guesses < 20 || guesses == 100 {
		t.Errorf("%d of 100 guesses were answered", guesses)
	}

	started := passes(200, ownBuildAPI+hooks+password+"/github", http.StatusOK)
	if started < 60 || started == 200 {
		t.Errorf("%d of 200 calls started a build", started)
	}

	expectFields(t, s.get(t, ownBuildAPI+"/buildconfigs/web"), fields{"status.lastVersion": strconv.FormatInt(started, 10)})
}
