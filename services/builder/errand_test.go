package builder_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/services/builder"
	"github.com/decklog/decklog/services/builder/job"
	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	images  = "/apis/image.openshift.io/v1/namespaces/default/"
	configs = "/apis/build.openshift.io/v1/namespaces/default/buildconfigs"
)

func (s *site) patch(path, body string) {
	s.t.Helper()
	s.Expect(s.t, http.StatusOK, "PATCH "+path, body)
}

func TestABuildIsFollowedAndItsImageFiresTheTriggers(t *testing.T) {
	s := newSite(t)
	s.patch("/apis/config.openshift.io/v1/images/cluster/status", `{"status":{"internalRegistryHostname":"registry.test"}}`)
	s.create(images+"imagestreams", servicetest.Named("base"))
	s.create(configs, `{"metadata":{"name":"shop"},"spec":{"source":{"dockerfile":"FROM x"},"triggers":[{"type":"ImageChange",`+
		`"imageChange":{}}],"strategy":{"dockerStrategy":{"from":{"name":"base:latest"}}}}}`)
	s.builder(func(config *builder.Config) {
		config.Logins = func() (registry.Keychain, error) {
			login := authn.AuthConfig{Username: "builder", Password: "own"}

			return registry.Keychain{{Registry: "registry.test", Auth: login}, {Registry: "elsewhere.test", Auth: login}}, nil
		}
	})

	path, running := s.start("base", plain+`,"output":{"to":{"name":"base"}}`), s.next()

	lent := make([]string, 0, len(running.Keys))
	for _, key := range running.Keys {
		lent = append(lent, key.Registry+"/"+key.Path)
	}

	if got := strings.Join(lent, " "); got != "registry.test/default registry.test/default/base registry.test/openshift" {
		t.Errorf("the builder's login was lent for %s", got)
	}

	fmt.Fprintln(running.Log, "first")

	following, err := s.Transport.RoundTrip(s.Request(t, "GET "+path+"/log?follow=true", ""))
	servicetest.Check(t, err)

	defer following.Body.Close()

	lines := bufio.NewReader(following.Body)
	if line, _ := lines.ReadString('\n'); line != "first\n" {
		t.Fatalf("the running build's log begins with %q", line)
	}

	digest, rest := "sha256:"+strings.Repeat("a", 64), strings.Repeat("more\n", 1<<20)

	running.Fetched(&buildv1.SourceRevision{Git: &buildv1.GitSourceRevision{Commit: "abc", Message: "Paint it \xff"}})
	fmt.Fprint(running.Log, rest)
	running.finish(job.Result{Image: &imagev1.Image{
		ObjectMeta: metav1.ObjectMeta{Name: digest}, DockerImageLayers: []imagev1.ImageLayer{{Name: digest, LayerSize: 7}},
	}}, nil)

	if followed, err := io.ReadAll(lines); err != nil || string(followed) != rest {
		t.Errorf("the follower got %d more bytes of %d: %v", len(followed), len(rest), err)
	}

	if build := s.ends(path, "Complete"); build.Get("spec.revision.git.commit") != "abc" ||
		build.Get("status.output.to.imageDigest") != digest {
		t.Errorf("the build is %s", build.Body)
	}

	if tag := s.Do(t, "GET "+images+"imagestreamtags/base:latest", ""); tag.Get("image.dockerImageLayers.0.size") != "7" {
		t.Errorf("the tag is %s", tag.Body)
	}

	if from := s.next().Build.Spec.Strategy.DockerStrategy.From.Name; from != "registry.test/default/base@"+digest {
		t.Errorf("the triggered build is from %s", from)
	}
}

