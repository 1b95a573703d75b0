package gateway_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/services/servicetest"
)

const (
	ownBuildAPI       = "/apis/build.openshift.io/v1/namespaces/default"
	ownLegacyBuildAPI = "/oapi/v1/namespaces/default"
	dockerFromGit     = `"source":{"git":{"uri":"https://git.example.com/shop.git"}},"strategy":{"type":"Docker"}`
)

// newBuild creates a build, and takes it through the given phases.
func (s *server) newBuild(t *testing.T, name string, phases ...string) *uploader {
	t.Helper()
	s.create(t, ownBuildAPI+"/builds", fmt.Sprintf(`{"metadata":{"name":%q},"spec":{%s}}`, name, dockerFromGit))

	build := s.uploaderOf(t, ownBuildAPI+"/builds/"+name)
	for _, phase := range phases {
		build.enter(t, phase)
	}

	return build
}

func (u *uploader) enter(t *testing.T, phase string) {
	t.Helper()
	u.patch(t, u.object, `{"status":{"phase":"`+phase+`"}}`)
}

func (w watcher) expectLine(t *testing.T, want string) {
	t.Helper()

	if got := w.next(t).Body; got != want {
		t.Errorf("got the line %q, want %q", got, want)
	}
}

func (w watcher) expectBreak(t *testing.T, why string) {
	t.Helper()

	if rest, err := io.ReadAll(w.lines); err == nil || len(rest) > 0 || strings.Contains(err.Error(), "deadline") {
		t.Errorf("after %s: got %q and %v, want a broken stream", why, rest, err)
	}
}

func TestABuildsLogGoesByItsPhase(t *testing.T) {
	t.Parallel()

	s := serve(t)

	for _, api := range []string{ownBuildAPI, ownLegacyBuildAPI} {
		prefix := strings.Split(api, "/")[1]
		line := func(name, query string) string { return "GET " + api + "/builds/" + prefix + name + "/log" + query }

		s.newBuild(t, prefix+"new")
		s.Expect(t, http.StatusNoContent, line("new", "?nowait=true"), "")
		s.expectRefusal(t, http.StatusGatewayTimeout, line("new", "?timeout=10ms"), "", "is in phase New")

		if got := s.Do(t, line("new", "?timeout=10ms&follow=true"), "").Header.Get("Retry-After"); got != "1" {
			t.Errorf("a follower is told to retry after %q", got)
		}

		for phase, code := range map[string]int{
			"Pending": http.StatusNoContent, "Running": http.StatusOK, "Complete": http.StatusNotFound,
			"Failed": http.StatusNotFound, "Cancelled": http.StatusBadRequest, "Error": http.StatusBadRequest,
		} {
			s.newBuild(t, prefix+strings.ToLower(phase), phase)
			s.Expect(t, code, line(strings.ToLower(phase), "?nowait=true"), "")
		}

		s.expectRefusal(t, http.StatusNotFound, line("failed", ""), "", "has no log: no builder uploaded one")
		s.uploaderOf(t, api+"/builds/"+prefix+"failed").append(t, "<html>\n")

		got := s.Expect(t, http.StatusOK, line("failed", "?follow=true"), "")
		if got.Body != "<html>\n" || !strings.HasPrefix(got.Header.Get("Content-Type"), "text/plain") {
			t.Errorf("got %q as %s", got.Body, got.Header.Get("Content-Type"))
		}

		s.expectRefusal(t, http.StatusNotFound, line("absent", ""), "", "not found")
		s.expectRefusal(t, http.StatusBadRequest, line("failed", "?previous=true"), "", "no previous build")

		for _, query := range []string{"tailLines=-1", "limitBytes=0", "follow=perhaps", "sinceTime=noon", "sinceSeconds=x"} {
			s.expectRefusal(t, http.StatusBadRequest, line("failed", "?"+query), "", strings.Split(query, "=")[0])
		}
	}
}

