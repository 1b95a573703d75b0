package build_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/projections/enginetest"
)

const everyWebhook = `triggers: [
	{type: Generic, generic: {secret: open}}, {type: Generic, generic: {secret: wide, allowEnv: true}},
	{type: GitHub, github: {secret: open}}, {type: GitLab, gitlab: {secret: open}}, {type: Bitbucket, bitbucket: {secret: open}}]`

// delivery is a call, and what comes of it: the commit, author and message that are built, "skip", or "400".
type delivery struct{ sender, event, mediaType, body, want string }

var deliveries = []delivery{
	{"generic", "", "", ``, "no revision"},
	{"generic", "", "", `{"git":`, "no revision"},
	{"generic", "", "", `{"git":7}`, "no revision"},
	{"generic", "", "", `{"type":"Git"}`, "no revision"},
	{"generic", "", "text/plain", `{"git":{"ref":"topic"}}`, "no revision"},
	{"generic", "", "", `{"git":{"ref":"master","commit":"a1","author":{"name":"A"},"message":"m"}}`, "a1 A m"},
	{"generic", "", document.YAML, `git: {ref: refs/heads/master, commit: a1}`, "a1"},
	{"generic", "", "", `{"git":{"ref":"topic","commit":"a1"}}`, "skip"},
	{"generic", "", "", `{"git":{"ref":"master","refs":[{"ref":"topic","commit":"a1"}]}}`, "skip"},
	{"generic", "", "", `{"git":{"refs":[{"ref":"topic"},{"ref":"master","commit":"a1"},{"ref":"master","commit":"b2"}]}}`, "a1"},
	{"generic", "", "", `{"git":{"refs":[` + strings.Repeat(`{},`, 1000) + `{}]}}`, "400"},
	{"generic", "", "", `{"env":[{"name":"A","valueFrom":{"secretKeyRef":{"name":"s","key":"k"}}}]}`, "400"},
	{"generic", "", "", `{"dockerStrategyOptions":{"buildArgs":[{"name":"A","valueFrom":{}}]}}`, "400"},

	{"github", "push", "", `{"ref":"refs/heads/master","head_commit":{"id":"a1","author":{"name":"A"},"message":"m"}}`, "a1 A m"},
	{"github", "push", "", `{"ref":"refs/heads/master","after":"b2","commits":[{"id":"b2","message":"m"},{"id":"a1"}]}`, "b2 m"},
	{"github", "push", "", `{"ref":"refs/heads/master","head_commit":{"id":"a1","message":"x` + strings.Repeat("é", 3000) + `"}}`, "a1 x" + strings.Repeat("é", 2047)},
	{"github", "push", "", `{"ref":"refs/heads/master","after":"00000000","deleted":true,"head_commit":null}`, "skip"},
	{"github", "push", "", `{"ref":"refs/tags/master","head_commit":{"id":"a1"}}`, "skip"},
	{"github", "push", "", `{"head_commit":{"id":"a1"}}`, "skip"},
	{"github", "ping", "", `{}`, "skip"},
	{"github", "issues", "", `{}`, "400"},
	{"github", "", "", `{}`, "400"},
	{"github", "push", "", `[]`, "400"},
	{"github", "push", "application/x-www-form-urlencoded", `{}`, "400"},

	{"gitlab", "Push Hook", "", `{"ref":"refs/heads/master","checkout_sha":"b2","commits":[{"id":"a1"},{"id":"b2","author":{"name":"A"}}]}`, "b2 A"},
	{"gitlab", "Push Hook", "", `{"ref":"refs/heads/master","after":"00000000","checkout_sha":null}`, "skip"},
	{"gitlab", "Note Hook", "", `{}`, "400"},

	{"bitbucket", "repo:push", "", `{"push":{"changes":[{"new":null},{"new":{"type":"branch","name":"master","target":{"hash":"a1","message":"m","author":{"raw":"A <a@example.com>"}}}}]}}`, "a1 A m"},
	{"bitbucket", "repo:push", "", `{"push":{"changes":[{"new":{"type":"tag","name":"master","target":{"hash":"a1"}}}]}}`, "skip"},
	{"bitbucket", "repo:refs_changed", "", `{"changes":[{"ref":{"id":"refs/heads/master"},"toHash":"a1"}]}`, "a1"},
	{"bitbucket", "diagnostics:ping", "", ``, "skip"},
}

var eventHeaders = map[string]string{"github": "X-GitHub-Event", "gitlab": "X-Gitlab-Event", "bitbucket": "X-Event-Key"}