func TestAFailureHasItsReasonAndAPlainSnippet(t *testing.T) {
	s := newSite(t)
	s.builder()

	secretive := `"source":{"dockerfile":"FROM x","secrets":[{"secret":{"name":"key"}}]},"strategy":{"type":"Docker"}`
	s.ends(s.start("early", secretive), "Failed MissingInput")
	s.create("/api/v1/namespaces/default/secrets", `{"metadata":{"name":"key"},"stringData":{"k":"first\nsecond"}}`)

	path, running := s.start("shop", secretive), s.next()
	fmt.Fprintf(running.Log, "%s\x1b[31m\xff %s\n", strings.Repeat("noise\n", 5000), running.Secrets["key"].Data["k"])
	running.finish(job.Result{}, &job.Error{Reason: "DockerBuildFailed", Message: "the step was refused"})

	build := s.ends(path, "Failed DockerBuildFailed")
	if said := build.Get("status.logSnippet") + build.Get("status.message"); strings.Count(said, "noise") != 3 ||
		!strings.Contains(said, "first\nsecond") || strings.Contains(said, "\x1b") {
		t.Errorf("the status says %q", said)
	}

	if log := s.Do(t, "GET "+path+"/log", "").Body; !strings.HasSuffix(log, " was refused\n") {
		t.Errorf("the log ends with %q", log[max(0, len(log)-100):])
	}

	path = s.start("panicky", plain)
	s.next().end <- func() (job.Result, error) { panic("a bug") }
	s.ends(path, "Failed GenericBuildFailed")
	s.ends(s.start("slow", plain+`,"completionDeadlineSeconds":1`), "Failed DeadlineExceeded")
}

func TestABinaryBuildGetsItsUpload(t *testing.T) {
	s := newSite(t)
	s.builder()
	s.create(configs, `{"metadata":{"name":"shop"},"spec":{"source":{"binary":{}},"strategy":{"type":"Docker"}}}`)

	upload := strings.Repeat("source", 1<<20)
	s.create(configs+"/shop/instantiatebinary", upload)

	if got, err := io.ReadAll(s.next().Binary); err != nil || string(got) != upload {
		t.Errorf("the build got %d bytes of %d: %v", len(got), len(upload), err)
	}
}

func TestCancellingDeletingAndStoppingEndTheWork(t *testing.T) {
	s := newSite(t)
	working := s.builder()

	path, running := s.start("cancelled", plain), s.next()
	s.patch(path, `{"status":{"cancelled":true}}`)
	servicetest.Receive(t, running.stopped)
	s.ends(path, "Cancelled CancelledBuild")

	path, running = s.start("deleted", plain), s.next()
	s.Expect(t, http.StatusOK, "DELETE "+path, "")
	servicetest.Receive(t, running.stopped)

	path, running = s.start("kept", plain), s.next()
	s.patch(path, `{"metadata":{"finalizers":["example.com/keep"]}}`)
	s.Do(t, "DELETE "+path, "")
	servicetest.Receive(t, running.stopped)
	s.ends(path, "Cancelled CancelledBuild")

	path, _ = s.start("stopped", plain), s.next()
	working.stop()
	s.ends(path, "Failed BuilderStopped")
}

func TestABuildersTokenOpensNothingThatItDoesNotHold(t *testing.T) {
	s := newSite(t)
	s.builder()

	path, _ := s.start("shop", plain), s.next()
	build := s.Do(t, "GET "+path, "")
	held, query := link.BuilderPrefix+"/builds/default/shop", "?offset=0&uid="+build.Get("metadata.uid")

	for line, code := range map[string]int{
		"GET /api/v1/namespaces/default/secrets":    http.StatusForbidden,
		"GET " + path:                               http.StatusForbidden,
		"GET " + path + "/artifacts/log":            http.StatusForbidden,
		"GET " + held + "/supplies" + query:         http.StatusPreconditionFailed,
		"POST " + held + "/reports" + query:         http.StatusPreconditionFailed,
		"GET " + held + "/artifacts/source" + query: http.StatusConflict,
		"POST " + held + "/artifacts/log" + query:   http.StatusConflict,
	} {
		// All that another builder can learn of the holder is its id.
		s.Expect(t, code, line, "", "Authorization: Bearer "+s.token,
			link.HolderHeader+": "+build.Get("metadata.annotations.decklog/builder"))
	}
}
