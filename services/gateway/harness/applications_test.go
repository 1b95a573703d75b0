package harness_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

const (
	appAgent    = "/gitops/api/v1/agents/account.shared"
	appsPath    = appAgent + "/applications"
	appPage     = "POST /gitops/api/v1/applications"
	appsOfKube  = "/apis/argoproj.io/v1alpha1/namespaces/harness-acct--shared/applications"
	appBindings = "/apis/rbac.authorization.k8s.io/v1/namespaces/harness-acct-web-%s/rolebindings"

	appSpec = `"destination":{"name":"in-cluster","namespace":"%s"},"source":{"repoURL":"https://git.example/all","path":"p"}`
)

// appClient edits one Harness project.
type appClient struct {
	*servicetest.Gateway

	t       *testing.T
	project string
}

// newAppClients returns the administrator, and members of two projects that share an agent and a repository.
func newAppClients(t *testing.T) (admin *servicetest.Gateway, shop, blog appClient) {
	t.Helper()
	t.Parallel()

	cluster := servicetest.New(t)
	cluster.Handler()
	admin = cluster.Gateway()

	post := func(code int, path, format string, values ...any) servicetest.Reply {
		return admin.Expect(t, code, "POST "+path, fmt.Sprintf(format, values...))
	}

	post(http.StatusOK, "/ng/api/organizations?accountIdentifier=acct", `{"organization":{"identifier":"web","name":"Web"}}`)
	post(http.StatusOK, "/gitops/api/v1/agents", `{"accountIdentifier":"acct","identifier":"shared","name":"shared"}`)
	post(http.StatusOK, appAgent+"/repositories?accountIdentifier=acct&identifier=all", `{"repo":{"repo":"https://git.example/all"}}`)

	member := func(project string) appClient {
		c := appClient{admin.NewUser(t, project, 3600), t, project}

		post(http.StatusOK, "/ng/api/projects?accountIdentifier=acct&orgIdentifier=web",
			`{"project":{"orgIdentifier":"web","identifier":%q,"name":%[1]q}}`, project)
		post(http.StatusOK, "/gitops/api/v2/agents/account.shared/appprojectsmapping", `{%s,"argoProjectName":%q}`, c.scope(), project)
		post(http.StatusCreated, fmt.Sprintf(appBindings, project),
			`{"metadata":{"name":"member"},"roleRef":{"kind":"ClusterRole","name":"edit"},"subjects":[{"kind":"User","name":%q}]}`, project)

		return c
	}

	return admin, member("shop"), member("blog")
}

func (c appClient) scope() string {
	return `"accountIdentifier":"acct","orgIdentifier":"web","projectIdentifier":"` + c.project + `"`
}

func (c appClient) scoped(line string) string {
	line, query, _ := strings.Cut(line, "?")

	return line + "?accountIdentifier=acct&orgIdentifier=web&projectIdentifier=" + c.project + "&" + query
}

// expect makes a call in the project, and compares what a path in gjson's syntax makes of the reply.
func (c appClient) expect(code int, line, body, path, want string) servicetest.Reply {
	c.t.Helper()

	got := c.Expect(c.t, code, c.scoped(line), body, "Content-Type: application/json")
	if got.Get(path) != want {
		c.t.Errorf("%s: %s is %s, want %s\nin %.1500s", line, path, got.Get(path), want, got.Body)
	}

	return got
}

func (c appClient) ok(line, body, path, want string) servicetest.Reply {
	c.t.Helper()

	return c.expect(http.StatusOK, line, body, path, want)
}

func (c appClient) create(name, labels, namespace string) servicetest.Reply {
	c.t.Helper()

	return c.ok("POST "+appsPath+"?repoIdentifier=account.all",
		fmt.Sprintf(`{"application":{"metadata":{"name":%q,"labels":{%s}},"spec":{`+appSpec+`}}}`, name, labels, namespace), "name", name)
}

// watch returns what reads one line of a watch for each such as "ADDED name", or "403" for the error that ends it.
func (c appClient) watch(query string) func(...string) {
	response, err := c.Transport.RoundTrip(c.Request(c.t, c.scoped("GET "+appAgent+"/stream/applications?"+query), ""))
	servicetest.Check(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })

	lines := bufio.NewReader(response.Body)

	return func(want ...string) {
		c.t.Helper()

		for _, expected := range want {
			line, err := lines.ReadString('\n')
			got := servicetest.Reply{Body: line}

			if told := got.Get("result.type") + " " + got.Get("result.application.metadata.name"); err != nil ||
				told != expected && got.Get("error.http_code") != expected || strings.Contains(line, "decklog.io") {
				c.t.Fatalf("got %.600s, %v; want %s", line, err, expected)
			}
		}
	}
}

