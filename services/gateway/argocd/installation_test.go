package argocd_test

import (
	"net/http"
	"testing"
)

// install makes a control namespace that has the project shop, and an application in that.
func (c client) install(namespace, description string) (header string) {
	header = "Decklog-Installation: " + namespace

	c.create("/api/v1/namespaces", `{"metadata":{"name":"`+namespace+`","labels":{"decklog.io/control-namespace":"true"}}}`)
	c.Expect(c.t, http.StatusOK, "POST "+argoProjects,
		`{"project":{"metadata":{"name":"shop"},"spec":{"description":"`+description+`"}}}`, asJSON, header)
	c.create("/apis/argoproj.io/v1alpha1/namespaces/"+namespace+"/applications",
		`{"metadata":{"name":"web"},"spec":{"project":"shop","destination":{"name":"in-cluster"}}}`)

	return header
}

func TestAHeaderNamesTheInstallation(t *testing.T) {
	s := serve(t)
	east, outsider := s.install("east", "one"), s.newUser("otto")

	s.Expect(t, http.StatusOK, "POST "+argoClusters, `{"server":"https://edge.example.com","name":"edge"}`, asJSON, east)
	s.Expect(t, http.StatusOK, "POST "+argoRepositories, `{"repo":"https://git.example.com/a"}`, asJSON, east)

	const named = "[items.0.metadata.name,items.0.repo,items.0.name]"

	for path, want := range map[string][2]string{
		argoProjects:     {`["shop"]`, `["default"]`},
		argoClusters:     {`["edge"]`, `["in-cluster"]`},
		argoRepositories: {`["https://git.example.com/a"]`, `[]`},
	} {
		s.expect(s.Expect(t, http.StatusOK, "GET "+path, "", east), fields{named: want[0]})
		s.expect(s.ok("GET "+path, ""), fields{named: want[1]})
		s.expect(outsider.Expect(t, http.StatusOK, "GET "+path, "", east), fields{named: `[]`})
	}

	const repository, ordinary = `{"repo":"https://git.example.com/b"}`, "Decklog-Installation: default"

	s.refused(http.StatusBadRequest, 3, "has the label", "POST "+argoRepositories, repository, ordinary)
	outsider.refused(http.StatusForbidden, 7, "cannot create", "POST "+argoRepositories, repository, ordinary)
	outsider.refused(http.StatusForbidden, 7, "cannot create", "POST "+argoRepositories, repository, east)
}

func TestTheProjectOfAnApplicationIsFoundByNameAlone(t *testing.T) {
	s := serve(t)
	const shop = "GET " + argoProjects + "/shop"

	s.install("east", "one")
	s.install("north", "one")
	s.expect(s.ok(shop, ""), fields{"spec.description": "one"})

	west, member := s.install("west", "two"), s.newUser("wes")
	s.refused(http.StatusBadRequest, 9, "name one in the header", shop, "")
	s.expect(s.Expect(t, http.StatusOK, shop, "", west), fields{"spec.description": "two"})

	member.refused(http.StatusForbidden, 7, "permission denied", shop, "")
	s.grant("west", "view", "wes")
	s.expect(member.ok(shop, ""), fields{"metadata.namespace": "west"})
}
