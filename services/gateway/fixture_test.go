package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestMain(m *testing.M) { localtest.Main(m) }

const (
	configMaps   = "/api/v1/namespaces/default/configmaps"
	secrets      = "/api/v1/namespaces/default/secrets"
	widgets      = "/apis/example.com/v1/namespaces/default/widgets"
	applications = "/api/v1/applications"
	asKubernetes = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"
	replay       = "/history/v1/events"

	asApply     = "Content-Type: application/apply-patch+yaml"
	asJSONPatch = "Content-Type: application/json-patch+json"
	asStrategic = "Content-Type: application/strategic-merge-patch+json"
	asYAML      = "Content-Type: application/yaml"
	asProtobuf  = "Content-Type: application/vnd.kubernetes.protobuf"
)

type reply = servicetest.Reply

// server is a gateway, in a cluster that has a handler.
type server struct {
	*servicetest.Gateway

	cluster *servicetest.Cluster
}

func serve(t *testing.T) *server {
	t.Helper()

	cluster := servicetest.New(t)
	cluster.Handler()

	return &server{cluster.Gateway(), cluster}
}

// another starts a second gateway. Whatever happened before, it has to read from the log.
func (s *server) another() *server { return &server{s.cluster.Gateway(), s.cluster} }

func (s *server) get(t *testing.T, path string, headers ...string) reply {
	t.Helper()

	return s.Expect(t, http.StatusOK, "GET "+path, "", headers...)
}

func (s *server) create(t *testing.T, collection, body string, headers ...string) reply {
	t.Helper()

	return s.Expect(t, http.StatusCreated, "POST "+collection, body, headers...)
}

func (s *server) patch(t *testing.T, path, body string, headers ...string) reply {
	t.Helper()

	return s.Expect(t, http.StatusOK, "PATCH "+path, body, headers...)
}

func (s *server) delete(t *testing.T, path string) reply {
	t.Helper()

	return s.Expect(t, http.StatusOK, "DELETE "+path, "")
}

func (s *server) defineWidgets(t *testing.T) {
	t.Helper()
	s.create(t, servicetest.Definitions, servicetest.WidgetDefinition)
}

func (s *server) head(t *testing.T) string {
	t.Helper()

	return s.Latest(t).Position.String()
}

// forbidWrites fails the test if the log grows before the returned function is called.
func (s *server) forbidWrites(t *testing.T) func() {
	t.Helper()

	before := s.Latest(t).Position

	return func() {
		t.Helper()

		for _, event := range s.Events(t, before) {
			t.Errorf("%+v was written: %s", event.Key, event.Type)
		}
	}
}

func application(metadata, project, repository string) string {
	return fmt.Sprintf(`{"metadata":{%s},"spec":{"project":%q,"source":{"repoURL":"https://git.example.com/%s","path":"."},
		"destination":{"server":"https://kubernetes.default.svc","namespace":"web"}}}`, metadata, project, repository)
}

func (s *server) post(t *testing.T, path, body string) {
	t.Helper()

	s.Expect(t, http.StatusOK, "POST "+path, body)
}

func coloured(name, colour string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"labels":{"colour":%q}}}`, name, colour)
}

func padded(name string, size int) string {
	return fmt.Sprintf(`{"metadata":{"name":%q},"data":{"padding":"%s"}}`, name, strings.Repeat("x", size))
}

// names returns the names in a list, with spaces between.
func names(list reply) string {
	return strings.NewReplacer(`[`, "", `]`, "", `"`, "", `,`, " ").Replace(list.Get("items.#.metadata.name"))
}

// fields maps paths, in gjson's syntax, to the values expected there. Nothing reads as the empty string.
type fields map[string]string

func expectFields(t *testing.T, got reply, want fields) {
	t.Helper()

	found := fields{}
	for path := range want {
		found[path] = got.Get(path)
	}

	if diff := cmp.Diff(want, found); diff != "" {
		t.Errorf("-want +got:\n%s\nin %.1000s", diff, got.Body)
	}
}

// watcher is an open watch.
type watcher struct{ lines *bufio.Reader }

func (s *server) watch(t *testing.T, path string, headers ...string) watcher {
	t.Helper()

	response, err := s.Transport.RoundTrip(s.Request(t, "GET "+path, "", headers...))
	servicetest.Check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })

	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(response.Body)
		t.Fatalf("GET %s: %s: %s", path, response.Status, body)
	}

	return watcher{bufio.NewReader(response.Body)}
}

func (w watcher) next(t *testing.T) reply {
	t.Helper()

	line, err := w.lines.ReadString('\n')
	if err != nil {
		t.Fatalf("the watch ended with %q: %v", line, err)
	}

	return reply{Body: line}
}

// expect reads one event for each line such as "ADDED name", and returns the last.
func (w watcher) expect(t *testing.T, want ...string) (event reply) {
	t.Helper()

	for _, line := range want {
		if event = w.next(t); strings.TrimSpace(event.Get("type")+" "+event.Get("object.metadata.name")) != line {
			t.Fatalf("got %.600s, want %s", event.Body, line)
		}
	}

	return event
}

func (w watcher) expectEnd(t *testing.T) {
	t.Helper()

	if rest, err := io.ReadAll(w.lines); err != nil || len(rest) > 0 {
		t.Errorf("got %.600q and %v, want a clean end", rest, err)
	}
}
