package build_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/projections/enginetest"
)

func reporting(name, version, fields string) events.Command {
	return events.Command{
		Action: events.Replace, Target: buildKey(name), Subresource: "details", MediaType: document.YAML,
		Payload: fmt.Appendf(nil, "{metadata: {name: %s, resourceVersion: %q, labels: {a: b}}, %s}", name, version, fields),
	}
}

func TestPhasesOnlyGoForward(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)
	p.start("shop")

	p.Must(p.move("shop-1", "Pending"))
	same(t, "the status", p.Get(buildKey("shop-1")).Get("status.[reason,message,startTimestamp]").Raw, "[]")
	p.Must(p.move("shop-1", "Running"))
	same(t, "whether it has started", p.build("shop-1").Status.StartTimestamp != nil, true)
	p.refused(p.move("shop-1", "New"), http.StatusUnprocessableEntity, "cannot follow the phase Running")
	p.refused(p.move("shop-1", "Done"), http.StatusUnprocessableEntity, "Unsupported value")

	p.Must(p.Patch(buildKey("shop-1"),
		`{"status":{"phase":"Complete","startTimestamp":"2020-01-01T00:00:00Z","completionTimestamp":"2020-01-01T00:01:30Z"}}`))
	same(t, "the duration", p.Get(buildKey("shop-1")).Get("status.duration").Raw, "90000000000")
	same(t, "the conditions", p.Get(buildKey("shop-1")).Get("status.conditions.#.[type,status]").Raw,
		`[["New","False"],["Pending","False"],["Running","False"],["Complete","True"]]`)

	for patch, words := range map[string]string{
		`{"status":{"phase":"Failed"}}`:                "cannot follow the phase Complete",
		`{"status":{"config":{"name":"other"}}}`:       "status.config",
		`{"spec":{"source":{"git":{"ref":"next"}}}}`:   "immutable",
		`{"spec":{"revision":{"git":{"commit":"a"}}}}`: "immutable",
	} {
		p.refused(p.Patch(buildKey("shop-1"), patch), http.StatusUnprocessableEntity, words)
	}
}

func TestCancellingEndsABuildThatHasNotEnded(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain+", runPolicy: Parallel")
	p.Must(p.move(p.start("shop").Name, "Complete"))
	p.Must(p.move(p.start("shop").Name, "Running"))
	p.start("shop")

	for _, name := range []string{"shop-1", "shop-2", "shop-3"} {
		p.Must(p.Patch(buildKey(name), `{"status":{"cancelled":true}}`))
		p.Must(p.Patch(buildKey(name), `{"status":{"cancelled":false}}`))
	}

	p.refused(p.move("shop-3", "Pending"), http.StatusUnprocessableEntity, "cancelled")
	p.expect("shop-1 Complete", "shop-2 Cancelled CancelledBuild", "shop-3 Cancelled CancelledBuild")
	same(t, "the event", p.Log[len(p.Log)-1].Type, "BuildCancelled")
	same(t, "whether it has an end", p.build("shop-3").Status.CompletionTimestamp != nil, true)
}

func TestOnlyOneBuilderGetsABuild(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)
	seen := p.start("shop").ResourceVersion

	const claim = "spec: {serviceAccount: other, revision: {git: {commit: abc}}}, status: {phase: Pending}"

	p.refused(p.Do(reporting("shop-1", "", claim)), http.StatusUnprocessableEntity, "resourceVersion")
	p.Must(p.Do(reporting("shop-1", seen, claim)))
	p.refused(p.Do(reporting("shop-1", seen, claim)), http.StatusConflict, "modified")
	p.refused(p.Do(reporting("absent", seen, claim)), http.StatusNotFound, "absent")
	p.refused(p.Do(posting(buildKey("shop-1"), "details", "{}")), http.StatusMethodNotAllowed, "")

	same(t, "what was taken", p.Get(buildKey("shop-1")).Get(
		"[metadata.labels.a,spec.serviceAccount,spec.revision.git.commit,status.phase,status.config.name]").Raw,
		`["builder","abc","Pending","shop"]`)
	p.refused(p.Do(reporting("shop-1", p.build("shop-1").ResourceVersion,
		"spec: {revision: {git: {commit: def}}}, status: {phase: Running}")), http.StatusUnprocessableEntity, "immutable")
}

