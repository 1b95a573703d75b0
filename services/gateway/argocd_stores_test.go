package gateway_test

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

func (s *server) declare(t *testing.T, name, secretType, data string) {
	t.Helper()

	s.create(t, argoSecrets, `{"metadata":{"name":"`+name+`","labels":{"argocd.argoproj.io/secret-type":"`+secretType+`"}},
		"stringData":{`+data+`}}`)
}

func TestArgoCDProjects(t *testing.T) {
	t.Parallel()

	s := serve(t)
	body := func(metadata, spec string) string {
		return `{"project":{"metadata":{"name":"shop"` + metadata + `},"spec":{` + spec + `}}}`
	}

	created := s.post(t, argoProjects, body("", `"description":"a"`))
	expectFields(t, created, fields{"kind": "", "metadata.namespace": "argocd", "status": "{}"})
	expectFields(t, s.post(t, argoProjects, body("", `"description":"a"`)), fields{"metadata.resourceVersion": created.Version()})

	version := `,"resourceVersion":"` + created.Version() + `"`
	s.Expect(t, http.StatusOK, "PUT "+argoProjects+"/shop", body(version,
		`"syncWindows":[{"kind":"deny","schedule":"* * * * *","duration":"1h","applications":["*"]}]`))
	s.declare(t, "own", "repository", `"url":"https://git.example.com/own","project":"shop"`)
	s.declare(t, "edge", "cluster", `"server":"https://edge.example.com","name":"edge","project":"shop"`)

	for path, want := range map[string]fields{
		"":                     {"items.#.metadata.name": `["default","shop"]`},
		"/shop/syncwindows":    {"windows.0.kind": "deny"},
		"/shop/globalprojects": {"@this": "{}"},
		"/shop/links":          {"@this": "{}"},
		"/shop/detailed": {
			"project.metadata.name": "shop", "project.status": "{}", "repositories.0.type": "git", "clusters.0.name": "edge",
		},
	} {
		expectFields(t, s.get(t, argoProjects+path), want)
	}

	expectFields(t, s.get(t, "/at/"+created.Version()+argoProjects+"/shop"), fields{"spec.description": "a"})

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

func TestArgoCDShowsDeclaredSecretsWithoutTheirCredentials(t *testing.T) {
	t.Parallel()

	s, one := serve(t), argoRepositories+"/"+url.PathEscape("https://git.example.com/a")
	s.declare(t, "template", "repo-creds", `"url":"https://git.example.com","username":"bot","password":"hush"`)
	s.declare(t, "a", "repository", `"url":"https://git.example.com/a.git","enableLfs":"true"`)
	s.declare(t, "edge", "cluster", `"server":"https://edge.example.com","name":"edge",
		"config":"{\"bearerToken\":\"hush\",\"execProviderConfig\":{\"env\":{\"A\":\"hush\"}}}"`)

	viewer, outsider := s.newUser(t, "viewer"), s.newUser(t, "outsider")
	s.grant(t, "argocd", "view", "viewer")
	viewer.refused(t, "GET "+argoSecrets, "")

	for path, want := range map[string]fields{
		argoRepositories:                    {"items.#": "1", "items.0.connectionState.status": "Unknown"},
		one:                                 {"username": "bot", "inheritedCreds": "true", "enableLfs": "true"},
		"/api/v1/repocreds":                 {"items.0.url": "https://git.example.com", "items.0.username": "bot"},
		argoClusters:                        {"items.#.name": `["edge","in-cluster"]`},
		argoClusters + "/edge?id.type=name": {"info.connectionState.message": "no agent is connected"},
		argoClusters + "/" + url.PathEscape("https://edge.example.com"): {"name": "edge"},
	} {
		got := viewer.get(t, path)
		if expectFields(t, got, want); strings.Contains(got.Body, "hush") {
			t.Errorf("%s shows %s", path, got.Body)
		}

		if got := outsider.Do(t, "GET "+path, ""); strings.Contains(got.Body, "example.com") {
			t.Errorf("%s shows an outsider %s", path, got.Body)
		}
	}

	defer s.forbidWrites(t)()

	expectFields(t, s.Expect(t, http.StatusBadRequest, "GET "+one+"/refs", ""), fields{"code": "9"})
	s.Expect(t, http.StatusBadRequest, "POST "+argoClusters+"/edge/rotate-auth?id.type=name", "{}")
	s.Expect(t, http.StatusBadRequest, "GET /at/"+s.head(t)+argoRepositories, "")
	s.post(t, one+"/validate", `"https://git.example.com/a"`)
	s.Expect(t, http.StatusBadRequest, "POST "+one+"/validate?type=svn", `"https://git.example.com/a"`)
}

// Repositories and clusters are no kinds, so the matrix of kinds does not try them.
func TestArgoCDStoresAsEveryCaller(t *testing.T) {
	t.Parallel()

	const address = "https://example.com"

	s := serve(t)
	callers := map[rank]*server{outsider: s.newUser(t, "outsider"), viewer: s.newUser(t, "viewer"), editor: s.newUser(t, "editor")}

	s.grant(t, "default", "admin", "outsider")
	s.grant(t, "argocd", "view", "viewer")
	s.grant(t, "argocd", "edit", "editor")

	for collection, reads := range map[string]rank{
		argoRepositories: viewer, "/api/v1/repocreds": viewer, argoClusters: viewer,
		"/api/v1/write-repositories": editor, "/api/v1/write-repocreds": editor,
	} {
		one := collection + "/" + url.PathEscape(address)
		body := `{"repo":"` + address + `","url":"` + address + `","server":"` + address + `","password":"hush"}`

		for _, line := range []string{"POST " + collection, "PUT " + one, "GET " + collection, "DELETE " + one} {
			for who := outsider; who <= editor; who++ {
				switch {
				case strings.HasPrefix(line, "GET"):
					if got := callers[who].get(t, collection).Body; strings.Contains(got, address) != (who >= reads) {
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

	if left := s.get(t, argoSecrets); names(left) != "" {
		t.Errorf("left over: %s", left.Body)
	}
}