// command reads a call to the config "web".
func (d delivery) command(secret string) (events.Command, error) {
	hook, err := build.NewWebhook(configKey("web"), d.sender, secret)
	if err != nil {
		return events.Command{}, err
	}

	header := http.Header{}
	header.Set(eventHeaders[d.sender], d.event)

	if err := hook.Read(header.Get, cmp.Or(d.mediaType, document.JSON), []byte(d.body)); err != nil {
		return events.Command{}, err
	}

	return hook.Command()
}

func (p *project) call(d delivery, secret string) enginetest.Result {
	p.t.Helper()

	command, err := d.command(secret)
	if err != nil {
		p.t.Fatal(err)
	}

	return p.Do(command)
}

func TestWhatEachSendersCallsBuild(t *testing.T) {
	p := newProject(t)
	p.configure("web", plain+", "+everyWebhook)

	outcome := func(d delivery) string {
		if _, err := d.command("open"); apierrors.IsBadRequest(err) {
			return "400"
		}

		result := p.call(d, "open")
		if result.Err == nil && len(result.Objects) == 0 {
			return "skip"
		}

		spec := p.build(p.Must(result).GetName()).Spec
		same(t, "the cause", strings.ToLower(spec.TriggeredBy[0].Message), d.sender+" webhook")

		if spec.Revision == nil {
			return "no revision"
		}

		git := spec.Revision.Git

		return strings.Join(strings.Fields(git.Commit+" "+git.Author.Name+" "+git.Message), " ")
	}

	for _, d := range deliveries {
		same(t, fmt.Sprintf("%s %s %.100s", d.sender, d.event, d.body), outcome(d), d.want)
	}
}

func TestOnlyATriggerWithAllowEnvTakesVariables(t *testing.T) {
	p := newProject(t)
	p.configure("web", plain+", "+everyWebhook)

	d := delivery{sender: "generic", body: `{"env":[{"name":"A","value":"1"}],"dockerStrategyOptions":{"buildArgs":[{"name":"B"}]}}`}

	for secret, want := range map[string]int{"open": 0, "wide": 1} {
		result := p.call(d, secret)
		docker := p.build(p.Must(result).GetName()).Spec.Strategy.DockerStrategy

		same(t, secret+": the count of variables", len(docker.Env), want)
		same(t, secret+": the count of arguments", len(docker.BuildArgs), want)
		same(t, secret+": the count of warnings", len(result.Warnings), 1-want)
	}
}

func TestTheHandlerChecksAWebhooksSecretAgain(t *testing.T) {
	p, d := newProject(t), delivery{sender: "generic"}
	secret := events.Key{Resource: "secrets", Namespace: "default", Name: "hook"}
	refused := func(guess string) {
		t.Helper()
		p.refused(p.call(d, guess), http.StatusUnauthorized, "the secret is not right")
	}

	refused("first")
	p.configure("web", plain+`, triggers: [
		{type: Generic, generic: {secretReference: {name: hook}}},
		{type: GitHub, github: {secret: other}, generic: {secret: stray}}]`)

	for _, guess := range []string{"", "first", "hook", "other", "stray"} {
		refused(guess)
	}

	p.Must(p.Create("secrets", "default", "{metadata: {name: hook}, stringData: {WebHookSecretKey: first}}"))
	p.Must(p.call(d, "first"))
	p.Must(p.Patch(secret, `{"stringData":{"WebHookSecretKey":"second"}}`))
	refused("first")
	p.Must(p.call(d, "second"))
	same(t, "lastVersion", p.config("web").Status.LastVersion, 2)
}

func FuzzWebhookPayload(f *testing.F) {
	for _, d := range deliveries {
		if len(d.body) < 1000 {
			f.Add(d.sender, d.event, d.mediaType, d.body)
		}
	}

	registry := catalog.New()
	world := enginetest.New(f, registry)
	world.Must(world.Create(build.Configs, "default", named("web", plain+", "+strings.ReplaceAll(everyWebhook, "open}", "open, allowEnv: true}"))))

	f.Fuzz(func(t *testing.T, sender, event, mediaType, body string) {
		command, err := delivery{sender: sender, event: event, mediaType: mediaType, body: body}.command("open")
		if apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) {
			return
		} else if err != nil {
			t.Fatalf("a call that was read cannot be sent: %v", err)
		}

		decision := engine.Decide(registry, enginetest.Issue(command), world)
		if count := len(decision.Events); decision.Fault != nil || count != 0 && count != 2 {
			t.Fatalf("%d events, and the fault %v", count, decision.Fault)
		}
	})
}
