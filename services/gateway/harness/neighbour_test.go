package harness_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

func TestNoRouteButACreateTellsOfANeighboursApplication(t *testing.T) {
	_, shop, blog := newAppClients(t)

	const one = appsPath + "/web"

	spec := `"spec":{` + fmt.Sprintf(appSpec, "n") + `}`
	requests := [][2]string{
		{"GET " + one},
		{"GET /gitops/api/v1/applications/web/exists"},
		{"GET /gitops/api/v1/applications/web/exists?agentIdentifier=account.shared"},
		{appPage, `{"searchTerm":"web"}`},
		{"PUT " + one, `{"application":{` + spec + `}}`},
		{"PUT " + one + "/spec", `{` + spec + `}`},
		{"PATCH " + one, `{"request":{"patchType":"merge","patch":"{}"}}`},
		{"DELETE " + one + "?options.forceDelete=true"},
		{"POST " + one + "/sync", `{}`},
		{"POST " + one + "/rollback", `{"id":"1"}`},
		{"DELETE " + one + "/operation"},
		{"POST " + appsPath, `{"upsert":true,"application":{"metadata":{"name":"web"}}}`},
	}

	answer := func(request [2]string) string {
		response, err := blog.Transport.RoundTrip(blog.Request(t, blog.scoped(request[0]), request[1], "Content-Type: application/json"))
		servicetest.Check(t, err)

		defer response.Body.Close()

		body, err := io.ReadAll(response.Body)
		servicetest.Check(t, err)

		return fmt.Sprintf("%s %s", response.Status, body)
	}

	before := make([]string, 0, len(requests))
	for _, request := range requests {
		before = append(before, answer(request))
	}

	shop.create("web", "", "n")

	for i, request := range requests {
		if after := answer(request); after != before[i] {
			t.Errorf("%s was answered with %s, and now with %s", request[0], before[i], after)
		}
	}

	blog.ok("GET "+appsPath+"?query.name=web", "", "items", "[]")
	blog.expect(http.StatusConflict, "POST "+appsPath, `{"upsert":true,"application":{"metadata":{"name":"web"},`+spec+`}}`,
		"message", `application "web" cannot be created: that name is not available under this agent`)
}