func TestTailsLimitsAndTimesDoNotDependOnHowALogWasCutUp(t *testing.T) {
	t.Parallel()

	s, random := serve(t), rand.New(rand.NewPCG(1, 2))
	build := s.newBuild(t, "web", "Running")

	lines := make([]string, 400)
	for i := range lines {
		lines[i] = strings.Repeat("x", 1<<random.IntN(15)-1) + "\n"
	}

	whole := strings.Join(lines, "")
	for rest := whole; rest != ""; {
		size := min(1<<random.IntN(19), len(rest))
		build.append(t, rest[:size])
		rest = rest[size:]
	}

	path := build.object + "/log?"

	for _, count := range []int{0, 1, 2, 150, 399, 400, 401} {
		s.expectBody(t, fmt.Sprint(path, "tailLines=", count), strings.Join(lines[max(len(lines)-count, 0):], ""))
	}

	s.expectBody(t, path+"limitBytes=300000&follow=true", whole[:300000])
	s.expectBody(t, path+"sinceSeconds=3600", whole)

	stamp := regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{9}Z `)
	stamped := s.get(t, path+"timestamps=true").Body

	if times := stamp.FindAllString(stamped, -1); len(times) != len(lines) || !slices.IsSorted(times) ||
		stamp.ReplaceAllString(stamped, "") != whole {
		t.Errorf("%d of %d lines have a time, or the times are out of order, or the text has changed", len(times), len(lines))
	}

	// A line is as old as its first byte.
	build.append(t, "begun long")
	s.Exec(t, `update artifact_chunks set time = time - interval '2 hours'`)
	build.append(t, " ago\nrecent\nunfinished")
	s.expectBody(t, path+"sinceSeconds=3600", "recent\nunfinished")
	s.expectBody(t, path+"sinceTime="+time.Now().Add(-time.Hour).UTC().Format(time.RFC3339), "recent\nunfinished")
	s.expectBody(t, path+"tailLines=2&limitBytes=9", "recent\nun")
}

func TestAFollowerAtAnotherGatewayWaitsAndEndsWithTheBuild(t *testing.T) {
	t.Parallel()

	s := serve(t)
	far, build, opened := s.another(), s.newBuild(t, "web"), make(chan reply)

	go func() { opened <- far.Do(t, "GET "+build.object+"/log?follow=true", "") }()

	build.enter(t, "Pending")
	build.enter(t, "Running")

	follower := far.watch(t, build.object+"/log?follow=true")
	build.append(t, "one\n")
	follower.expectLine(t, "one\n")

	s.cluster.NATS.Stop()
	build.append(t, "two\n")
	follower.expectLine(t, "two\n")
	s.cluster.NATS.Start()

	servicetest.Poll(t, "the bus", func() bool { return s.Do(t, "PATCH "+build.object, "{}").Code == http.StatusOK })
	build.append(t, "three\n")
	build.enter(t, "Complete")
	follower.expectLine(t, "three\n")
	follower.expectEnd(t)

	if got := servicetest.Receive(t, opened); got.Body != "one\ntwo\nthree\n" {
		t.Errorf("the follower that began before the build got %d, %q", got.Code, got.Body)
	}
}

func TestAFollowerIsCutOffWhenItMayNotGoOn(t *testing.T) {
	t.Parallel()

	s := serve(t)
	far, build := s.another(), s.newBuild(t, "web", "Running")
	build.append(t, "one\n")

	follow := func(caller *server) watcher {
		follower := caller.watch(t, build.object+"/log?follow=true")
		follower.expectLine(t, "one\n")

		return follower
	}

	member := s.newUser(t, "member")
	s.grant(t, "default", "view", "member")
	follow(s.newToken(t, "member", 5)).expectBreak(t, "the token expired")

	follower := follow(far.holding(member.Token))
	s.delete(t, bindingsPath("default")+"/view-member")
	follower.expectBreak(t, "the binding was deleted")

	follower = follow(far)
	far.Stop()
	follower.expectBreak(t, "the gateway stopped")

	follower = follow(s)
	s.delete(t, build.object)
	s.newBuild(t, "web", "Running").append(t, "another build's\nlog\n")
	follower.expectBreak(t, "the build was deleted")
}

func TestWhoMayUploadAndWhoMayRead(t *testing.T) {
	t.Parallel()

	s := serve(t)
	build, rollout := s.newBuild(t, "web"), s.newController(t, "web-1")
	builder, deployer := s.newUser(t, "builder"), s.newUser(t, "deployer")
	viewer, neighbour := s.newUser(t, "viewer"), s.newUser(t, "neighbour")
	s.grant(t, "default", "system:builder", "builder")
	s.grant(t, "default", "system:deployer", "deployer")
	s.grant(t, "default", "view", "viewer")
	neighbour.create(t, requestsPath, servicetest.Named("next-door"))

	build.server, rollout.server = builder, deployer
	build.enter(t, "Running")
	build.append(t, "built\n")
	rollout.append(t, "rolled out\n")
	viewer.expectBody(t, build.object+"/log", "built\n")

	for _, caller := range []*server{viewer, neighbour, deployer} {
		caller.Expect(t, http.StatusForbidden, build.line(build.size), "forged\n")
		caller.Expect(t, http.StatusForbidden, "GET "+build.object+"/artifacts/source", "")
		caller.Expect(t, http.StatusForbidden, "POST "+ownBuildAPI+"/buildconfigs/web/instantiatebinary", "source")
	}

	builder.Expect(t, http.StatusForbidden, rollout.line(rollout.size), "forged\n")
	s.holding("").Expect(t, http.StatusUnauthorized, "GET "+build.object+"/log", "")
	neighbour.Expect(t, http.StatusForbidden, "GET "+build.object+"/log", "")
	neighbour.Expect(t, http.StatusForbidden, "GET "+build.object+"-absent/log", "")

	own := strings.Replace(build.object, "/default/", "/next-door/", 1)
	neighbour.create(t, strings.TrimSuffix(own, "/web"), fmt.Sprintf(`{"metadata":{"name":"web"},"spec":{%s}}`, dockerFromGit))
	neighbour.Expect(t, http.StatusNotFound, "GET "+own+"/artifacts/log", "")
	neighbour.Expect(t, http.StatusConflict, "GET "+own+"/artifacts/log?uid="+build.uid, "")
}

func TestARolloutsLogIsThatOfItsVersion(t *testing.T) {
	t.Parallel()

	const configs = "/apis/apps.openshift.io/v1/namespaces/default/deploymentconfigs"

	s := serve(t)
	s.create(t, configs, `{"metadata":{"name":"web"},"spec":{"triggers":[],"template":`+podTemplate+`}}`)
	s.expectRefusal(t, http.StatusBadRequest, "GET "+configs+"/web/log", "", "has not been rolled out")

	rollOut := func() { s.create(t, configs+"/web/instantiate", `{"name":"web","force":true}`) }

	rollOut()
	s.Expect(t, http.StatusNoContent, "GET "+configs+"/web/log?nowait=true", "")
	s.cluster.Controller()
	s.expectRefusal(t, http.StatusNotFound, "GET "+configs+"/web/log", "", `"web-1" has no log: no deployer ran`)
	s.uploaderOf(t, controllersPath+"/web-1").append(t, "the first\n")

	rollOut()
	s.expectRefusal(t, http.StatusNotFound, "GET "+configs+"/web/log", "", `"web-2" has no log`)
	s.uploaderOf(t, controllersPath+"/web-2").append(t, "the second\n")

	for _, path := range []string{configs + "/web/log", ownLegacyBuildAPI + "/deploymentconfigs/web/log"} {
		s.expectBody(t, path+"?follow=true", "the second\n")
		s.expectBody(t, path+"?version=1", "the first\n")
		s.expectBody(t, path+"?previous=true", "the first\n")
		s.expectRefusal(t, http.StatusBadRequest, "GET "+path+"?version=3", "", "no version 3")
		s.expectRefusal(t, http.StatusBadRequest, "GET "+path+"?version=1&previous=true", "", "no version 0")
	}
}

func TestABinaryBuildKeepsItsUploadOrDoesNotStart(t *testing.T) {
	t.Parallel()

	const config = "/buildconfigs/web"

	s := serve(t)
	s.create(t, ownBuildAPI+"/buildconfigs", `{"metadata":{"name":"web"},"spec":{"source":{"binary":{}},"strategy":{"type":"Docker"}}}`)

	source := make([]byte, 5<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)

	expectFields(t, s.create(t, ownBuildAPI+config+"/instantiatebinary?asFile=app.jar&revision.commit=abc", string(source)), fields{
		"apiVersion": "build.openshift.io/v1", "metadata.name": "web-1",
		"spec.source.binary.asFile": "app.jar", "spec.revision.git.commit": "abc",
	})
	expectFields(t, s.create(t, ownLegacyBuildAPI+config+"/instantiatebinary", "small"), fields{"apiVersion": "v1", "metadata.name": "web-2"})
	s.another().expectBody(t, ownBuildAPI+"/builds/web-1/artifacts/source", string(source))
	s.expectBody(t, ownBuildAPI+"/builds/web-2/artifacts/source", "small")
	s.expectRefusal(t, http.StatusMethodNotAllowed, "POST "+ownBuildAPI+"/builds/web-2/artifacts/source", "more", "cannot be appended to")

	defer s.forbidWrites(t)()

	s.expectRefusal(t, http.StatusUnprocessableEntity, "POST "+ownBuildAPI+config+"/instantiatebinary?asFile=../up", "x", "asFile")
	s.expectRefusal(t, http.StatusNotFound, "POST "+ownBuildAPI+config+"s/instantiatebinary", "x", "not found")

	body, sender := io.Pipe()
	request := s.Request(t, "POST "+ownBuildAPI+config+"/instantiatebinary", "")
	request.Body, request.GetBody, request.ContentLength = body, nil, -1

	go func() {
		_, _ = sender.Write(source)
		servicetest.Poll(t, "the upload to be staged", func() bool { return s.rows(t, "artifacts") == 3 })
		sender.CloseWithError(io.ErrClosedPipe)
	}()

	if response, err := s.OverHTTP1(t).Transport.RoundTrip(request); err == nil {
		_ = response.Body.Close()
		t.Errorf("an upload that broke off was answered with %s", response.Status)
	}

	servicetest.Poll(t, "the upload to be discarded", func() bool { return s.rows(t, "artifacts") == 2 })
}

func TestEndpointsAreDiscoveredAndDescribed(t *testing.T) {
	t.Parallel()

	s := serve(t)

	for document, want := range map[string]fields{
		"/apis/build.openshift.io/v1": {
			`resources.#(name=="builds/log").kind`:                      "BuildLog",
			`resources.#(name=="builds/artifacts").verbs`:               `["create","get"]`,
			`resources.#(name=="buildconfigs/webhooks").verbs`:          `["create"]`,
			`resources.#(name=="buildconfigs/instantiatebinary").verbs`: `["create"]`,
		},
		"/oapi/v1": {`resources.#(name=="deploymentconfigs/log").verbs`: `["get"]`},
		"/openapi/v3/apis/build.openshift.io/v1": {
			`paths.*/builds/\{name\}/log.get.parameters.#(name=="tailLines").schema.type`: "integer",
			`paths.*/builds/\{name\}/log.get.responses.200.content.@keys`:                 `["text/plain"]`,
			`paths.*/builds/\{name\}/log.post`:                                            "",
			`paths.*/artifacts/\{artifact\}.post.requestBody.content.@keys`:               `["application/octet-stream"]`,
			`paths.*/webhooks/\{secret\}/\{type\}.parameters.#.name`:                      `["namespace","name","secret","type"]`,
			`paths.*/buildconfigs/\{name\}/instantiatebinary.post.responses.@keys`:        `["201"]`,
		},
	} {
		expectFields(t, s.get(t, document), want)
	}
}
