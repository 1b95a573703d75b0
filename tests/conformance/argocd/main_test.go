package argocd

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/tests/servers"
)

const (
	// patience bounds any one wait.
	patience = time.Minute

	applications = "/api/v1/applications"
	// declared is the way to the same objects that kubectl and an agent take.
	declared     = "/apis/argoproj.io/v1alpha1/namespaces/argocd"
	asKubernetes = declared + "/applications"
	inCluster    = "https://kubernetes.default.svc"
)

type object = map[string]any

// start returns a decklog of the test's own, since the recording begins with an empty server.
func start(t *testing.T, flags ...string) *servers.Decklog {
	t.Helper()
	if servers.SubjectIsPeer() {
		t.Skip("not checking Argo CD's API: kube-apiserver does not serve it")
	}
	return servers.DecklogFor(t, flags...)
}

// send makes a request that must get a status, and returns the reply. A nil body is none.
func send(t *testing.T, server *servers.Decklog, status int, method, path string, body any) object {
	t.Helper()
	request := servers.Request{Method: method, Path: path}
	if body != nil {
		request.Body = encode(t, body)
	}
	reply, err := server.Expect(bounded(t), status, request)
	must(t, err)
	return decode[object](t, reply)
}

func get(t *testing.T, server *servers.Decklog, path string) object {
	t.Helper()
	return send(t, server, http.StatusOK, http.MethodGet, path, nil)
}

func decode[Content any](t *testing.T, text []byte) (content Content) {
	t.Helper()
	if err := json.Unmarshal(text, &content); err != nil {
		t.Fatalf("%v: %.500s", err, text)
	}
	return content
}

func encode(t *testing.T, content any) []byte {
	t.Helper()
	text, err := json.Marshal(content)
	must(t, err)
	return text
}

// at returns the value that some names lead to, or the zero value.
func at[Value any](tree any, names ...string) Value {
	for _, name := range names {
		members, _ := tree.(object)
		tree = members[name]
	}
	value, _ := tree.(Value)
	return value
}

// eachObject visits every object in a tree, outer ones first.
func eachObject(tree any, visit func(object)) {
	switch node := tree.(type) {
	case object:
		visit(node)
		for _, member := range node {
			eachObject(member, visit)
		}
	case []any:
		for _, item := range node {
			eachObject(item, visit)
		}
	}
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

var must, bounded = servers.Must, servers.Bounded(patience)
