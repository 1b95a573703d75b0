package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/tests/servers"
)

const (
	writers = 8
	// enoughWrites is how many acknowledgements show that a load is under way.
	enoughWrites = 200
)

// loggedEvent is a line of decklog replay.
type loggedEvent struct {
	Position  int64     `json:"position"`
	Time      time.Time `json:"time"`
	Type      string    `json:"type"`
	Resource  string    `json:"resource"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       string    `json:"uid"`
	Actor     struct {
		Name string `json:"name"`
	} `json:"actor"`
	Object object `json:"object"`
}

func runDecklog(t *testing.T, server *servers.Decklog, args ...string) []byte {
	t.Helper()
	var complaints bytes.Buffer
	command := exec.CommandContext(bounded(t), server.Binary, args...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("decklog %v: %v\n%s", args, err, &complaints)
	}
	return output
}

// checkReplay requires the log to hold the administrator's writes of Argo CD objects, and no others.
func checkReplay(t *testing.T, server *servers.Decklog, changes []change) {
	t.Helper()
	var previous loggedEvent
	byVersion := map[string]loggedEvent{}
	applications := 0
	for line := range bytes.Lines(runDecklog(t, server, "replay", "--kubeconfig", server.Kubeconfig)) {
		event := decode[loggedEvent](t, line)
		if event.Position <= previous.Position || event.Time.Before(previous.Time) {
			t.Errorf("replay: position %d at %s follows %d at %s", event.Position, event.Time, previous.Position, previous.Time)
		}
		if event.Resource == "applications.argoproj.io" {
			applications++
		}
		byVersion[strconv.FormatInt(event.Position, 10)], previous = event, event
	}

	for _, c := range changes {
		written, resource := metadata(c.created), c.document.resource()+".argoproj.io"
		logged := byVersion[written.GetResourceVersion()]
		same(t, c.document.file+": replay",
			[]string{logged.Type, logged.Actor.Name, logged.Resource, logged.Namespace, logged.Name, logged.UID},
			[]string{"Created", "admin", resource, written.GetNamespace(), written.GetName(), string(written.GetUID())})
		same(t, c.document.file+": logged object", withoutVersion(logged.Object), withoutVersion(c.created))
		if c.document.kind() == "Application" {
			applications--
		}
	}
	same(t, "events about Applications beyond the accepted writes", applications, 0)
}

// withoutVersion drops what the log holds as the position rather than in the body.
func withoutVersion(o object) object {
	trimmed := (&unstructured.Unstructured{Object: o}).DeepCopy()
	trimmed.SetResourceVersion("")
	return trimmed.Object
}

// writeLoad creates ConfigMaps and reads each back, until it is stopped or a request fails.
type writeLoad struct {
	collection string
	cancel     context.CancelFunc
	running    sync.WaitGroup
	progress   chan struct{}
	failed     chan error

	mutex        sync.Mutex
	acknowledged map[string][]byte
}

func startWriteLoad(t *testing.T, server *servers.Endpoint) *writeLoad {
	t.Helper()
	stopping, cancel := context.WithCancel(t.Context())
	load := &writeLoad{
		collection: "/api/v1/namespaces/" + createNamespace(t, server, uniqueName()) + "/configmaps",
		cancel:     cancel, progress: make(chan struct{}), failed: make(chan error, writers),
		acknowledged: map[string][]byte{},
	}
	requests := bounded(t) // outlives stopping, so that stop abandons no write
	for range writers {
		load.running.Go(func() {
			for stopping.Err() == nil {
				if err := load.write(requests, server); err != nil {
					load.failed <- err
					return
				}
			}
		})
	}
	return load
}

func (l *writeLoad) write(ctx context.Context, server *servers.Endpoint) error {
	name := uniqueName()
	body := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"name":%[1]q}}`, name)
	created, err := server.Expect(ctx, http.StatusCreated, post(l.collection, "", body))
	if err != nil {
		return err
	}
	l.mutex.Lock()
	l.acknowledged[name] = created
	l.mutex.Unlock()
	select {
	case l.progress <- struct{}{}:
	default:
	}
	_, err = server.Expect(ctx, http.StatusOK, get(l.collection+"/"+name))
	return err
}

func (l *writeLoad) awaitProgress(t *testing.T) {
	t.Helper()
	for range enoughWrites {
		select {
		case <-l.progress:
		case err := <-l.failed:
			t.Fatalf("a request under load failed: %v", err)
		}
	}
}

// stop returns the failures that ended any writers early.
func (l *writeLoad) stop() error {
	l.cancel()
	l.running.Wait()
	close(l.failed)
	var failures error
	for err := range l.failed {
		failures = errors.Join(failures, err)
	}
	return failures
}

// checkStored requires every acknowledged write, and allows for a number whose outcome was never heard.
func (l *writeLoad) checkStored(t *testing.T, server *servers.Endpoint, unheard int) {
	t.Helper()
	list := expect[struct {
		Items []object `json:"items"`
	}](t, server, http.StatusOK, get(l.collection))
	stored := map[string]object{}
	for _, item := range list.Items {
		stored[metadata(item).GetName()] = item
	}
	for name, reply := range l.acknowledged {
		want := decode[object](t, reply)
		for _, part := range []string{"metadata", "data"} {
			same(t, part+" of acknowledged ConfigMap "+name, stored[name][part], want[part])
		}
	}
	if len(list.Items) > len(l.acknowledged)+unheard {
		t.Errorf("got %d ConfigMaps from %d acknowledged writes", len(list.Items), len(l.acknowledged))
	}
}

func crashUnderLoad(t *testing.T, server *servers.Decklog) {
	t.Helper()
	load := startWriteLoad(t, server.Endpoint)
	load.awaitProgress(t)
	server.Kill()
	_ = load.stop() // the requests in flight are bound to fail
	must(t, server.Restart(t.Context()))
	load.checkStored(t, server.Endpoint, writers)
}

func rebuildUnderLoad(t *testing.T, server *servers.Decklog) {
	t.Helper()
	load := startWriteLoad(t, server.Endpoint)
	load.awaitProgress(t)
	runDecklog(t, server, "rebuild", "--data-dir", server.DataDir)
	load.awaitProgress(t)
	must(t, load.stop())
	load.checkStored(t, server.Endpoint, 0)

	// A running server answers from memory. Only a fresh start shows what the rebuilt model holds.
	server.Kill()
	must(t, server.Restart(t.Context()))
	load.checkStored(t, server.Endpoint, 0)
}
