package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/state"
)

func TestARolloutsLogHasItsHooksOutputBetweenItsSteps(t *testing.T) {
	t.Parallel()

	const (
		configs = "/apis/apps.openshift.io/v1/namespaces/default/deploymentconfigs"
		version = controllersPath + "/web-1"
	)

	s := serve(t)
	s.cluster.Controller()
	s.create(t, "/apis/decklog/v1/attachments", `{"metadata":{"name":"default"},"spec":{"namespace":"shop"}}`)
	s.create(t, configs, `{"metadata":{"name":"web"},"spec":{"template":`+podTemplate+`,
		"strategy":{"type":"Recreate","recreateParams":{"pre":{"failurePolicy":"Abort","execNewPod":{"command":["migrate"]}}}}}}`)
	s.Await(t, "the version", func(snapshot *state.Snapshot) bool {
		found := snapshot.Get(events.Key{Resource: "replicationcontrollers", Namespace: "default", Name: "web-1"})

		return found != nil && found.Get(`metadata.annotations.openshift\.io/deployment\.phase`).Str == "Pending"
	})
	s.expectRefusal(t, http.StatusGatewayTimeout, "GET "+configs+"/web/log?timeout=10ms", "", "waiting for the agent")
	s.patch(t, version+"/status", `{"status":{"observedGeneration":1}}`)

	lines := []string{"--> pre: Running hook pod web-1-hook-pre ...\n", "one\n", "two\n", "--> pre: Success\n", "--> Success\n"}
	upload := func(code int, name string, offset int, text string) {
		s.Expect(t, code, fmt.Sprintf("POST %s/artifacts/%s?uid=%s&offset=%d", version, name, s.uploaderOf(t, version).uid, offset), text)
	}

	follower := s.watch(t, configs+"/web/log?follow=true")
	follower.expectLine(t, lines[0])
	upload(http.StatusNotFound, "log.NO_POD", 0, "one\n")
	upload(http.StatusOK, "log.web-1-hook-pre", 0, "one\n")
	follower.expectLine(t, lines[1])

	late := s.watch(t, configs+"/web/log?follow=true&tailLines=0")
	upload(http.StatusOK, "log.web-1-hook-pre", 4, "two")
	s.patch(t, version+"/status",
		`{"metadata":{"annotations":{"decklog/task-progress":"{\"name\":\"web-1-hook-pre\",\"phase\":\"Succeeded\"}"}}}`)

	for _, line := range lines[2:] {
		follower.expectLine(t, line)
		late.expectLine(t, line)
	}

	for tail := range len(lines) + 2 {
		s.expectBody(t, fmt.Sprint(configs, "/web/log?tailLines=", tail), strings.Join(lines[max(len(lines)-tail, 0):], ""))
	}

	var stamped []string

	for line := range strings.Lines(s.get(t, configs+"/web/log?timestamps=true").Body) {
		_, rest, _ := strings.Cut(line, "Z ")
		stamped = append(stamped, rest)
	}

	if !slices.Equal(stamped, lines) {
		t.Errorf("after their times the lines are %q", stamped)
	}
}