func TestApplicationThroughEveryWrite(t *testing.T) {
	admin, c, _ := newAppClients(t)

	const (
		web     = appsPath + "/web"
		sources = `[{"ref":"v","repoURL":"https://git.example/all"},` +
			`{"ksonnet":{"environment":"e"},"path":"p","repoURL":"https://git.example/all"}]`
		spec = `{"destination":{"name":"in-cluster"},"project":"shop","revisionHistoryLimit":"3","sources":` + sources + `}`
	)

	before := admin.Latest(t).Position
	c.ok("POST "+appsPath+"?repoIdentifiers=all&repoIdentifiers=account.all&repoIdentifier=",
		`{"application":{"metadata":{"name":"web","clusterName":"x"},"spec":`+spec+`}}`,
		"[agentIdentifier,repoIdentifier,repoIdentifiers,app.metadata.generation,app.spec]",
		`["account.shared",["all","account.all"],"1",`+spec+`]`)

	if written := admin.Events(t, before); len(written) != 1 {
		t.Errorf("a create made %d events", len(written))
	}

	c.ok("GET /gitops/api/v1/agents/shared/applications/web?query.repo=x&query.refresh=hard", "", "[agentIdentifier,stale]", `["shared",true]`)

	// The other APIs change the same object, and leave what is beside it.
	admin.Expect(t, http.StatusOK, "PATCH "+appsOfKube+"/web", `{"metadata":{"annotations":null},"status":{"history":`+
		`[{"id":4,"deployedAt":"2026-01-02T03:04:05Z","revision":"r","source":{"repoURL":"https://git.example/all"}}]}}`)
	admin.Expect(t, http.StatusOK, "PATCH /api/v1/applications/web", `{"appNamespace":"harness-acct--shared","patchType":"merge",`+
		`"patch":"{\"spec\":{\"revisionHistoryLimit\":5}}"}`, "Content-Type: application/json")
	c.ok("GET "+web, "", "[repoIdentifiers.#,app.spec.revisionHistoryLimit,app.spec.sources,app.status.history.0.deployedAt.seconds]",
		`[2,"5",`+sources+`,"1767323045"]`)

	c.ok("PUT "+web+"/spec", `{"spec":`+spec+`}`, "@this", spec)
	c.ok("PATCH "+web, `{`+c.scope()+`,"request":{"patch":"[{\"op\":\"remove\",\"path\":\"/spec/sources/0\"}]"}}`,
		"[repoIdentifiers.#,app.spec.sources.#.ksonnet.environment]", `[2,["e"]]`)
	c.ok("PUT "+web+"?skipRepoValidation=true", `{"application":{"metadata":{"generation":"9"},"spec":`+spec+`}}`,
		"[repoIdentifiers,skipRepoValidation,app.status.history.0.id]", `[true,"4"]`)

	c.ok("POST "+web+"/sync", `{"revisions":["v2"],"sourcePositions":["2"],"strategy":{"hook":{"syncStrategyApply":{"force":true}}}}`,
		"app.operation.[initiatedBy.username,sync.revisions,sync.syncStrategy.hook.force]", `["shop",["HEAD","v2"],true]`)
	c.expect(http.StatusBadRequest, "POST "+web+"/rollback", `{"id":"4"}`, "code", "9")
	c.ok("DELETE "+web+"/operation", "", "@this", "{}")
	c.ok("POST "+web+"/rollback", `{"id":"4","prune":true}`, "app.operation.sync.[revision,prune]", `["r",true]`)

	// It has a history, so a cascade waits for an agent.
	c.expect(http.StatusBadRequest, "DELETE "+web+"?request.propagationPolicy=sideways", "", "code", "3")
	c.expect(http.StatusBadRequest, "DELETE "+web+"?request.cascade=perhaps", "", "code", "3")
	c.ok("DELETE "+web+"?request.propagationPolicy=background&options.removeExistingFinalizers=true", "", "@this", "{}")
	c.ok("GET "+web, "", "app.metadata.finalizers", `["resources-finalizer.argocd.argoproj.io/background"]`)
	c.ok("DELETE "+web+"?request.cascade=true&options.forceDelete=true", "", "@this", "{}")
	c.expect(http.StatusNotFound, "GET "+web, "", "code", "5")

	c.create("web", "", "n")
	c.ok("DELETE "+web+"?request.cascade=false&request.propagationPolicy=foreground", "", "@this", "{}")
	c.expect(http.StatusNotFound, "DELETE "+web, "", "code", "5")
}

