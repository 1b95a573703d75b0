package differential

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/decklog/decklog/tests/servers"
)

type definition struct {
	Required   []string                   `json:"required"`
	Properties map[string]json.RawMessage `json:"properties"`
}

// kubectl refuses a List file that lacks a required field, so decklog must not require more than the peer.
func requiresNoMore(t *testing.T, oracle, subject *servers.Endpoint) {
	t.Helper()
	theirs, compared := definitions(t, oracle), 0
	for name, ours := range definitions(t, subject) {
		for _, field := range ours.Required {
			if theirs[name].Properties[field] == nil {
				continue // of a later release
			}
			if compared++; !slices.Contains(theirs[name].Required, field) {
				t.Errorf("%s.%s is optional", name, field)
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d required fields were compared", compared)
	}
}

func definitions(t *testing.T, server *servers.Endpoint) map[string]definition {
	t.Helper()
	var document struct {
		Components struct {
			Schemas map[string]definition `json:"schemas"`
		} `json:"components"`
	}
	for _, path := range []string{
		"api/v1", "apis/apps/v1", "apis/coordination.k8s.io/v1", "apis/discovery.k8s.io/v1",
		"apis/rbac.authorization.k8s.io/v1", "apis/authentication.k8s.io/v1", "apis/authorization.k8s.io/v1",
	} {
		reply, err := server.Do(t.Context(), servers.Request{Method: http.MethodGet, Path: "/openapi/v3/" + path})
		must(t, err)
		must(t, json.Unmarshal(reply.Body, &document)) // each adds to the map
	}
	return document.Components.Schemas
}