func TestCompletingMovesTheOutputTag(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain+", output: {to: {name: 'shop:next'}}")
	p.start("shop")

	digest, output := "sha256:"+strings.Repeat("a", 64), corev1.ObjectReference{Kind: image.StreamTag, Name: "shop:next"}
	complete := func(version, digest string) enginetest.Result {
		return p.Do(reporting("shop-1", version, "status: {phase: Complete, output: {to: {imageDigest: '"+digest+"'}}}"))
	}
	seen := p.build("shop-1").ResourceVersion

	p.refused(complete(seen, digest), http.StatusConflict, "is missing")
	p.Must(p.Create(image.Streams, "default", named("shop", "dockerImageRepository: example.com/shop")))
	written := len(p.Log)
	p.refused(complete(seen, "latest"), http.StatusUnprocessableEntity, "status.output.to.imageDigest")
	p.refused(complete("1", digest), http.StatusConflict, "modified")
	same(t, "the number of events", len(p.Log), written)

	same(t, "the reply", p.Must(complete(seen, digest)).GetKind(), "Build")
	p.Must(complete(p.build("shop-1").ResourceVersion, "sha256:"+strings.Repeat("b", 64)))

	pullSpec, err := image.Resolve(p, "default", output)
	same(t, "the tag", fmt.Sprint(pullSpec, " ", err), "example.com/shop@"+digest+" <nil>")
}

func TestFieldSelectors(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)
	p.Must(p.move(p.start("shop").Name, "Failed"))
	p.start("shop")
	p.start("shop")

	for selector, want := range map[string][]events.Key{
		"status=Failed":                   {buildKey("shop-1")},
		"status!=Failed":                  {buildKey("shop-2"), buildKey("shop-3")},
		"status.reason=WaitingForBuilder": {buildKey("shop-2")},
		"podName=shop-3-build":            {buildKey("shop-3")},
	} {
		selection, err := p.Registry.Must(build.Builds).Select("", "", selector)
		if err != nil {
			t.Fatal(err)
		}

		same(t, selector, fmt.Sprint(slices.Collect(kinds.KeysOf(selection.In(p, events.Key{})))), fmt.Sprint(want))
	}
}

func TestRows(t *testing.T) {
	p := newProject(t)
	p.configure("shop", "source: {dockerfile: FROM x, git: {uri: 'git@example.com:shop', ref: main}}, strategy: {type: Docker}")
	p.configure("tool", "strategy: {customStrategy: {from: {name: 'tool:1'}}}")
	p.start("shop", "revision: {git: {commit: '0123456789012345678901234567890123456789'}}")
	p.start("shop")

	row := func(key events.Key) string {
		columns := p.Registry.Must(key.Resource).Columns
		cells := make([]document.Value, 0, len(columns))

		for _, column := range columns {
			cells = append(cells, column.Cell(p.Get(key), time.Date(2020, 1, 1, 0, 5, 0, 0, time.UTC)))
		}

		return fmt.Sprint(cells)
	}

	same(t, "the row", row(configKey("shop")), "[shop Docker Dockerfile,Git@main 2]")
	same(t, "the row", row(configKey("tool")), "[tool Custom tool:1 0]")
	same(t, "the row", row(buildKey("shop-2")), "[shop-2 Docker Dockerfile,Git@main New (WaitingForEarlierBuild)  ]")
	p.Must(p.Patch(buildKey("shop-1"), `{"status":{"phase":"Running","startTimestamp":"2020-01-01T00:00:00Z"}}`))
	same(t, "the row", row(buildKey("shop-1")), "[shop-1 Docker Dockerfile,Git@0123456 Running 5 minutes ago 5m0s]")
	p.Must(p.Patch(buildKey("shop-1"), `{"status":{"phase":"Complete","completionTimestamp":"2020-01-01T00:00:42Z"}}`))
	same(t, "the row", row(buildKey("shop-1")), "[shop-1 Docker Dockerfile,Git@0123456 Complete 5 minutes ago 42s]")
}