func TestApplicationRequestsThatAreWrong(t *testing.T) {
	_, c, _ := newAppClients(t)
	c.create("web", "", "n")

	for _, wrong := range []struct{ line, body, words string }{
		{"POST " + appsPath, ``, "invalid JSON"},
		{"POST " + appsPath, `{}`, "no application"},
		{"POST " + appsPath, `{"application":{}}`, "metadata.name is required"},
		{"POST " + appsPath, `{"application":{"metadata":{"name":"a\u0000"}}}`, "name"},
		{"POST " + appsPath, `{"application":{"metadata":{"name":"A_b"},"spec":{` + fmt.Sprintf(appSpec, "n") + `}}}`, "metadata.name"},
		{"POST " + appsPath, `{"application":{"spec":{"revisionHistoryLimit":"many"}}}`, "revisionHistoryLimit: must be a whole"},
		{"POST " + appsPath, `{"application":{"spec":{"source":{"ksonnet":[]}}}}`, "ksonnet must be"},
		{"POST /gitops/api/v1/agents/none/applications", `{"application":{"metadata":{"name":"a"}}}`, `agent "none" not found`},
		{"PUT " + appsPath + "/web?repoIdentifier=%ff", `{"application":{}}`, ""},
		{"PUT " + appsPath + "/web/spec", `{}`, "no spec"},
		{"PATCH " + appsPath + "/web", `{"request":{"patchType":"strategic"}}`, "not supported"},
		{"PATCH " + appsPath + "/web", `{"request":{"patchType":"merge","patch":"{\"spec\":null}"}}`, "Destination"},
		{"GET " + appsPath + "?query.selector=a%20b", ``, "selector"},
		{appPage, `{"sortBy":"AGE"}`, "sortBy"},
		{appPage, `{"pageIndex":-1}`, "pageIndex"},
		{appPage, `{"filter":{"name":{"$regex":"."}}}`, "$in"},
	} {
		if got := c.expect(http.StatusBadRequest, wrong.line, wrong.body, "code", "3"); !strings.Contains(got.Get("message"), wrong.words) {
			t.Errorf("%s %s: got %s, want %q", wrong.line, wrong.body, got.Body, wrong.words)
		}
	}
}

