package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/tests/servers"
)

const (
	auditedPath   = "/api/v1/namespaces/audited/configmaps"
	auditedObject = "?kind=configmap&namespace=audited&name=map-7"
	fillerPath    = "/api/v1/namespaces/default/configmaps"

	auditedObjects, auditedVersions = 50, 10
	fillerObjects                   = 1000
	// deepening is how many times the short log's events are added to make the long one.
	deepening = 100
	pastReads = 101
)

// auditTrail is a namespace whose history is the same however long the rest of the log grows.
type auditTrail struct {
	// midway is a position after which every object changed again, so that memory holds none of its bodies.
	midway int
	head   int
	long   bool
	// then is a time just after midway. event and revertible are early changes of the console's busy object.
	then              string
	event, revertible int
	// sessions has each console user's cookies.
	sessions map[string]string
}

// logLength is a stage of the log, as the end of a row's name.
type logLength string

const (
	// shortLog has as many events as there are objects in other suites.
	shortLog logLength = ", short log"
	longLog  logLength = ", long log"
)

func (l logLength) row(name string, measure measurement) row {
	r := row{name: name + string(l), unit: milliseconds, decklogOnly: true, measure: inLog(l, measure)}
	if l == longLog {
		r.grownFrom = name + string(shortLog)
	}
	return r
}

// historyRows measure reads of the past, whose work is the same in a log of any length.
func historyRows(length logLength) []row {
	reading := func(name, path string, check func([]byte) error) row {
		return length.row(name, func(t *target, ctx context.Context) (float64, error) {
			return t.pastMedian(ctx, strings.ReplaceAll(path, "{midway}", strconv.Itoa(t.trail.midway)), check)
		})
	}
	return append([]row{
		reading("get under /at/", "/at/{midway}"+auditedPath+"/map-7", mentions("map-7", 1)),
		reading("namespace under /at/", "/at/{midway}"+auditedPath, listSize{items: auditedObjects}.check),
		reading("log of one object", "/history/v1/log"+auditedObject, mentionsRevision(auditedVersions-1)),
		reading("blame of one object", "/history/v1/blame"+auditedObject, mentionsRevision(1)),
		reading("diff of one object", "/history/v1/diff"+auditedObject+"&from={midway}", mentionsRevision(1)),
	}, consoleRows(length)...)
}

func (t *target) pastMedian(ctx context.Context, path string, check func([]byte) error) (float64, error) {
	return t.readMedian(ctx, read{request: get(path), privileged: true, repeats: pastReads, check: check})
}

func wholeLogRows() (rows []row) {
	for _, command := range []string{"replay", "verify"} {
		rows = append(rows, row{
			name: command + ", events/s" + string(longLog), unit: perSecond, decklogOnly: true,
			measure:      inLog(longLog, commandRate(command)),
			comparedWith: baseline{row: createsRow, called: "the peer's creates", ofPeer: true},
		})
	}
	return rows
}

// commandRate runs a command that reads the whole log, as a user would.
func commandRate(name string) measurement {
	return func(t *target, ctx context.Context) (float64, error) {
		binary, err := servers.Binary()
		if err != nil {
			return 0, err
		}
		//nolint:gosec // It is the binary under test.
		command := exec.CommandContext(ctx, binary, name, "--kubeconfig", t.administrator.Kubeconfig)
		var complaints bytes.Buffer
		command.Stderr = &complaints
		began := time.Now()
		if t.cost, err = costOf(t.processIDs, func() (int, error) { return t.trail.head, command.Run() }); err != nil {
			return 0, fmt.Errorf("%w: %s", err, &complaints)
		}
		return float64(t.trail.head) / time.Since(began).Seconds(), nil
	}
}

// inLog first brings the log to a length.
func inLog(length logLength, measure measurement) measurement {
	return func(t *target, ctx context.Context) (_ float64, err error) {
		if t.trail == nil {
			if err = t.layTrail(ctx); err == nil {
				err = t.growLog(ctx, t.objects)
			}
		}
		if err == nil && length == longLog && !t.trail.long {
			err = t.lengthenLog(ctx)
		}
		if err != nil {
			return 0, err
		}
		return measure(t, ctx)
	}
}

func (t *target) lengthenLog(ctx context.Context) (err error) {
	t.trail.long = true
	if err := t.stockAtScale(ctx); err != nil {
		return err
	}
	if t.trail.head, err = t.head(ctx); err != nil {
		return err
	}
	length := t.trail.head + deepening*t.objects

	// A process that starts reads a base for each object whose last version is a delta, and these leave them all so.
	if _, err := t.patches(applicationsPath, t.applications, t.applications).drive(ctx, t.endpoint); err != nil {
		return err
	}
	t.trail.head += t.applications
	return t.growLog(ctx, length)
}

// growLog changes other objects until the log has at least that many events.
func (t *target) growLog(ctx context.Context, length int) (err error) {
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
	if _, err := t.administrator.Expect(ctx, http.StatusCreated, namespaceCreate("audited")); err != nil {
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
	_, err := t.changes(count, func(i int, revision string) servers.Request {
		return mergePatch(fmt.Sprintf("%s/map-%d", collection, i%objects), fmt.Sprintf(`{"data":{"revision":%q}}`, revision))
	}).drive(ctx, t.administrator)
	return err
}

func (t *target) head(ctx context.Context) (int, error) {
	list, err := t.administrator.Expect(ctx, http.StatusOK, get(auditedPath+"?limit=1"))
	return int(gjson.GetBytes(list, "metadata.resourceVersion").Int()), err
}
