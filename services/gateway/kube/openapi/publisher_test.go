package openapi

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/structural"
)

func get(
	t *testing.T, publisher *Publisher, path, accept string, served ...*kinds.Kind,
) (*httptest.ResponseRecorder, error) {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	request.Header.Set("Accept", accept)
	reply := httptest.NewRecorder()

	return reply, publisher.Serve(reply, request, served)
}

func body(t *testing.T, publisher *Publisher, path string, served ...*kinds.Kind) string {
	t.Helper()
	reply, err := get(t, publisher, path, "", served...)
	must(t, err)

	return reply.Body.String()
}

func TestDocumentsFollowTheSchemas(t *testing.T) {
	publisher, builtIn := New("v1"), deployments()
	widgets := func(field string) *kinds.Kind {
		return custom(t, "example.com", "Widget", "{type: object, properties: {"+field+": {type: string}}}")
	}
	index := func(publisher *Publisher, served ...*kinds.Kind) map[string]handler3.OpenAPIV3DiscoveryGroupVersion {
		return parse[handler3.OpenAPIV3Discovery](t, body(t, publisher, v3Path, served...)).Paths
	}

	before := index(publisher, builtIn, widgets("first"))
	body(t, publisher, v2Path, builtIn, widgets("first"))

	if diff := cmp.Diff(before, index(New("v1"), deployments(), widgets("first"))); diff != "" {
		t.Errorf("two gateways disagree:\n%s", diff)
	}

	changed := widgets("renamed")
	after := index(publisher, builtIn, changed)

	if before["apis/apps/v1"] != after["apis/apps/v1"] || before["apis/example.com/v1"] == after["apis/example.com/v1"] {
		t.Errorf("a change to widgets turned %v into %v", before, after)
	}
	for _, url := range []string{v2Path, after["apis/example.com/v1"].ServerRelativeURL} {
		if !strings.Contains(body(t, publisher, url, builtIn, changed), `"renamed"`) {
			t.Errorf("%s is stale", url)
		}
	}
}

type countingSchema struct {
	*structural.Schema

	builds atomic.Int32
}

func (s *countingSchema) OpenAPI() (*spec.Schema, error) {
	s.builds.Add(1)

	return ofType("object"), nil
}

func TestADocumentIsBuiltOnceAndOnlyOnDemand(t *testing.T) {
	asked, ignored := &countingSchema{}, &countingSchema{}
	publisher, served := New("v1"), []*kinds.Kind{declare("a.io", "A", asked), declare("b.io", "B", ignored)}

	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			if _, err := get(t, publisher, v3Path+"/apis/a.io/v1", "", served...); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()

	if asked.builds.Load() != 1 || ignored.builds.Load() != 0 {
		t.Errorf("got %d and %d builds, want 1 and 0", asked.builds.Load(), ignored.builds.Load())
	}
}

func TestNothingIsKeptOfARemovedKind(t *testing.T) {
	publisher, kind := New("v1"), custom(t, "example.com", "Widget", awkwardSchema)
	body(t, publisher, v3Path, kind)

	removed := weak.Make(kind)
	runtime.GC()

	if removed.Value() != nil {
		t.Error("the publisher keeps the kind alive")
	}
	if body(t, publisher, v3Path); len(publisher.editions) != 0 {
		t.Errorf("the publisher still holds %v", publisher.editions)
	}
}

func TestRefusalsWriteNothing(t *testing.T) {
	for _, test := range []struct {
		path, accept string
		is           func(error) bool
	}{
		{"/openapi", "", apierrors.IsNotFound},
		{"/openapi/v2/apis/apps/v1", "", apierrors.IsNotFound},
		{"/openapi/v3/apis/apps", "", apierrors.IsNotFound},
		{"/openapi/v3/apis/apps/v2", "", apierrors.IsNotFound},
		{"/openapi/v2", "text/html", apierrors.IsNotAcceptable},
		{"/openapi/v3/apis/apps/v1", protobufType, apierrors.IsNotAcceptable},
	} {
		reply, err := get(t, New("v1"), test.path, test.accept, deployments())
		if !test.is(err) || reply.Body.Len() != 0 || len(reply.Header()) != 0 {
			t.Errorf("%s as %q: got error %v, headers %v", test.path, test.accept, err, reply.Header())
		}
	}
}
