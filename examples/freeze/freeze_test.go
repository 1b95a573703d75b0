package freeze_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/examples/freeze"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/projections/enginetest"
	"github.com/decklog/decklog/services/gateway/kube/discovery"
	"github.com/decklog/decklog/services/gateway/kube/openapi"
)

const freezes = "freezes.example.com"

// listed is the catalog, had it a line for the kind.
func listed() *kinds.Registry {
	return kinds.NewRegistry(slices.Concat(catalog.New().BuiltIn(), freeze.Kinds())...)
}

func TestTheGuideShowsThisDeclaration(t *testing.T) {
	guide, err := os.ReadFile("../../CONTRIBUTING.md")
	if err != nil {
		t.Fatal(err)
	}

	source, err := os.ReadFile("freeze.go")
	if err != nil {
		t.Fatal(err)
	}

	_, declaration, _ := strings.Cut(string(source), "\n)\n\n")
	if block := "```go\n" + declaration + "```\n"; !strings.Contains(string(guide), block) {
		t.Errorf("CONTRIBUTING.md should show:\n%s", block)
	}
}

func TestEveryWriteFollowsFromTheDeclaration(t *testing.T) {
	w, key := enginetest.New(t, listed()), events.Key{Resource: freezes, Namespace: "shop", Name: "sale"}
	w.Must(w.Create("namespaces", "", `metadata: {name: shop}`))

	if got := w.Create(freezes, "shop", `{metadata: {name: sale}, spec: {until: soon}}`).Verdict(); got != "422 spec.until" {
		t.Errorf("a time that is none: got %s", got)
	}

	w.Must(w.Create(freezes, "shop", `{metadata: {name: sale}, spec: {until: "2030-01-01T00:00:00Z"}}`))

	if got := w.Must(w.Patch(key, `{"spec":{"reason":"the sale"}}`)).GetGeneration(); got != 2 {
		t.Errorf("after a patch, the generation is %d", got)
	}

	applied := w.Apply(key, "another", `{apiVersion: example.com/v1, kind: Freeze, metadata: {name: sale}, spec: {reason: none}}`)
	if got := applied.Verdict(); got != "409 .spec.reason" {
		t.Errorf("applying another manager's field: got %s", got)
	}

	w.Grant("shop", "admin", "ann")

	if got := w.Do(events.Command{Action: events.Delete, Target: key, Credential: w.Login("ann")}).Verdict(); got != "403" {
		t.Errorf("a delete that no role grants: got %s", got)
	}

	w.Must(w.Delete(events.Key{Resource: "namespaces", Name: "shop"}))
	w.Collect()

	if w.Get(key) != nil {
		t.Error("it has outlived its namespace")
	}
}

func TestDiscoveryAndOpenAPIFollowFromTheDeclaration(t *testing.T) {
	served := []*kinds.Kind{listed().Must(freezes)}

	for _, document := range []struct {
		serve      func(http.ResponseWriter, *http.Request, []*kinds.Kind) error
		path, want string
	}{
		{discovery.Serve, "/apis/example.com/v1", `"name":"freezes"`},
		{openapi.New("v1").Serve, "/openapi/v3/apis/example.com/v1", "/namespaces/{namespace}/freezes/{name}"},
	} {
		reply := httptest.NewRecorder()

		err := document.serve(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, document.path, nil), served)
		if err != nil || !strings.Contains(reply.Body.String(), document.want) {
			t.Errorf("%s lacks %s: %v\n%.600s", document.path, document.want, err, reply.Body)
		}
	}
}
