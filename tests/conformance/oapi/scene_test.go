package oapi

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/decklog/decklog/tests/servers"
)

const (
	prefix    = "/oapi/v1"
	mergeType = "application/merge-patch+json"
)

// object is any JSON object, with nothing lost to a Go type.
type object = map[string]any

// scene is one check's corner of a server: a project and a name that no other check uses.
//
// Paths and YAML given to its methods may use its values, such as $name and $project.
type scene struct {
	t      *testing.T
	server *servers.Endpoint
	proof  *proof
	values map[string]string
}

func newScene(t *testing.T, server *servers.Endpoint, proof *proof) *scene {
	t.Helper()
	s := (&scene{t: t, server: server, proof: proof, values: map[string]string{"project": uniqueName()}}).sibling()
	s.post("/projects", s.parse(`metadata: {name: $project}`))
	return s
}

// sibling has the same project, and names of its own.
func (s *scene) sibling() *scene {
	other := *s
	other.values = maps.Clone(s.values)
	name := uniqueName()
	maps.Copy(other.values, map[string]string{
		"name": name, "token": rand.Text() + rand.Text(), "digest": fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(name))),
	})
	return &other
}

func uniqueName() string {
	return "t" + strings.ToLower(rand.Text()[:10])
}

var variable = regexp.MustCompile(`\$[a-z]+`)

func (s *scene) expand(text string) string {
	s.t.Helper()
	return variable.ReplaceAllStringFunc(text, func(name string) string {
		value, known := s.values[name[1:]]
		if !known {
			s.t.Fatalf("%s has no value", name)
		}
		return value
	})
}

func (s *scene) parse(text string) object {
	s.t.Helper()
	encoded, err := yaml.ToJSON([]byte("---\n" + s.expand(text))) // the marker keeps braces from being taken for JSON
	must(s.t, err)
	return s.decode(encoded)
}

func (s *scene) decode(text []byte) (decoded object) {
	s.t.Helper()
	if err := json.Unmarshal(text, &decoded); err != nil {
		s.t.Fatalf("decode %.500q: %v", text, err)
	}
	return decoded
}

// request takes a path below /oapi/v1, unless it begins with /api, and a body to encode, or nil.
func (s *scene) request(method, path string, body any) servers.Request {
	s.t.Helper()
	request := servers.Request{Method: method, Path: s.expand(path)}
	if !strings.HasPrefix(path, "/api") {
		request.Path = prefix + request.Path
	}
	if body != nil {
		var err error
		request.Body, err = json.Marshal(body)
		must(s.t, err)
	}
	return request
}

func (s *scene) send(code int, request servers.Request) []byte {
	s.t.Helper()
	body, err := s.server.Expect(bounded(s.t), code, request)
	must(s.t, err)
	return body
}

func (s *scene) expect(code int, method, path string, body any) object {
	s.t.Helper()
	return s.decode(s.send(code, s.request(method, path, body)))
}

func (s *scene) get(path string) object {
	s.t.Helper()
	return s.expect(http.StatusOK, http.MethodGet, path, nil)
}

func (s *scene) post(path string, body object) object {
	s.t.Helper()
	return s.expect(http.StatusCreated, http.MethodPost, path, body)
}

func (s *scene) patch(path, mediaType string, patch any) object {
	s.t.Helper()
	request := s.request(http.MethodPatch, path, patch)
	request.ContentType = mediaType
	return s.decode(s.send(http.StatusOK, request))
}

// replace reads an object, edits it and puts it back. It starts again if a controller wrote first.
func (s *scene) replace(path string, edit func(object)) object {
	s.t.Helper()
	for ctx := bounded(s.t); ; {
		current := s.get(path)
		version := text(current, "metadata.resourceVersion")
		edit(current)
		reply, err := s.server.Do(ctx, s.request(http.MethodPut, path, current))
		must(s.t, err)
		if reply.Code == http.StatusOK {
			return s.decode(reply.Body)
		}
		if reply.Code != http.StatusConflict || text(s.get(path), "metadata.resourceVersion") == version {
			s.t.Fatalf("PUT %s: got %d: %s", path, reply.Code, reply.Body)
		}
	}
}

// await polls until a GET answers with a code, since the reference has no watch of some kinds.
func (s *scene) await(code int, path string) {
	s.t.Helper()
	err := wait.PollUntilContextCancel(bounded(s.t), 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		reply, err := s.server.Do(ctx, s.request(http.MethodGet, path, nil))
		return reply.Code == code, err
	})
	if err != nil {
		s.t.Fatalf("wait for GET %s to answer %d: %v", path, code, err)
	}
}

// watch opens a watch, and returns a function that waits for its next event.
func (s *scene) watch(path string) func() object {
	s.t.Helper()
	request := s.request(http.MethodGet, path, nil)
	response, err := s.server.Open(bounded(s.t), request)
	must(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: got %s", request, response.Status)
	}
	stream := json.NewDecoder(response.Body)
	return func() (event object) {
		s.t.Helper()
		if err := stream.Decode(&event); err != nil || event["type"] == "ERROR" {
			s.t.Fatalf("%s: wait for an event: %v %v", request, err, event)
		}
		return event
	}
}

// at returns the value at a path of keys joined by dots, or nil.
func at(o object, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o, strings.Split(path, ".")...)
	return value
}

func text(o object, path string) string {
	value, _ := at(o, path).(string)
	return value
}

func objectsAt(o object, path string) (objects []object) {
	values, _ := at(o, path).([]any)
	for _, value := range values {
		objects = append(objects, value.(object))
	}
	return objects
}