func TestApplicationLists(t *testing.T) {
	admin, shop, blog := newAppClients(t)

	shop.create("cart", `"harness.io/envRef":"prod"`, "z")
	shop.create("web", `"harness.io/envRef":"test"`, "a")
	blog.create("posts", `"harness.io/envRef":"prod"`, "b")
	admin.Expect(t, http.StatusCreated, "POST "+appsOfKube,
		`{"metadata":{"name":"db"},"spec":{"project":"shop",`+fmt.Sprintf(appSpec, "m")+`},"status":{"sync":{"status":"Synced"}}}`)

	for query, want := range map[string]string{
		"": `["cart","db","web"]`, "query.name=db": `["db"]`, "query.name=posts": "[]", "query.project=blog": "[]",
		"query.selector=harness.io/envRef=prod": `["cart"]`, "query.repo=account.all": `["cart","web"]`,
		"query.repo=https://git.example/all": `["cart","db","web"]`,
	} {
		shop.ok("GET "+appsPath+"?"+query, "", "items.#.metadata.name", want)
	}

	for body, want := range map[string]string{
		``:                           `[3,["cart","db","web"]]`,
		`"pageSize":2,"pageIndex":1`: `[3,["web"]]`,
		`"pageSize":2,"pageIndex":2`: `[3,[]]`,
		`"searchTerm":"B"`:           `[2,["db","web"]]`,
		`"sortBy":"DESTINATION"`:     `[3,["web","db","cart"]]`,
		`"sortBy":"NAME","sortOrder":"DESC","pageSize":2`:                            `[3,["web","db"]]`,
		`"filter":{"app.status.sync.status":"Synced"}`:                               `[1,["db"]]`,
		`"filter":{"app.metadata.labels.harness.io/envRef":{"$in":["prod","test"]}}`: `[2,["cart","web"]]`,
		`"filter":{"repoIdentifier":"account.all","name":"web"}`:                     `[1,["web"]]`,
		`"filter":{"projectIdentifier":"blog"}`:                                      `[0,[]]`,
	} {
		shop.ok(appPage, "{"+body+"}", "[totalItems,content.#.name]", want)
	}

	shop.ok(appPage, `{"pageSize":1,"pageIndex":1,"fields":["agentIdentifier","app.spec.project"]}`, "@this",
		`{"content":[{"agentIdentifier":"account.shared","app":{"spec":{"project":"shop"}}}],`+
			`"totalPages":3,"totalItems":3,"pageItemCount":1,"pageSize":1,"pageIndex":1,"empty":false}`)
	shop.ok(appPage, `{"metadataOnly":true}`, "content.0.app.@keys", `["metadata","creationTimestampTs"]`)

	// A page of the account goes on from one project into the next.
	page := admin.Expect(t, http.StatusOK, appPage, `{"accountIdentifier":"acct","pageSize":2}`)
	if got := page.Get("[totalItems,content.#.name,content.#.projectIdentifier]"); got != `[4,["posts","cart"],["blog","shop"]]` {
		t.Errorf("the account's first page is %s", got)
	}

	for order, want := range map[string]string{
		`"sortBy":"NAME","pageIndex":0`:                            `[4,["cart","db"]]`,
		`"sortBy":"NAME","pageIndex":1`:                            `[4,["posts","web"]]`,
		`"sortBy":"NAME","pageIndex":2`:                            `[4,[]]`,
		`"sortBy":"GITOPS_AGENT","sortOrder":"DESC","pageIndex":0`: `[4,["web","posts"]]`,
		`"sortOrder":"DESC","pageIndex":1`:                         `[4,["db","cart"]]`,
	} {
		page := admin.Expect(t, http.StatusOK, appPage, `{"accountIdentifier":"acct","pageSize":2,`+order+`}`)
		if got := page.Get("[totalItems,content.#.name]"); got != want {
			t.Errorf("the account's page for %s is %s, want %s", order, got, want)
		}
	}

	for query, want := range map[string]string{
		"db/exists": "true", "db/exists?agentIdentifier=shared": "true", "db/exists?agentIdentifier=none": "false", "posts/exists": "false",
	} {
		shop.ok("GET /gitops/api/v1/applications/"+query, "", "@this", want)
	}

	shop.expect(http.StatusNotFound, "GET "+appsPath+"/posts", "", "code", "5")

	shop.project = "blog"
	for _, line := range []string{
		appPage, "GET " + appsPath, "GET " + appsPath + "/posts", "GET " + appsPath + "/none",
		"GET /gitops/api/v1/applications/posts/exists", "GET " + appAgent + "/stream/applications",
	} {
		shop.expect(http.StatusForbidden, line, "{}", "code", "7")
	}

	shop.Expect(t, http.StatusForbidden, appPage, `{"accountIdentifier":"acct"}`)
}

func TestApplicationWatch(t *testing.T) {
	admin, shop, blog := newAppClients(t)

	first := shop.create("web", "", "n").Get("app.metadata.resourceVersion")
	blog.create("posts", "", "n")
	shop.create("cart", "", "n")

	all, resumed, named := shop.watch(""), shop.watch("query.resourceVersion="+first), shop.watch("query.name=posts")
	all("ADDED cart", "ADDED web")
	resumed("ADDED cart")

	blog.create("drafts", "", "n")
	admin.Expect(t, http.StatusOK, "PATCH "+appsOfKube+"/posts", `{"spec":{"project":"shop"}}`)
	admin.Expect(t, http.StatusOK, "PATCH "+appsOfKube+"/web", `{"spec":{"project":"blog"}}`)
	admin.Expect(t, http.StatusOK, "PATCH "+appsOfKube+"/web", `{"metadata":{"labels":{"a":"b"}}}`)
	admin.Expect(t, http.StatusOK, "PATCH "+appsOfKube+"/cart", `{"metadata":{"labels":{"a":"b"}}}`)
	shop.ok("DELETE "+appsPath+"/cart", "", "@this", "{}")

	all("ADDED posts", "DELETED web", "MODIFIED cart", "DELETED cart")
	named("ADDED posts")

	idle := shop.watch("query.name=none")
	admin.Expect(t, http.StatusOK, "DELETE "+fmt.Sprintf(appBindings, "shop")+"/member", "")
	all("403")
	idle("403")
}
