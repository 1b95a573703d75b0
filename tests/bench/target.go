package main

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

const memberRole = "edit"

var memberNamespaces = []string{"argocd", "default"}

// server is decklog, in one process or several, or the peer.
type server interface {
	ProcessIDs() []int
	LogTail() string
	Stop() error
}

// starter returns a fresh server, and its administrator's way in.
type starter func(context.Context) (server, *servers.Endpoint, error)

func startUp(ctx context.Context) (server, *servers.Endpoint, error) {
	started, err := servers.StartDecklog(ctx)
	if err != nil {
		return nil, nil, err
	}
	return started, started.Endpoint, nil
}

func startServices(ctx context.Context) (server, *servers.Endpoint, error) {
	started, err := servers.StartServices(ctx)
	if err != nil {
		return nil, nil, err
	}
	return started, started.Endpoint, nil
}

func startPeer(ctx context.Context) (server, *servers.Endpoint, error) {
	started, err := servers.StartPeer(ctx)
	if err != nil {
		return nil, nil, err
	}
	time.Sleep(servers.CRDSettleTime)
	return started, started.Endpoint, nil
}

// target is the server being measured, and what the rows so far have stored in it.
type target struct {
	settings

	server server
	// endpoint is an ordinary member's, so every request on the clock is authorized through a RoleBinding.
	endpoint *servers.Endpoint
	// administrator sets things up, and does what a member may not.
	administrator *servers.Endpoint
	processIDs    []int
	// cost is that of the last thing timed.
	cost cost

	stages       map[string]func() (timing, error)
	alternated   map[string]turns
	applications int
	rounds       int
	projects     int
	trail        *auditTrail
	deep         *deepHistory
	rollout      *rollout
}

func newTarget(ctx context.Context, running server, administrator *servers.Endpoint, chosen settings) (*target, error) {
	t := &target{
		settings: chosen, server: running, administrator: administrator, processIDs: running.ProcessIDs(),
		stages: map[string]func() (timing, error){}, alternated: map[string]turns{},
	}
	var err error
	t.endpoint, err = administrator.Member(ctx, t.scratch(), memberRole, memberNamespaces...)
	return t, err
}

// scratch is a directory that is deleted with the server.
func (t *target) scratch() string { return filepath.Dir(t.administrator.Kubeconfig) }

// drive times a load, and notes what it cost the server.
func (t *target) drive(ctx context.Context, l load) (timing, error) {
	l.processIDs = t.processIDs
	measured, err := l.drive(ctx, t.as(l.privileged))
	t.cost = measured.cost
	return measured, err
}

func (t *target) as(privileged bool) *servers.Endpoint {
	if privileged {
		return t.administrator
	}
	return t.endpoint
}

// stage does a named job the first time that a row asks for it, and remembers how it went.
func (t *target) stage(name string, job func() (timing, error)) (timing, error) {
	if t.stages[name] == nil {
		t.stages[name] = sync.OnceValues(job)
	}
	return t.stages[name]()
}

// once is a stage that is one load.
func (t *target) once(ctx context.Context, name string, l load) (timing, error) {
	return t.stage(name, func() (timing, error) { return t.drive(ctx, l) })
}

// onceIn is [target.once] for a load that has a new namespace to itself.
func (t *target) onceIn(ctx context.Context, namespace string, l load) (timing, error) {
	return t.stage(namespace, func() (timing, error) {
		if err := t.addNamespace(ctx, namespace); err != nil {
			return timing{}, err
		}
		return t.drive(ctx, l)
	})
}

// onApplications drives a load that needs the Applications to exist.
func (t *target) onApplications(ctx context.Context, l load) (timing, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return timing{}, err
	}
	return t.drive(ctx, l)
}

// revisions returns a value for each request of a load. No two are alike, so that no write is a no-op, and none
// begins another, so that a reply shows only its own.
func (t *target) revisions() func(int) string {
	t.rounds++
	round := t.rounds
	return func(i int) string { return fmt.Sprintf("v%d.%d.1", round+1, i) }
}

func post(path string, body []byte) servers.Request {
	return servers.Request{Method: http.MethodPost, Path: path, Body: body}
}

func get(path string) servers.Request {
	return servers.Request{Method: http.MethodGet, Path: path}
}

func patch(format, path, body string) servers.Request {
	return servers.Request{Method: http.MethodPatch, Path: path, ContentType: "application/" + format, Body: []byte(body)}
}

func mergePatch(path, body string) servers.Request { return patch("merge-patch+json", path, body) }
