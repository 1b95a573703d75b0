package argocd_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

const (
	web       = applications + "/web"
	createApp = "POST " + applications
)

func applicationSpec(project, repository string) string {
	return fmt.Sprintf(`{"project":%q,"source":{"repoURL":"https://git.example.com/%s","path":"."},
		"destination":{"server":"https://kubernetes.default.svc","namespace":"web"}}`, project, repository)
}

func application(metadata, project, repository string) string {
	return `{"metadata":{` + metadata + `},"spec":` + applicationSpec(project, repository) + `}`
}

// openProject makes a project that allows everything, and has some more in its spec.
func (c client) openProject(name, more string) {
	c.t.Helper()
	c.create(kubeProjects, fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"sourceRepos":["*"],"sourceNamespaces":["*"],
		"destinations":[{"server":"*","namespace":"*"}]%s}}`, name, more))
}

func TestCreateAndUpsertOfAnApplication(t *testing.T) {
	s := serve(t)
	first := application(`"name":"web","labels":{"team":"a"}`, "", "one")
	second := application(`"name":"web","labels":{"tier":"b"}`, "", "two")

	created := s.ok(createApp, strings.Replace(first, "{", `{"kind":"Application","unknown":1,"operation":{"sync":{}},`, 1))
	s.expect(created, fields{
		"kind": "", "apiVersion": "", "unknown": "", "operation": "", "metadata.namespace": "argocd", "spec.project": "default",
		"status.sync": `{"status":"","comparedTo":{"source":{"repoURL":""},"destination":{}}}`, "status.health": "{}",
		"status.conditions.#.type": `["NoAgentWarning"]`,
	})

	for _, repeated := range []reply{s.ok(createApp, first), s.ok(createApp+"?upsert=true", first), s.ok("GET "+web, "")} {
		if repeated.Body != created.Body {
			t.Errorf("got %s, want %s", repeated.Body, created.Body)
		}
	}

	upserted := s.ok(createApp+"?upsert=true", second)
	s.expect(s.ok("GET "+kubeApplications+"/web", ""), fields{
		"kind": "Application", "metadata.uid": created.Get("metadata.uid"), "metadata.resourceVersion": upserted.Version(),
		"metadata.labels": `{"team":"a","tier":"b"}`, "spec.source.repoURL": "https://git.example.com/two", "status": "",
	})

	// What was only shown is not stored when it comes back.
	s.ok(createApp, `{"metadata":{"name":"copy"},"spec":`+created.Get("spec")+`,"status":`+created.Get("status")+`}`)
	s.expect(s.ok("GET "+kubeApplications+"/copy", ""), fields{"status.conditions": "", "status.sync": ""})
}

func TestListOfApplications(t *testing.T) {
	s := serve(t)
	s.expect(s.ok("GET "+applications, ""), fields{"@this": `{"metadata":{"resourceVersion":"` + s.Latest(t).Position.String() + `"},"items":null}`})

	s.openProject("shop", "")
	s.ok(createApp, application(`"name":"c","labels":{"team":"x"}`, "default", "one"))
	s.ok(createApp, application(`"name":"b","namespace":"default"`, "shop", "one"))
	s.ok(createApp, application(`"name":"aa","namespace":"default"`, "shop", "one"))
	s.create(kubeApplications, application(`"name":"b"`, "shop", "two"))
	s.create(kubeApplications, application(`"name":"a","labels":{"team":"x"}`, "blog", "two"))

	for query, want := range map[string]string{
		"name=&project=&selector=":         "a aa b b c", //nolint:dupword // one in each namespace
		"name=b":                           "b",
		"name=aa":                          "aa",
		"name=a,b":                         "",
		"names=c&names=default/b":          "b c",
		"projects=blog&projects=default":   "a c",
		"projects=shop&project=blog":       "a",
		"selector=team=x":                  "a c",
		"repo=https://git.example.com/two": "a b",
		"appNamespace=default":             "aa b",
	} {
		if got := s.ok("GET "+applications+"?"+query, ""); names(got) != want || got.Get("items.0.kind") != "" {
			t.Errorf("%s: got %s, want %q", query, names(got), want)
		}

		for _, limit := range []string{"1", "2", "5"} {
			var paged []string

			for next, more := "", true; more; more = next != "" {
				page := s.ok("GET "+applications+"?"+query+"&limit="+limit+"&continue="+next, "")
				paged, next = append(paged, names(page)), page.Get("metadata.continue")
			}

			if got := strings.Join(paged, " "); got != want {
				t.Errorf("%s in pages of %s: got %q, want %q", query, limit, got, want)
			}
		}
	}

	for chosen, want := range map[string]string{
		"items.metadata.name,items.status.sync.status,items.spec.sources": `{"metadata":{"name":"c"},"spec":{"sources":null},"status":{"sync":{"status":""}}}`,
		"items.metadata.uid": `{}`,
	} {
		s.expect(s.ok("GET "+applications+"?name=c&fields="+chosen, ""), fields{"items.0": want})
	}

	s.expect(s.ok("GET "+applications+"?name=c&fields=-items.metadata.labels", ""),
		fields{"items.0.metadata.labels": "", "items.0.metadata.name": "c", "items.0.spec.source.path": "."})
	s.expect(s.ok("GET "+applications+"/b?appNamespace=default&project=shop", ""), fields{"metadata.namespace": "default"})
}

func TestRefusalsAboutApplications(t *testing.T) {
	s := serve(t)
	body := application(`"name":"web"`, "default", "one")
	written := s.ok(createApp, body).Version()

	const list, missing = "GET " + applications, applications + "/missing"

	for _, test := range []struct {
		line, body, header string
		status, code       int
		message            string
	}{
		{list, "", "Authorization:", 401, 16, "no session information"},
		{list, "", "Authorization: Bearer guess", 401, 16, "invalid session: "},
		{list + "?selector=%3D%3D", "", "", 400, 3, "error parsing the selector"},
		{list + "?limit=some", "", "", 400, 3, "limit"},
		{list + "?continue=e30", "", "", 400, 3, "continue token"},
		{"GET " + missing, "", "", 403, 7, "permission denied"},
		{"DELETE " + missing, "", "", 403, 7, "permission denied"},
		{"POST " + missing + "/sync", "{}", "", 403, 7, "permission denied"},
		{"GET " + missing + "/manifests", "", "", 403, 7, "permission denied"},
		{"GET " + missing + "?project=default", "", "", 404, 5, `applications.argoproj.io "missing" not found`},
		{"GET " + web + "?project=other", "", "", 404, 5, `applications.argoproj.io "web" not found`},
		{"DELETE " + web + "?project=other", "", "", 404, 5, `applications.argoproj.io "web" not found`},
		{"GET " + web + "?project=a&project=b", "", "", 400, 3, "multiple projects"},
		{createApp, application(`"name":"web"`, "default", "two"), "", 400, 3, "use upsert flag to force update"},
		{createApp, application(`"name":"Not_DNS"`, "default", "one"), "", 400, 3, "metadata.name"},
		{createApp, `{"metadata":`, "", 400, 3, "invalid JSON"},
		{createApp + "?upsert=maybe", body, "", 400, 3, "upsert"},
		{createApp, body, "Content-Type: application/yaml", 415, 3, "Invalid content type"},
		{"PUT " + applications, body, "", 405, 12, "Method Not Allowed"},
		{"PUT " + missing, body, "", 400, 3, `the path names "missing", and the body "web"`},
		{"PUT " + web, application(`"resourceVersion":"x"`, "", "one"), "", 400, 3, "invalid resource version"},
		{"PATCH " + web, `{"patchType":"strategic","patch":"{}"}`, "", 400, 3, "Patch type 'strategic' is not supported"},
		{"PATCH " + web, `{"patch":"[{\"op\":\"remove\",\"path\":\"/no\"}]"}`, "", 400, 3, "does not apply"},
		{"DELETE " + web + "?propagationPolicy=orphan", "", "", 400, 3, "invalid propagation policy: orphan"},
		{"DELETE " + web + "/operation", "", "", 400, 3, "No operation is in progress"},
		{"POST " + web + "/rollback", "{}", "", 400, 3, "needs the id"},
	} {
		s.refused(test.status, test.code, test.message, test.line, test.body, test.header)
	}

	for _, line := range []string{
		"GET " + web + "?refresh=hard", "GET " + web + "/manifests", "GET " + web + "/resource-tree",
		"GET " + web + "/managed-resources?name=other", "GET " + web + "/resource", "DELETE " + web + "/resource",
		"POST " + web + "/resource/actions/v2", "GET " + web + "/logs", "GET " + web + "/pods/one/logs",
		"GET " + web + "/revisions/main/metadata", "GET " + web + "/events?resourceName=one", "GET " + web + "/server-side-diff",
		"GET /api/v1/stream/applications/web/resource-tree",
	} {
		if got := s.Expect(t, http.StatusBadRequest, line, "{}"); got.Get("code")+got.Get("error.grpc_code") != "9" ||
			!strings.Contains(got.Body, "no agent serves application argocd/web") {
			t.Errorf("%s: got %s", line, got.Body)
		}
	}

	if head := s.Latest(t).Position.String(); head != written {
		t.Errorf("the log grew from %s to %s", written, head)
	}
}

func TestAStaleUpdateKeepsOtherChanges(t *testing.T) {
	s := serve(t)
	read := s.ok(createApp, application(`"name":"web"`, "", "one"))
	stale := `"resourceVersion":"` + read.Version() + `"`

	s.patch(kubeApplications+"/web", `{"metadata":{"labels":{"team":"a"}},"status":{"health":{"status":"Healthy"}}}`)
	s.expect(s.ok("PUT "+web, application(stale, "", "two")), fields{
		"metadata.labels.team": "a", "status.health.status": "Healthy", "spec.source.repoURL": "https://git.example.com/two",
	})

	s.refused(409, 10, "spec.source.repoURL changed after", "PUT "+web, application(stale, "", "three"))
	s.refused(409, 10, "spec.source.repoURL", "PUT "+web+"/spec?resourceVersion="+read.Version(), applicationSpec("", "three"))
	s.refused(409, 10, "it is not known", "PUT "+web, application(`"resourceVersion":"1"`, "", "three"))

	// Whoever came later cannot have read that version, and must not be able to test guesses against it.
	late := s.newUser("late")
	s.grant("argocd", "edit", "late")
	late.refused(409, 10, "it is not known", "PUT "+web, application(stale, "", "one"))

	s.expect(s.ok("PUT "+web+"/spec", applicationSpec("", "three")), fields{"source.repoURL": "https://git.example.com/three"})
	s.expect(s.ok("PATCH "+web, `{"patchType":"merge","patch":"{\"metadata\":{\"labels\":{\"tier\":\"b\"}}}"}`),
		fields{"metadata.labels": `{"team":"a","tier":"b"}`})
}

func TestWhoMayDoWhatToAnApplication(t *testing.T) {
	s := serve(t)
	body := application(`"name":"web"`, "", "one")
	s.ok(createApp, body)

	for role, verbs := range map[string]string{"maker": `"create"`, "writer": `"get","update","patch"`} {
		s.create(rbacPath+"/clusterroles", `{"metadata":{"name":"`+role+`"},
			"rules":[{"verbs":[`+verbs+`],"apiGroups":["argoproj.io"],"resources":["applications"]}]}`)
	}

	member := s.newUser("member")
	member.refused(403, 7, "permission denied", createApp, body)
	member.expect(member.ok("GET "+applications, ""), fields{"items": ""})

	for _, line := range []string{"GET %s", "DELETE %s", "POST %s/sync", "GET %s/events", "GET %s/manifests", "GET %s?project=default"} {
		hidden := member.refused(403, 7, "", fmt.Sprintf(line, web), "{}")
		if missing := member.refused(403, 7, "", fmt.Sprintf(line, web+"x"), "{}"); hidden.Body != missing.Body {
			t.Errorf("%s: a hidden application gives %s, and a missing one %s", line, hidden.Body, missing.Body)
		}
	}

	s.grant("argocd", "maker", "member")
	member.refused(403, 7, "permission denied", createApp, body)
	member.refused(403, 7, "permission denied", createApp+"?upsert=true", application(`"name":"web"`, "", "two"))

	s.grant("argocd", "writer", "member")
	member.refused(403, 7, "cannot sync", "POST "+web+"/sync", "{}")
	member.Expect(t, http.StatusForbidden, "PATCH "+kubeApplications+"/web", `{"operation":{"sync":{}}}`)
	member.Expect(t, http.StatusForbidden, "POST "+kubeApplications,
		strings.Replace(application(`"name":"new"`, "default", "one"), "{", `{"operation":{"sync":{}},`, 1))

	s.ok("POST "+web+"/sync", "{}")
	member.patch(kubeApplications+"/web", `{"metadata":{"labels":{"a":"b"}}}`)
	member.Expect(t, http.StatusForbidden, "PATCH "+kubeApplications+"/web", `{"operation":null}`)

	s.grant("argocd", "edit", "member")
	member.ok("DELETE "+web+"/operation", "")
	member.refused(403, 7, "cannot override", "POST "+web+"/sync", `{"manifests":["{}"]}`)
	member.Expect(t, http.StatusForbidden, "PATCH "+kubeApplications+"/web", `{"operation":{"sync":{"source":{"repoURL":"other"}}}}`)
	member.expect(member.ok("POST "+web+"/sync", `{"revision":"v2"}`),
		fields{"operation.initiatedBy.username": "member", "operation.retry": "{}", "operation.sync.revision": "v2"})
}

func TestEventsComeFromTheLog(t *testing.T) {
	s := serve(t)
	s.ok(createApp, application(`"name":"web"`, "", "earlier"))
	s.ok("DELETE "+web, "")

	s.ok(createApp, application(`"name":"web"`, "", "one"))
	s.ok("PUT "+web, application(`"labels":{"team":"a"}`, "", "two"))
	s.patch(kubeApplications+"/web", `{"status":{"reconciledAt":"2026-01-01T00:00:00Z"}}`)
	s.patch(kubeApplications+"/web", `{"status":{"health":{"status":"Missing"}}}`)

	viewer := s.newUser("viewer")
	s.grant("argocd", "view", "viewer")
	s.ok("POST "+web+"/sync", "{}")
	s.ok("DELETE "+web+"/operation", "")

	const sinceTheGrant = `"admin initiated sync to HEAD","admin terminated running operation",` +
		`"Sync operation to HEAD failed: Operation terminated"]`

	s.expect(s.ok("GET "+web+"/events", ""), fields{
		"items.#.message": `["admin created application",` +
			`"admin updated application spec: metadata.labels.team, spec.source.repoURL",` +
			`"Updated health status:  -> Missing",` + sinceTheGrant,
		"items.0.reason": "ResourceCreated", "items.0.involvedObject.kind": "Application", "items.5.type": "Warning",
	})
	s.expect(viewer.ok("GET "+web+"/events", ""), fields{"items.#.message": "[" + sinceTheGrant})

	s.openProject("shop", "")
	s.patch(kubeProjects+"/shop", `{"spec":{"description":"sells"}}`)
	s.expect(s.ok("GET /api/v1/projects/shop/events", ""),
		fields{"items.#.message": `["admin created project","admin updated project spec: spec.description"]`})
	s.newUser("stranger").refused(403, 7, "permission denied", "GET /api/v1/projects/shop/events", "")
}

func TestEventsAreOfTheLatestChanges(t *testing.T) {
	s := serve(t)
	s.ok(createApp, application(`"name":"web"`, "", "one"))

	const writers, each = 21, 50

	servicetest.Concurrently(t, writers, func(writer int) {
		for i := range each {
			s.patch(kubeApplications+"/web", fmt.Sprintf(`{"metadata":{"labels":{"n":"%d-%d"}}}`, writer, i))
		}
	})

	s.expect(s.ok("GET "+web+"/events", ""),
		fields{"items.#": "1000", "items.999.metadata.resourceVersion": s.ok("GET "+web, "").Version()})
}

func TestSyncWindowsAndLinks(t *testing.T) {
	s := serve(t)
	s.openProject("frozen", `,"syncWindows":[{"kind":"deny","schedule":"* * * * *","duration":"1h","applications":["*"]}]`)
	s.ok(createApp, application(`"name":"web"`, "frozen", "one"))
	s.ok(createApp, application(`"name":"free"`, "", "one"))

	s.expect(s.ok("GET "+applications+"/free/syncwindows", ""), fields{"@this": `{"canSync":true}`})
	s.expect(s.ok("GET "+web+"/syncwindows", ""), fields{"canSync": "false", "activeWindows.0.kind": "deny", "assignedWindows.#": "1"})
	s.refused(403, 7, "cannot sync: blocked by sync window", "POST "+web+"/sync", "{}")

	s.expect(s.ok("GET "+web+"/links", ""), fields{"@this": "{}"})
	s.create("/api/v1/namespaces/argocd/configmaps", fmt.Sprintf(`{"metadata":{"name":"argocd-cm"},"data":{"application.links":%q}}`, `
- {title: Logs, url: "https://logs.example/{{.app.spec.project}}?q={{ .application.metadata.name }}", icon.class: fa-book}
- {title: Conditional, url: "https://a.example", if: app.spec.project == "other"}
- {title: Missing, url: "https://a.example/{{.app.spec.nothing}}"}`))
	s.expect(s.ok("GET "+web+"/links", ""),
		fields{"items": `[{"title":"Logs","url":"https://logs.example/frozen?q=web","iconClass":"fa-book"}]`})
}

func TestARoleSeesNothingOfAnApplicationsTimeInAnotherProject(t *testing.T) {
	s := serve(t)
	s.openProject("shop", `,"roles":[{"name":"dev","groups":["shoppers"],"policies":["p, proj:shop:dev, applications, *, shop/*, allow"]}]`)

	holder := s.newUser("holder")
	s.create("/apis/user.openshift.io/v1/groups", `{"metadata":{"name":"shoppers"},"users":["holder"]}`)

	elsewhere := s.ok(createApp, application(`"name":"web"`, "default", "one")).Version()
	moved := s.ok("PUT "+web, application("", "shop", "one")).Version()
	s.patch(kubeApplications+"/web", `{"status":{"sourceType":"Helm"}}`)

	holder.expect(holder.ok("GET "+web+"/events", ""), fields{"items.#.message": `["admin updated application spec: spec.project"]`})
	holder.refused(409, 10, "it is not known", "PUT "+web, application(`"resourceVersion":"`+elsewhere+`"`, "shop", "two"))
	holder.ok("PUT "+web, application(`"resourceVersion":"`+moved+`"`, "shop", "two"))
	holder.refused(403, 7, "cannot create", "PUT "+web, application("", "default", "two"))
	holder.ok(createApp, application(`"generateName":"pr-"`, "shop", "one"))
	holder.ok("POST "+web+"/sync", "{}")
	holder.ok("DELETE "+web, "")
}
