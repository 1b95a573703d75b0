package conformance

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/decklog/decklog/tests/servers"
)

const (
	argoAPI   = "/apis/argoproj.io/v1alpha1"
	yamlType  = "application/yaml"
	applyType = "application/apply-patch+yaml"
	mergeType = "application/merge-patch+json"
)

// object is any Kubernetes object, with nothing lost to a Go type.
type object = map[string]any

func get(path string) servers.Request {
	return servers.Request{Method: http.MethodGet, Path: path}
}

func post(path, contentType string, body []byte) servers.Request {
	return servers.Request{Method: http.MethodPost, Path: path, ContentType: contentType, Body: body}
}

// expect sends a request, requires the status code, and decodes the reply.
func expect[Reply any](t *testing.T, server *servers.Endpoint, code int, request servers.Request) Reply {
	t.Helper()
	body, err := server.Expect(bounded(t), code, request)
	must(t, err)
	return decode[Reply](t, body)
}

// decode keeps integers exact, as Kubernetes clients do.
func decode[Value any](t *testing.T, text []byte) Value {
	t.Helper()
	var value Value
	if err := kubejson.Unmarshal(text, &value); err != nil {
		t.Fatalf("decode %.500s: %v", text, err)
	}
	return value
}

func metadata(o object) metav1.Object {
	return &unstructured.Unstructured{Object: o}
}

func same[Value any](t *testing.T, what string, got, want Value) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func uniqueName() string {
	return "t" + strings.ToLower(rand.Text()[:10])
}

func createNamespace(t *testing.T, server *servers.Endpoint, name string) string {
	t.Helper()
	body := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, name)
	expect[object](t, server, http.StatusCreated, post("/api/v1/namespaces", "", body))
	return name
}

// fixture reads a file of testdata, replacing each old string with the new one that follows it.
func fixture(t *testing.T, name string, replacements ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return strings.NewReplacer(replacements...).Replace(string(text))
}

type watchEvent struct {
	Type   string `json:"type"`
	Object object `json:"object"`
}

// watch opens a watch, and returns a function that waits for its next event.
func watch(t *testing.T, server *servers.Endpoint, collection, query string) func() watchEvent {
	t.Helper()
	request := get(collection + "?watch=true&" + query)
	response, err := server.Open(bounded(t), request)
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: got %s", request, response.Status)
	}
	stream := json.NewDecoder(response.Body)
	return func() watchEvent {
		t.Helper()
		var line json.RawMessage
		if err := stream.Decode(&line); err != nil {
			t.Fatalf("%s: wait for an event: %v", request, err)
		}
		event := decode[watchEvent](t, line)
		if event.Type == "ERROR" {
			t.Fatalf("%s: %s", request, line)
		}
		return event
	}
}

// await returns the first event about the named object that satisfies done. Its present state counts as one.
func await(t *testing.T, collection, name string, done func(watchEvent) bool) object {
	t.Helper()
	next := watch(t, subject, collection, "fieldSelector=metadata.name%3D"+name)
	for {
		if event := next(); done(event) {
			return event.Object
		}
	}
}

// field returns the value at a path of keys, or nil.
func field(o object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
	return value
}
