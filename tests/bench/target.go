package main

import (
	"context"
	"net/http"
	"path/filepath"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

const memberRole = "edit"

var memberNamespaces = []string{"argocd", "default"}

// target is the server being measured, and the loads that several rows build on.
type target struct {
	// endpoint is an ordinary member's, so every request on the clock is authorized through a RoleBinding.
	endpoint *servers.Endpoint
	// administrator only sets things up.
	administrator *servers.Endpoint
	processIDs    []int
	objects       int
	duration      time.Duration

	finished   map[string]timing
	alternated map[string]turns
	revisions  int
	projects   int
	trail      *auditTrail
	rollout    *rollout
}

func newTarget(ctx context.Context, administrator *servers.Endpoint, processIDs []int, chosen settings) (*target, error) {
	// The server's own directory is deleted with it.
	member, err := administrator.Member(ctx, filepath.Dir(administrator.Kubeconfig), memberRole, memberNamespaces...)
	if err != nil {
		return nil, err
	}
	return &target{
		endpoint: member, administrator: administrator, processIDs: processIDs, objects: chosen.objects, duration: chosen.duration,
		finished: map[string]timing{}, alternated: map[string]turns{},
	}, nil
}

// once drives a named load the first time that a row asks for it, and remembers its timing.
func (t *target) once(ctx context.Context, name string, l load) (timing, error) {
	if measured, ok := t.finished[name]; ok {
		return measured, nil
	}
	measured, err := l.drive(ctx, t.endpoint)
	if err == nil {
		t.finished[name] = measured
	}
	return measured, err
}

// storeApplications creates the Applications that most rows work on.
func (t *target) storeApplications(ctx context.Context) (timing, error) {
	return t.once(ctx, "applications", creates(t.objects, func(i int) servers.Request {
		return post(applicationsPath, application(applicationName(i), i, "v1.0.0"))
	}))
}

// onApplications drives a load that needs the Applications to exist.
func (t *target) onApplications(ctx context.Context, l load) (timing, error) {
	if _, err := t.storeApplications(ctx); err != nil {
		return timing{}, err
	}
	return l.drive(ctx, t.endpoint)
}

func creates(count int, request func(int) servers.Request) load {
	return load{count: count, request: request, want: http.StatusCreated, clients: clients}
}

func post(path string, body []byte) servers.Request {
	return servers.Request{Method: http.MethodPost, Path: path, Body: body}
}

func get(path string) servers.Request {
	return servers.Request{Method: http.MethodGet, Path: path}
}

func rate(measured timing, err error) (float64, error) {
	if err != nil {
		return 0, err
	}
	return measured.rate(), nil
}
