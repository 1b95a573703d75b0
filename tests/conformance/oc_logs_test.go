package conformance

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

const hookedConfig = `
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web}
spec:
  source: {git: {uri: "https://git.example.com/shop.git"}}
  strategy: {type: Docker}
  triggers: [{type: Generic, generic: {secret: sesame}}]
`

// logWriter plays a builder or a deployer for one object, with nothing but the role of one.
type logWriter struct {
	t         *testing.T
	api       *servers.Endpoint
	path, uid string
	size      int
}

// writerOf waits for an object to exist.
func (c terminal) writerOf(role, api, resource, name string) *logWriter {
	c.t.Helper()
	account := uniqueName()
	c.run("create serviceaccount " + account)
	c.run("create rolebinding " + account + " --clusterrole=" + role + " --serviceaccount=" + c.namespace + ":" + account)
	holder := *subject
	holder.Token = c.run("create token " + account)
	collection := api + "/namespaces/" + c.namespace + "/" + resource
	found := await(c.t, collection, name, func(watchEvent) bool { return true })
	return &logWriter{t: c.t, api: &holder, path: collection + "/" + name, uid: string(metadata(found).GetUID())}
}

func (c terminal) builderOf(name string) *logWriter {
	c.t.Helper()
	return c.writerOf("system:builder", "/apis/build.openshift.io/v1", "builds", name)
}

func (w *logWriter) enter(phase string) *logWriter {
	w.t.Helper()
	expect[object](w.t, w.api, http.StatusOK, servers.Request{
		Method: http.MethodPatch, Path: w.path, ContentType: "application/merge-patch+json",
		Body: []byte(`{"status":{"phase":"` + phase + `"}}`),
	})
	return w
}

func (w *logWriter) write(text string) *logWriter {
	w.t.Helper()
	path := fmt.Sprintf("%s/artifacts/log?uid=%s&offset=%d", w.path, w.uid, w.size)
	expect[object](w.t, w.api, http.StatusOK, post(path, "application/octet-stream", []byte(text)))
	w.size += len(text)
	return w
}

func withHookedConfig(t *testing.T) terminal {
	t.Helper()
	beyondPeer(t)
	oc := newTerminal(t, "oc").asMember("admin")
	oc.feeding(hookedConfig).run("create -f -")
	return oc
}

func TestOcShowsAndFollowsTheLogsOfBuilds(t *testing.T) {
	t.Parallel()
	oc := withHookedConfig(t)

	var started bytes.Buffer
	starter := oc.command("start-build web --follow --wait")
	starter.Stdout, starter.Stderr = &started, &started
	must(t, starter.Start())

	first := oc.builderOf("web-1").enter("Running").write("STEP 1\n")
	followed := oc.follow("logs -f build/web-1")
	followed("STEP 1")
	first.write("STEP 2\n")
	followed("STEP 2")
	first.write("Pushed\n").enter("Complete")
	must(t, starter.Wait())
	same(t, "start-build --follow", started.String(), "build.build.openshift.io/web-1 started\nSTEP 1\nSTEP 2\nPushed\n")

	oc.prints("STEP 1\nSTEP 2\nPushed", "logs -f build/web-1")
	oc.prints("Pushed", "logs build/web-1 --tail=1")
	oc.prints("STEP", "logs build/web-1 --limit-bytes=4 --since=1h")
	contains(t, oc.run("logs build/web-1 --timestamps"), "Z STEP 1\n", "Z Pushed")

	// oc takes the newest build by its creationTimestamp, which is in whole seconds.
	created, err := time.Parse(time.RFC3339, oc.run("get build/web-1", "--output=jsonpath={.metadata.creationTimestamp}"))
	must(t, err)
	<-time.After(time.Until(created.Add(time.Second)))

	oc.run("start-build web")
	oc.builderOf("web-2").enter("Running").write("no such base image\n").enter("Failed")
	oc.prints("no such base image", "logs bc/web")
	oc.prints("Pushed", "logs bc/web --version=1 --tail=1")
	oc.prints("Pushed", "logs bc/web --previous --tail=1")

	oc.run("start-build web")
	oc.run("cancel-build web-3")
	contains(t, oc.fails("logs build/web-3"), `build "web-3" is in phase Cancelled`)
}

func TestOcStartsABuildFromAWebhook(t *testing.T) {
	t.Parallel()
	oc := withHookedConfig(t)
	address := strings.Replace(oc.run("start-build web --list-webhooks=generic"), "<secret>", "sesame", 1)

	contains(t, oc.fails("start-build --from-webhook="+strings.Replace(address, "sesame", "barley", 1)), "401")
	oc.prints("build.build.openshift.io/web-1 started", "start-build --from-webhook="+address)
	contains(t, oc.run("describe build web-1"), "Generic WebHook")

	pushed := filepath.Join(t.TempDir(), "post-receive")
	must(t, os.WriteFile(pushed, []byte("1111111 9f2c41e refs/heads/master\n"), 0o600))
	oc.run("start-build --from-webhook="+address, "--git-post-receive="+pushed)
	oc.shows("9f2c41e", "build/web-2", "{.spec.revision.git.commit}")
}

func TestOcStartsABuildFromADirectory(t *testing.T) {
	t.Parallel()
	oc, dir := withHookedConfig(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM scratch\n"), 0o600))

	output, err := oc.command("start-build web --from-dir=" + dir).CombinedOutput() // it reports its progress on stderr
	contains(t, string(output), "web-1 started")
	must(t, err)
	oc.shows("Binary", "build/web-1", "{.spec.source.type}")

	builder := oc.builderOf("web-1")
	source, err := builder.api.Expect(bounded(t), http.StatusOK, get(builder.path+"/artifacts/source"))
	must(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(source))
	must(t, err)
	archive := tar.NewReader(unzipped)
	file, err := archive.Next()
	must(t, err)
	content, err := io.ReadAll(archive)
	must(t, err)
	same(t, "the uploaded file", file.Name+": "+string(content), "Dockerfile: FROM scratch\n")
}

func TestOcShowsTheLogsOfRollouts(t *testing.T) {
	t.Parallel()
	beyondPeer(t)
	oc := newTerminal(t, "oc").asMember("admin")
	deployerOf := func(name string) *logWriter {
		return oc.writerOf("system:deployer", "/api/v1", "replicationcontrollers", name)
	}

	oc.run("create deploymentconfig web --image=web:1")
	first := deployerOf("web-1")
	contains(t, oc.fails("logs dc/web"), "no deployer ran")
	first.write("Scaling web-1 to 1\n")
	oc.prints("Scaling web-1 to 1", "logs -f dc/web")

	oc.run("rollout latest dc/web")
	deployerOf("web-2").write("Scaling web-2 to 1\n")
	oc.prints("Scaling web-2 to 1", "logs dc/web")
	oc.prints("Scaling web-1 to 1", "logs dc/web --version=1")
	oc.prints("Scaling web-1 to 1", "logs dc/web --previous")
}
