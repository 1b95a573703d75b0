package oapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
)

const (
	builds   = "/namespaces/$project/builds"
	revision = `{type: Git, git: {commit: 9f2c41d, message: Fix the cart,
		author: {name: Author, email: author@shop.example}, committer: {name: Committer, email: committer@shop.example}}}`
)

// addBuildConfig makes one whose strategy follows a tag that holds the image $digest.
func (s *scene) addBuildConfig() {
	s.push()
	s.post(collection("buildconfigs"), s.parse(`
metadata: {name: $name}
spec:
  triggers:
  - {type: Generic, generic: {secret: generic-secret}}
  - {type: GitHub, github: {secret: github-secret}}
  source: {type: Git, git: {uri: "https://git.example/shop.git", ref: main}}
  strategy: {type: Source, sourceStrategy: {from: {kind: ImageStreamTag, name: "$name:latest"}}}`))
}

func (s *scene) checkInstantiate(op operation) {
	s.addBuildConfig()
	first := s.post(op.at("$name"), s.parse(`{metadata: {name: $name}, revision: `+revision+`}`))
	for _, got := range []object{first, s.get(builds + "/$name-1")} {
		s.holds("v1.Build", got, `
kind: Build
apiVersion: v1
metadata: {name: $name-1, labels: {buildconfig: $name}, annotations: {openshift.io/build.number: "1"}}
spec:
  serviceAccount: builder
  revision: `+revision+`
  strategy: {sourceStrategy: {from: {kind: DockerImage, name: "`+pullSpec+`"}}}
status: {phase: New, config: {kind: BuildConfig, namespace: $project, name: $name}}`)
	}

	// With a trigger that is paused, the request is the only thing that can start a build for a new image.
	config := collection("buildconfigs") + "/$name"
	s.patch(config, mergeType, s.parse(`spec: {triggers: [{type: ImageChange, imageChange: {paused: true}}]}`))
	s.expect(http.StatusConflict, http.MethodPost, op.at("$name"), s.parse(`{metadata: {name: $name}, lastVersion: 7}`))
	second := s.ask(op.at("$name"), op.BodyType, `{kind: BuildRequest, apiVersion: v1, metadata: {name: $name}, lastVersion: 1,
		revision: `+revision+`, from: {kind: ImageStreamTag, name: "$name:latest"},
		triggeredByImage: {kind: DockerImage, name: "registry.example/shop/base:2"}}`)
	s.holds("v1.Build", second, `{metadata: {name: $name-2},
		spec: {revision: `+revision+`, strategy: {sourceStrategy: {from: {name: "registry.example/shop/base:2"}}}}}`)
	s.holds("v1.BuildConfig", s.get(config), `
status: {lastVersion: 2, imageChangeTriggers: [{lastTriggeredImageID: "registry.example/shop/base:2"}]}`)
}

func (s *scene) checkClone(op operation) {
	s.addBuildConfig()
	original := s.post(collection("buildconfigs")+"/$name/instantiate", s.parse(`{metadata: {name: $name}, revision: `+revision+`}`))
	clone := s.post(op.at("$name-1"), s.parse(`{kind: BuildRequest, apiVersion: v1, metadata: {name: $name-1}}`))
	for _, got := range []object{clone, s.get(builds + "/$name-2")} {
		s.holds("v1.Build", got, `{kind: Build, apiVersion: v1, metadata: {name: $name-2}, status: {phase: New, config: {name: $name}}}`)
		s.includes("v1.Build", got, object{"spec": s.proof.narrow("v1.BuildSpec", original["spec"])})
	}
}

// deliver posts an event as a git host does, with no token.
func (s *scene) deliver(code int, path, event string) {
	s.t.Helper()
	body, err := json.Marshal(s.parse(event))
	must(s.t, err)
	request, err := http.NewRequestWithContext(bounded(s.t), http.MethodPost, s.server.URL+prefix+s.expand(path), bytes.NewReader(body))
	must(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Github-Event", "push")
	response, err := (&http.Transport{TLSClientConfig: s.server.TLS.Clone(), DisableKeepAlives: true}).RoundTrip(request)
	must(s.t, err)
	defer response.Body.Close()
	if response.StatusCode != code {
		s.t.Fatalf("POST %s: got %s, want %d", path, response.Status, code)
	}
}

func (s *scene) checkWebhooks(op operation) {
	s.addBuildConfig()
	hook := func(path string) string { return strings.Replace(op.at("$name"), "{path:*}", path, 1) }
	s.deliver(http.StatusUnauthorized, hook("github-secret/generic"), `git: {ref: main}`)
	s.deliver(http.StatusOK, hook("generic-secret/generic"), `git: {ref: another-branch, commit: "0000"}`)
	s.deliver(http.StatusOK, hook("generic-secret/generic"), `git: {ref: main, commit: a1a1a1a}`)
	s.deliver(http.StatusOK, hook("github-secret/github"), `{ref: refs/heads/main, head_commit: {id: b2b2b2b, message: Push}}`)
	s.holds("v1.BuildList", s.get(builds), `items:
- {metadata: {name: $name-1}, spec: {revision: {git: {commit: a1a1a1a}}}}
- {metadata: {name: $name-2}, spec: {revision: {git: {commit: b2b2b2b, message: Push}}}}`)
}

// checkBareWebhook expects a refusal, as OpenShift gave: the secret and the type come after this path.
func (s *scene) checkBareWebhook(op operation) {
	s.addBuildConfig()
	s.deliver(http.StatusBadRequest, op.at("$name"), `git: {ref: main}`)
	s.holds("v1.BuildList", s.get(builds), `items: []`)
}

func (s *scene) checkLog(op operation) {
	const log = "Cloning\nPushed\n"
	s.addBuildConfig()
	s.values["uid"] = text(s.post(collection("buildconfigs")+"/$name/instantiate", s.parse(`metadata: {name: $name}`)), "metadata.uid")
	s.send(http.StatusNoContent, s.request(http.MethodGet, op.at("$name-1")+"?nowait=true", nil))

	s.patch(builds+"/$name-1", mergeType, s.parse(`status: {phase: Running}`))
	upload := s.request(http.MethodPost, "/apis/build.openshift.io/v1"+builds+"/$name-1/artifacts/log?uid=$uid&offset=0", nil)
	upload.ContentType, upload.Body = "application/octet-stream", []byte(log)
	s.send(http.StatusOK, upload)
	s.patch(builds+"/$name-1", mergeType, s.parse(`status: {phase: Complete}`))

	for _, query := range []string{"", "?follow=true"} {
		reply, err := s.server.Do(bounded(s.t), s.request(http.MethodGet, op.at("$name-1")+query, nil))
		must(s.t, err)
		if mediaType := reply.Header.Get("Content-Type"); string(reply.Body) != log || !strings.HasPrefix(mediaType, "text/plain") {
			s.t.Errorf("log%s: got %d, %q as %s; want %q as plain text", query, reply.Code, reply.Body, mediaType, log)
		}
	}
}
