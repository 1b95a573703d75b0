package conformance

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const shopBuild = `apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: ruby}
spec: {tags: [{name: "3", from: {kind: DockerImage, name: "registry.example/ruby:3.0"}}]}
---
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: shop, labels: {app: shop}}
spec:
  source: {git: {uri: "https://git.example/shop.git", ref: main}}
  strategy: {sourceStrategy: {from: {kind: ImageStreamTag, name: "ruby:3"}}}
  output: {to: {kind: DockerImage, name: "registry.example/shop"}}
`

// newBuilds returns an editor's oc, in a project that has the config "shop".
func newBuilds(t *testing.T) terminal {
	t.Helper()
	beyondPeer(t)
	oc := newTerminal(t, "oc").asMember("edit")
	oc.feeding(shopBuild).run("apply -f -")
	return oc
}

// movesBuild stands in for a builder.
func (c terminal) movesBuild(name, phase string) {
	c.t.Helper()
	c.run("patch build/"+name+" --type=merge", `--patch={"status":{"phase":"`+phase+`"}}`)
}

func TestOcStartsAndCancelsBuilds(t *testing.T) {
	t.Parallel()
	oc := newBuilds(t)
	oc.prints("build.build.openshift.io/shop-1 started", "start-build shop -e COLOUR=red --commit=0123abc")
	oc.prints("build.build.openshift.io/shop-2 started", "start-build --from-build=shop-1")
	oc.shows("COLOUR=red 0123abc registry.example/ruby:3.0", "build/shop-2", "{.spec.strategy.sourceStrategy.env[0].name}="+
		"{.spec.strategy.sourceStrategy.env[0].value} {.spec.revision.git.commit} {.spec.strategy.sourceStrategy.from.name}")

	same(t, "get bc", collapsed(oc.run("get bc")), "NAME TYPE FROM LATEST shop Source Git@main 2")
	same(t, "get builds", collapsed(oc.run("get builds")), "NAME TYPE FROM STATUS STARTED DURATION "+
		"shop-1 Source Git@0123abc New (WaitingForBuilder) shop-2 Source Git@0123abc New (WaitingForEarlierBuild)")
	contains(t, oc.run("get all --output=name"), "buildconfig.build.openshift.io/shop", "build.build.openshift.io/shop-2")
	contains(t, collapsed(oc.run("describe build shop-1")),
		"(No builder has taken the build yet.)", "Build Config: shop", "Build trigger cause: Manually triggered")

	contains(t, oc.run("cancel-build shop-1"), "build.build.openshift.io/shop-1 cancelled")
	oc.run("wait build/shop-2 --for=jsonpath={.status.reason}=WaitingForBuilder")
	contains(t, collapsed(oc.run("describe bc shop")),
		"Latest Version: 2", "From Image: ImageStreamTag ruby:3", "Build Run Policy: Serial", "shop-1 cancelled", "shop-2 new")
	contains(t, oc.run("cancel-build bc/shop --restart"), "shop-2 cancelled", "shop-2 restarted")
	oc.prints("build.build.openshift.io/shop-3", "get builds --field-selector=status=New --output=name")

	contains(t, oc.run("delete bc shop"), `"shop" deleted`)
	oc.run("wait --for=delete build/shop-1 build/shop-2 build/shop-3")
	contains(t, oc.fails("start-build shop"), `"shop" not found`)
}

func TestOcWaitsForABuild(t *testing.T) {
	t.Parallel()
	oc := newBuilds(t)

	for i, phase := range []string{"Complete", "Failed"} {
		name := fmt.Sprint("shop-", i+1)
		var output strings.Builder
		waiting := oc.command("start-build shop --wait")
		waiting.Stdout, waiting.Stderr = &output, &output
		must(t, waiting.Start())

		oc.run("wait --for=create build/" + name)
		oc.movesBuild(name, "Running")
		oc.movesBuild(name, phase)
		same(t, "whether start-build succeeds for a build that is "+phase, waiting.Wait() == nil, phase == "Complete")
		contains(t, output.String(), name+" started")
		oc.run("wait --for=condition=" + phase + " build/" + name)
	}
}

func TestOcSetsBuildTriggers(t *testing.T) {
	t.Parallel()
	oc := newBuilds(t)
	oc.run("set triggers bc/shop --from-image=ruby:3")
	oc.run("wait --for=create build/shop-1")
	oc.run("set triggers bc/shop --from-config")
	oc.run("set triggers bc/shop --from-github")
	contains(t, collapsed(oc.run("set triggers bc/shop")), "config true", "image ruby:3 true", "github <secret>")

	oc.feeding(strings.Replace(shopBuild, "ruby:3.0", "ruby:3.1", 1)).run("apply -f -")
	oc.run("wait --for=create build/shop-2")
	contains(t, collapsed(oc.run("describe build shop-2")), "Build trigger cause: Image change", "registry.example/ruby:3.1")
	oc.shows("2", "bc/shop", "{.status.lastVersion}")

	contains(t, oc.feeding(strings.Replace(shopBuild, "sourceStrategy", "customStrategy", 1)).fails("create --dry-run=server -f -"),
		"build strategy Custom is not allowed")
}

func TestFiftyConcurrentRequestsGiveBuildsOneToFifty(t *testing.T) {
	t.Parallel()
	const requests = 50
	oc := newBuilds(t)
	paths := []string{"/apis/build.openshift.io/v1", "/oapi/v1"}
	replies, failures, ctx := make([][]byte, requests), make([]error, requests), bounded(t)

	var sending sync.WaitGroup
	for i := range requests {
		sending.Go(func() {
			path := paths[i%2] + "/namespaces/" + oc.namespace + "/buildconfigs/shop/instantiate"
			replies[i], failures[i] = subject.Expect(ctx, http.StatusCreated, post(path, "", []byte(`{"metadata":{"name":"shop"}}`)))
		})
	}
	sending.Wait()

	got, want := make([]string, requests), make([]string, requests)
	for i := range requests {
		must(t, failures[i])
		got[i], want[i] = metadata(decode[object](t, replies[i])).GetName(), fmt.Sprint("shop-", i+1)
	}
	slices.Sort(got)
	slices.Sort(want)
	same(t, "the builds in the replies", got, want)
	oc.shows(strings.Join(want, " "), "builds", "{.items[*].metadata.name}")
	oc.shows(strconv.Itoa(requests), "bc/shop", "{.status.lastVersion}")
}
