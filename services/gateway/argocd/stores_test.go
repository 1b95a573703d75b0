package argocd_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

const (
	argoProjects     = "/api/v1/projects"
	argoRepositories = "/api/v1/repositories"
	argoClusters     = "/api/v1/clusters"
	argoSecrets      = "/api/v1/namespaces/argocd/secrets"
)

func (c client) declare(name, secretType, data string) {
	c.create(argoSecrets, `{"metadata":{"name":"`+name+`","labels":{"argocd.argoproj.io/secret-type":"`+secretType+`"}},
		"stringData":{`+data+`}}`)
}

func TestProjects(t *testing.T) {
	s := serve(t)
	body := func(metadata, spec string) string {
		return `{"project":{"metadata":{"name":"shop"` + metadata + `},"spec":{` + spec + `}}}`
	}

	created := s.ok("POST "+argoProjects, body("", `"description":"a"`))
	s.expect(created, fields{"kind": "", "metadata.namespace": "argocd", "status": "{}"})
	s.expect(s.ok("POST "+argoProjects, body("", `"description":"a"`)), fields{"metadata.resourceVersion": created.Version()})

	version := `,"resourceVersion":"` + created.Version() + `"`
	s.Expect(t, http.StatusOK, "PUT "+argoProjects+"/shop", body(version,
		`"syncWindows":[{"kind":"deny","schedule":"* * * * *","duration":"1h","applications":["*"]}]`))
	s.create("/api/v1/namespaces/argocd/configmaps", `{"metadata":{"name":"argocd-cm"},
		"data":{"project.links":"[{title: a, url: 'https://wiki/{{ .project.metadata.name }}'}]"}}`)
	s.declare("own", "repository", `"url":"https://git.example.com/own","project":"shop"`)
	s.declare("edge", "cluster", `"server":"https://edge.example.com","name":"edge","project":"shop"`)

	for path, want := range map[string]fields{
		"":                     {"items.#.metadata.name": `["default","shop"]`},
		"/shop/syncwindows":    {"windows.0.kind": "deny"},
		"/shop/globalprojects": {"@this": "{}"},
		"/shop/links":          {"items.#.url": `["https://wiki/shop"]`},
		"/shop/detailed": {
			"project.metadata.name": "shop", "project.status": "{}", "repositories.0.type": "git", "clusters.0.name": "edge",
		},
	} {
		s.expect(s.ok("GET "+argoProjects+path, ""), want)
	}

	s.expect(s.ok("GET /at/"+created.Version()+argoProjects+"/shop", ""), fields{"spec.description": "a"})

	for _, test := range []struct {
		line, body string
		status     int
	}{
		{"POST " + argoProjects, `{}`, 400},
		{"POST " + argoProjects, `{"project":{}}`, 400},
		{"POST " + argoProjects, body("", ""), 400},
		{"PUT " + argoProjects + "/shop", body("", ""), 400},
		{"PUT " + argoProjects + "/shop", `{}`, 400},
		{"PUT " + argoProjects + "/shop", body(version, ""), 409},
		{"DELETE " + argoProjects + "/default", "", 400},
		{"DELETE " + argoProjects + "/a%00b", "", 404},
		{"DELETE " + argoProjects + "/shop", "", 200},
		{"GET " + argoProjects + "/shop/detailed", "", 404},
	} {
		s.Expect(t, test.status, test.line, test.body)
	}
}

func TestDeclaredSecretsAreShownWithoutTheirCredentials(t *testing.T) {
	s, one := serve(t), argoRepositories+"/"+url.PathEscape("https://git.example.com/a")
	s.declare("template", "repo-creds", `"url":"https://git.example.com","username":"bot","password":"hush"`)
	s.declare("a", "repository", `"url":"https://git.example.com/a.git","enableLfs":"true"`)
	s.declare("edge", "cluster", `"server":"https://edge.example.com","name":"edge",
		"config":"{\"bearerToken\":\"hush\",\"execProviderConfig\":{\"env\":{\"A\":\"hush\"}}}"`)

	viewer, outsider := s.newUser("viewer"), s.newUser("outsider")
	s.grant("argocd", "view", "viewer")
	viewer.Expect(t, http.StatusForbidden, "GET "+argoSecrets, "")

	for path, want := range map[string]fields{
		argoRepositories:                    {"items.#": "1", "items.0.connectionState.status": "Unknown"},
		one:                                 {"username": "bot", "inheritedCreds": "true", "enableLfs": "true"},
		"/api/v1/repocreds":                 {"items.0.url": "https://git.example.com", "items.0.username": "bot"},
		argoClusters:                        {"items.#.name": `["edge","in-cluster"]`},
		argoClusters + "/edge?id.type=name": {"info.connectionState.message": "no agent is connected"},
		argoClusters + "/" + url.PathEscape("https://edge.example.com"): {"name": "edge"},
	} {
		got := viewer.ok("GET "+path, "")
		if s.expect(got, want); strings.Contains(got.Body, "hush") {
			t.Errorf("%s shows %s", path, got.Body)
		}

		if got := outsider.Do(t, "GET "+path, ""); strings.Contains(got.Body, "example.com") {
			t.Errorf("%s shows an outsider %s", path, got.Body)
		}
	}

	s.expect(s.Expect(t, http.StatusBadRequest, "GET "+one+"/refs", ""), fields{"code": "9"})
	s.Expect(t, http.StatusNotImplemented, "POST "+argoClusters+"/edge/rotate-auth?id.type=name", "{}")
	s.Expect(t, http.StatusBadRequest, "GET /at/"+s.Latest(t).Position.String()+argoRepositories, "")
	s.ok("POST "+one+"/validate", `"https://git.example.com/a"`)
	s.Expect(t, http.StatusBadRequest, "POST "+one+"/validate?type=svn", `"https://git.example.com/a"`)
}

// Repositories and clusters are no kinds, so the matrix of kinds does not try them.
func TestStoresAsEveryCaller(t *testing.T) {
	const address = "https://example.com"

	const outsider, viewer, editor = 0, 1, 2

	s := serve(t)
	callers := []client{s.newUser("outsider"), s.newUser("viewer"), s.newUser("editor")}

	s.grant("default", "admin", "outsider")
	s.grant("argocd", "view", "viewer")
	s.grant("argocd", "edit", "editor")

	for collection, reads := range map[string]int{
		argoRepositories: viewer, "/api/v1/repocreds": viewer, argoClusters: viewer,
		"/api/v1/write-repositories": editor, "/api/v1/write-repocreds": editor,
	} {
		one := collection + "/" + url.PathEscape(address)
		body := `{"repo":"` + address + `","url":"` + address + `","server":"` + address + `","password":"hush"}`

		for _, line := range []string{"POST " + collection, "PUT " + one, "GET " + collection, "DELETE " + one} {
			for who := range callers {
				switch {
				case strings.HasPrefix(line, "GET"):
					if got := callers[who].ok("GET "+collection, "").Body; strings.Contains(got, address) != (who >= reads) {
						t.Errorf("rank %d: %s gave %s", who, line, got)
					}
				case who < editor:
					callers[who].Expect(t, http.StatusForbidden, line, body)
				default:
					callers[who].Expect(t, http.StatusOK, line, body)
				}
			}
		}
	}

	if left := s.ok("GET "+argoSecrets, ""); names(left) != "" {
		t.Errorf("left over: %s", left.Body)
	}
}
