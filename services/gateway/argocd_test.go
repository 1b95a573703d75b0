package gateway_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

const asKubernetes = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications"

func application(metadata, project, repository string) string {
	return fmt.Sprintf(`{"metadata":{%s},"spec":{"project":%q,"source":{"repoURL":"https://git.example.com/%s","path":"."},
		"destination":{"server":"https://kubernetes.default.svc","namespace":"web"}}}`, metadata, project, repository)
}

func (s *server) post(t *testing.T, path, body string) reply {
	t.Helper()

	return s.Expect(t, http.StatusOK, "POST "+path, body)
}

func TestArgoCDCreateAndUpsert(t *testing.T) {
	t.Parallel()

	s := serve(t)
	first := application(`"name":"web","labels":{"team":"a"}`, "", "one")
	second := application(`"name":"web","labels":{"tier":"b"}`, "", "two")

	created := s.post(t, applications, strings.Replace(first, "{", `{"kind":"Application","unknown":1,"operation":{"sync":{}},`, 1))
	expectFields(t, created, fields{
		"kind": "", "apiVersion": "", "unknown": "", "operation": "", "metadata.namespace": "argocd", "spec.project": "default",
	})

	for _, repeated := range []reply{
		s.post(t, applications, first), s.post(t, applications+"?upsert=true", first), s.get(t, applications+"/web"),
	} {
		if repeated.Body != created.Body {
			t.Errorf("got %s, want %s", repeated.Body, created.Body)
		}
	}

	s.Expect(t, http.StatusBadRequest, "POST "+applications, second)

	upserted := s.post(t, applications+"?upsert=true", second)
	expectFields(t, s.get(t, asKubernetes+"/web"), fields{
		"kind": "Application", "metadata.uid": created.Get("metadata.uid"), "metadata.resourceVersion": upserted.Version(),
		"metadata.labels": `{"team":"a","tier":"b"}`, "spec.source.repoURL": "https://git.example.com/two",
	})
}

func TestArgoCDList(t *testing.T) {
	t.Parallel()

	s := serve(t)
	if got, want := s.get(t, applications).Body, `{"metadata":{"resourceVersion":"`+s.head(t)+`"},"items":null}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	s.post(t, applications, application(`"name":"c","labels":{"team":"x"}`, "default", "one"))
	s.post(t, applications, application(`"name":"elsewhere","namespace":"default"`, "default", "one"))
	s.create(t, asKubernetes, application(`"name":"b"`, "shop", "two"))
	s.create(t, asKubernetes, application(`"name":"a","labels":{"team":"x"}`, "blog", "two"))

	for query, want := range map[string]string{
		"":                                 "a b c",
		"limit=1&name=&project=&selector=": "a b c",
		"name=b":                           "b",
		"name=a,b":                         "",
		"projects=shop&projects=default":   "b c",
		"projects=shop&project=blog":       "a",
		"selector=team=x":                  "a c",
		"repo=https://git.example.com/two": "a b",
		"appNamespace=default":             "elsewhere",
	} {
		if got := s.get(t, applications+"?"+query); names(got) != want || got.Get("items.0.kind") != "" {
			t.Errorf("%s: got %s, want %q", query, got.Body, want)
		}
	}

	expectFields(t, s.get(t, applications+"/elsewhere?appNamespace=default&project=default"), fields{"metadata.namespace": "default"})
}

func TestArgoCDErrors(t *testing.T) {
	t.Parallel()

	s := serve(t)
	web := application(`"name":"web"`, "default", "one")
	s.post(t, applications, web)

	defer s.forbidWrites(t)()

	const get, post = "GET " + applications, "POST " + applications

	for _, test := range []struct {
		line, body, header string
		status, code       int
		message            string
	}{
		{get, "", anonymously, 401, 16, "no session information"},
		{get, "", "Authorization: Bearer guess", 401, 16, "invalid session: "},
		{get + "/missing", "", "", 403, 7, "permission denied"},
		{get + "/missing?project=default", "", "", 404, 5, `applications.argoproj.io "missing" not found`},
		{get + "/web?project=other", "", "", 404, 5, `applications.argoproj.io "web" not found`},
		{get + "/web?project=a&project=b", "", "", 400, 3, "multiple projects"},
		{post, application(`"name":"web"`, "default", "two"), "", 400, 3, "use upsert flag to force update"},
		{post, application(`"name":"Not_DNS"`, "default", "one"), "", 400, 3, "metadata.name"},
		{post, `{"metadata":`, "", 400, 3, "invalid JSON"},
		{post + "?upsert=maybe", web, "", 400, 3, "upsert"},
		{post, web, asYAML, 415, 3, "Invalid content type"},
		{"PUT " + applications, web, "", 405, 12, "Method Not Allowed"},
	} {
		got := s.Expect(t, test.status, test.line, test.body, test.header)
		expectFields(t, got, fields{"@keys": `["error","code","message"]`, "code": strconv.Itoa(test.code), "error": got.Get("message")})

		if !strings.Contains(got.Get("message"), test.message) {
			t.Errorf("%s: got %s, want %q", test.line, got.Body, test.message)
		}
	}
}
