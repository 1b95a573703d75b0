package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/decklog/decklog/tests/servers"
)

const (
	auditedPath   = "/api/v1/namespaces/audited/configmaps"
	auditedObject = "?kind=configmap&namespace=audited&name=map-7"
	fillerPath    = "/api/v1/namespaces/default/configmaps"

	auditedObjects, auditedVersions = 50, 10
	fillerObjects                   = 1000
	// deepening is how many times longer the long log is than the short one.
	deepening = 100
	pastReads = 501
)

// auditTrail is a namespace whose history is the same however long the rest of the log grows.
type auditTrail struct {
	// midway is a position after which every object changed again, so that memory holds none of its bodies.
	midway int
	head   int
	// then is a time just after midway. event and revertible are early changes of the console's busy object.
	then              string
	event, revertible int
	// sessions has each console user's cookies.
	sessions map[string]string
}

// historyRows measure the same reads of the past in a short log and then in a long one.
func historyRows(short int) (rows []row) {
	reads := []struct {
		name    string
		request func(*auditTrail) servers.Request
		check   func([]byte) error
	}{
		{"get under /at/", func(trail *auditTrail) servers.Request {
			return get(fmt.Sprintf("/at/%d%s/map-7", trail.midway, auditedPath))
		}, listSize{}.check},
		{"namespace under /at/", func(trail *auditTrail) servers.Request {
			return get(fmt.Sprintf("/at/%d%s", trail.midway, auditedPath))
		}, listSize{items: auditedObjects}.check},
		{"log of one object", func(*auditTrail) servers.Request {
			return get("/history/v1/log" + auditedObject)
		}, mentionsRevision(auditedVersions - 1)},
		{"blame of one object", func(*auditTrail) servers.Request {
			return get("/history/v1/blame" + auditedObject)
		}, mentionsRevision(1)},
		{"diff of one object", func(trail *auditTrail) servers.Request {
			return get(fmt.Sprintf("/history/v1/diff%s&from=%d", auditedObject, trail.midway))
		}, mentionsRevision(1)},
	}
	for _, length := range []int{short, short * deepening} {
		for _, read := range reads {
			next := row{name: read.name + inLogOf(length), unit: milliseconds, decklogOnly: true, server: historyServer}
			next.measure = func(t *target, ctx context.Context) (float64, error) {
				if err := t.growLog(ctx, length); err != nil {
					return 0, err
				}
				return t.asAuditor().replyMedian(ctx, read.request(t.trail), pastReads, read.check)
			}
			if length > short {
				next.comparedWith = baseline{row: read.name + inLogOf(short), called: "with " + humanize.Comma(int64(short))}
			}
			rows = append(rows, next)
		}
		rows = append(rows, consoleRows(length)...)
	}
	for _, command := range []string{"replay", "verify"} {
		rows = append(rows, row{
			name: command + ", events/s" + inLogOf(short*deepening), unit: perSecond, decklogOnly: true, server: historyServer,
			measure:      commandRate(command, short*deepening),
			comparedWith: baseline{row: createsRow, called: "the peer's creates", ofPeer: true},
		})
	}
	return rows
}

func mentionsRevision(want int) func([]byte) error {
	return func(reply []byte) error {
		if got := bytes.Count(reply, []byte(`"data.revision"`)); got != want {
			return fmt.Errorf("the field is there %d times, want %d", got, want)
		}
		return nil
	}
}

// commandRate runs a command that reads the whole log, as a user would.
func commandRate(name string, length int) func(*target, context.Context) (float64, error) {
	return func(t *target, ctx context.Context) (float64, error) {
		binary, err := servers.Binary()
		if err = errors.Join(err, t.growLog(ctx, length)); err != nil {
			return 0, err
		}
		//nolint:gosec // It is the binary under test.
		command := exec.CommandContext(ctx, binary, name, "--kubeconfig", t.administrator.Kubeconfig)
		began := time.Now()
		var complaints bytes.Buffer
		command.Stderr = &complaints
		if err := command.Run(); err != nil {
			return 0, fmt.Errorf("%w: %s", err, &complaints)
		}
		return float64(t.trail.head) / time.Since(began).Seconds(), nil
	}
}

func inLogOf(length int) string { return ", " + humanize.Comma(int64(length)) + " events" }

func (t *target) asAuditor() *target { return &target{endpoint: t.administrator} }

// growLog changes other objects until the log has at least that many events.
func (t *target) growLog(ctx context.Context, length int) (err error) {
	if t.trail == nil {
		if err := t.layTrail(ctx); err != nil {
			return err
		}
	}
	// A load holds all its requests in memory.
	const perLoad = 50_000
	for t.trail.head < length && err == nil {
		if err = t.revise(ctx, fillerPath, fillerObjects, min(length-t.trail.head, perLoad)); err == nil {
			t.trail.head, err = t.head(ctx)
		}
	}
	return err
}

func (t *target) layTrail(ctx context.Context) (err error) {
	namespace := func(int) servers.Request {
		return post("/api/v1/namespaces", []byte(`{"metadata":{"name":"audited"}}`))
	}
	if _, err := creates(1, namespace).drive(ctx, t.administrator); err != nil {
		return err
	}
	t.trail = &auditTrail{sessions: map[string]string{}}
	if err := t.admitConsoleUsers(ctx); err != nil {
		return err
	}
	for collection, count := range map[string]int{auditedPath: auditedObjects, fillerPath: fillerObjects} {
		_, err := creates(count, func(i int) servers.Request {
			return post(collection, fmt.Appendf(nil, `{"metadata":{"name":"map-%d"}}`, i))
		}).drive(ctx, t.administrator)
		if err != nil {
			return err
		}
	}
	err = t.furnishConsole(ctx)
	for version := 1; version < auditedVersions && err == nil; version++ {
		if version == auditedVersions/2 {
			t.trail.midway, t.trail.then = t.trail.head, time.Now().UTC().Format(time.RFC3339Nano)
		}
		if err = t.revise(ctx, auditedPath, auditedObjects, auditedObjects); err == nil {
			t.trail.head, err = t.head(ctx)
		}
	}
	return err
}

// revise makes count changes, spread over the first objects of a collection.
func (t *target) revise(ctx context.Context, collection string, objects, count int) error {
	_, err := load{count: count, want: http.StatusOK, clients: clients, request: func(i int) servers.Request {
		return mergePatch(fmt.Sprintf("%s/map-%d", collection, i%objects),
			fmt.Sprintf(`{"data":{"revision":%q}}`, t.newRevision()))
	}}.drive(ctx, t.administrator)
	return err
}

func (t *target) head(ctx context.Context) (int, error) {
	client, err := dial(ctx, t.administrator)
	if err != nil {
		return 0, err
	}
	defer client.close()

	var reply bytes.Buffer
	if err := client.exchange(encode(t.administrator, get(auditedPath+"?limit=1")), http.StatusOK, &reply); err != nil {
		return 0, err
	}
	var list struct {
		Metadata struct {
			ResourceVersion int `json:"resourceVersion,string"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal(reply.Bytes(), &list); err != nil {
		return 0, fmt.Errorf("decode a list: %w", err)
	}
	return list.Metadata.ResourceVersion, nil
}
