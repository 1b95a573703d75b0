package render

import (
	"bufio"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

func TestSourcesLendTheirFilesByRef(t *testing.T) {
	settings := sourcetest.NewGit(t)
	first := settings.Commit(files{"prod.yaml": "a: first", "key.pem": "key", "extra/a.yaml": configMap("extra")})
	settings.Tag("v1", first)
	settings.Commit(files{"prod.yaml": "a: second"})

	b := newBench(t, chartWith("web", showing(".Values"), nil))
	chart := "path: web, helm: {valueFiles: [$values/$ARGOCD_APP_NAMESPACE.yaml], fileParameters: [{name: b, path: $values/key.pem}]}"
	lender := "repoURL: '" + settings.URL + "', ref: values"

	b.expect("#.shown", `[{"a":"second","b":"key"}]`, chart, lender)
	b.expectNames("web extra", chart, lender+", path: extra")
	b.expectError("source 1 of 2|outside the repository", "path: web, helm: {valueFiles: [$values/../a.yaml]}", lender)
	b.expectError("more than one source", lender, lender)
	b.expectError("only letters", "ref: a/b")
	b.expectError("no source")

	b.Revisions = []string{"", "v1"}
	b.expect("0.shown.a", "first", chart, lender)

	result, err := b.try(chart, lender)
	if err != nil || !slices.Equal(result.Revisions, []string{b.commit, first}) || !slices.Equal(result.Types, []string{"Helm", ""}) {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestFilesInTheFolderOverrideTheOptions(t *testing.T) {
	b := newBench(t, chartWith("web", showing("list .Release.Name .Release.Namespace .Values.a"), files{
		"web/.argocd-source.yaml":           "path: elsewhere\nhelm: {releaseName: all, namespace: all}",
		"web/.argocd-source-team_shop.yaml": "helm: {releaseName: own}", "web/.argocd-source-other.yaml": "helm: {releaseName: other}",
		"bad/.argocd-source.yaml": "helm: {parameters: " + secret + "}",
	}))

	b.expect("0.shown", `["own","all",1]`, "path: web, helm: {releaseName: spec, values: 'a: 1'}")
	b.expectError("bad/.argocd-source.yaml|/helm/parameters", "path: bad")
}

func TestRandomValuesLastUntilAnInputChangesOrARefreshIsHard(t *testing.T) {
	b := newBench(t, chartWith("web", showing("randAlpha 20"), nil))
	last := b.get("0.shown", "path: web")

	for name, change := range map[string]func(){
		"hard":        func() { b.Hard = true },
		"commit":      func() { b.git.Commit(files{"other": "x"}) },
		"destination": func() { b.Application.Spec.Destination.Namespace = "other" },
		"project":     func() { b.Application.Spec.Project = "other" },
		"version":     func() { b.KubeVersion = "1.34.0" },
		"apis":        func() { b.APIVersions = append(b.APIVersions, "other/v1") },
	} {
		change()

		next := b.get("0.shown", "path: web")
		if next == last {
			t.Errorf("a change of %s was not rendered", name)
		}

		b.Hard, last = false, next

		if result, err := b.try("path: web"); err == nil {
			result.Objects[0].Object["shown"] = "the caller's own"
		}

		b.expect("0.shown", last, "path: web")
	}

	b.refused[b.git.URL] = true
	b.expectError("not permitted", "path: web")
}

func TestTheCacheKeepsWhatWasLastUsedWithinItsSize(t *testing.T) {
	entry := func() *rendering { return newRendering("", []byte(rand.Text()), nil, nil) }
	c := newCache(3 * entry().size())
	first := c.keep(cacheKey{0}, entry(), false)

	for i := range byte(10) {
		c.keep(cacheKey{i + 1}, entry(), false)

		if c.keep(cacheKey{0}, entry(), false) != first || c.entries.Len() > 3 {
			t.Fatalf("after %d more, the first was replaced or %d are kept", i+1, c.entries.Len())
		}
	}

	c.keep(cacheKey{20}, &rendering{failure: errors.New("old"), at: time.Now().Add(-2 * failureTime)}, false)

	if c.get(cacheKey{20}) != nil {
		t.Error("an old failure is remembered")
	}
}

const endless = "{{ range until 99999 }}{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}{{ end }}"

func TestARunawaySourceIsStoppedAndTheNextIsRendered(t *testing.T) {
	b := newBench(t, chartWith("web", configMap("fine"), files{
		"slow/Chart.yaml": chartFile("slow", ""), "slow/templates/a.yaml": endless,
		"greedy/a.jsonnet": "local twice(text) = twice(text + text) tailstrict; twice('x')",
		"large/Chart.yaml": chartFile("large", ""), "large/templates/a.yaml": showing(`repeat 2000000 "x"`),
		"many/a.yaml": strings.Repeat(configMap("a")+"---\n", 11), "long/a.yaml": strings.Repeat("#", 2<<20),
	}))

	b.limits.Time = 200 * time.Millisecond
	b.expectError("longer than the limit of 200ms", "path: slow")

	b.limits = limits{Time: time.Hour, Memory: 128 << 20, Output: 1 << 20, Objects: 10}
	b.expectError("longer than the limit of 200ms", "path: slow") // remembered, or this would take an hour
	b.expectError("greedy/a.jsonnet|more memory than the limit of 128 MiB", "path: greedy")
	b.expectError("limit of 1 MiB", "path: large")
	b.expectError("limit of 10 objects", "path: many")
	b.expectError("long/a.yaml|limit of 1 MiB", "path: long")
	b.expectNames("fine", "path: web")
}

func TestAWorkerIsStartedWhenNeededAndEndsWhenIdle(t *testing.T) {
	b := newBench(t, chartWith("web", configMap("a"), files{"plain/a.yaml": configMap("a")}))

	if b.expectNames("a", "path: plain"); len(b.workers.idle) != 0 {
		t.Fatal("a plain directory started a worker")
	}

	b.Hard = true
	b.expectNames("a", "path: web")
	first := b.workers.idle[0]

	b.workers.idleTime = 0
	if b.expectNames("a", "path: web"); !slices.Equal(b.workers.idle, []*worker{first}) || len(first.process.Environ()) != 0 {
		t.Fatal("the worker was not used again, or has an environment")
	}

	<-first.gone
	b.expectNames("a", "path: web")
	b.Close()
	b.expectError("stopping", "path: web")
}

func TestAWorkerEndsWithItsAgentInTheMiddleOfAJob(t *testing.T) {
	root := t.TempDir()
	program := "std.trace('begun', 1) + std.foldl(function(a, b) std.foldl(function(c, d) c, std.range(0, 1e5), a), std.range(0, 1e5), 0)"

	if err := os.WriteFile(root+"/a.jsonnet", []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}

	process := exec.CommandContext(t.Context(), os.Args[0], workerArgument)
	jobs, inError := process.StdinPipe()
	traces, outError := process.StderrPipe()
	encoded, err := document.Encode(job{Tool: toolJsonnet, Source: &message.Source{}, Limits: defaultLimits, Root: root, File: "a.jsonnet"})

	if err := errors.Join(inError, outError, err, process.Start()); err != nil {
		t.Fatal(err)
	}

	_, err = jobs.Write(encoded)
	line, readError := bufio.NewReader(traces).ReadString('\n')

	if err := errors.Join(err, readError, jobs.Close(), process.Wait()); err != nil || !strings.Contains(line, "begun") {
		t.Errorf("the worker said %q, and ended with %v", line, err)
	}
}
