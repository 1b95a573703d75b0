package gateway_test

import (
	"net/http"
	"strings"
	"testing"
)

const (
	harnessOrgs     = "/ng/api/organizations"
	harnessProjects = "/ng/api/projects"
	harnessAgents   = "/gitops/api/v1/agents"
	harnessShared   = harnessAgents + "/account.shared"
	harnessMappings = "/gitops/api/v2/agents/account.shared/appprojectsmapping"
	harnessObjects  = "/apis/harness.decklog.io/v1"

	inAccount = "?accountIdentifier=acct"
	inOrg     = inAccount + "&orgIdentifier=web"
	inShop    = inOrg + "&projectIdentifier=shop"
)

// byKey sends a request as the Terraform provider does.
func (s *server) byKey(t *testing.T, code int, line, body string) reply {
	t.Helper()

	got := s.Expect(t, code, line, body, "Authorization: Bearer", "X-Api-Key: "+s.Token)
	if !strings.Contains(got.Header.Get("Content-Type"), "application/json") {
		t.Errorf("%s was answered with %q", line, got.Header.Get("Content-Type"))
	}

	return got
}

// serveHarnessEntities has two projects under one agent, each with a mapping and a repository.
func serveHarnessEntities(t *testing.T) *server {
	t.Helper()

	s := serve(t)
	s.byKey(t, 200, "POST /gateway"+harnessOrgs+inAccount, `{"organization":{"identifier":"web","name":"Web","tags":{"solo":""}}}`)
	s.byKey(t, 200, "POST "+harnessAgents+"?routingId=acct",
		`{"accountIdentifier":"acct","identifier":"shared","name":"one","operator":"ARGO"}`)

	for _, name := range []string{"shop", "journal"} {
		named := strings.NewReplacer("NAME", name).Replace
		s.byKey(t, 200, "POST "+harnessProjects+inOrg, named(`{"project":{"identifier":"NAME","name":"NAME"}}`))
		s.byKey(t, 200, "POST "+harnessMappings, named(
			`{"accountIdentifier":"acct","orgIdentifier":"web","projectIdentifier":"NAME","argoProjectName":"NAME-apps"}`))
		s.byKey(t, 200, named("POST "+harnessShared+"/repositories"+inOrg+"&projectIdentifier=NAME&identifier=NAME"),
			named(`{"repo":{"repo":"https://git.example/NAME","username":"u","password":"hunter2","githubAppID":"7"}}`))
	}

	return s
}

func TestHarnessEntitiesRoundTrip(t *testing.T) {
	t.Parallel()

	s := serveHarnessEntities(t)

	expectFields(t, s.byKey(t, 200, "GET //gateway/"+harnessOrgs+"/web"+inAccount, ""), fields{
		"status": "SUCCESS", "data.organization.tags": `{"solo":""}`, "data.decklogNamespace": "harness-acct-web",
	})
	expectFields(t, s.byKey(t, 200, "PUT "+harnessAgents+"/shared", `{"accountIdentifier":"acct","name":"two"}`), fields{
		"name": "two", "operator": "ARGO", "metadata": "{}", "prefixedIdentifier": "account.shared", "createdAt.nanos": "0",
	})
	expectFields(t, s.byKey(t, 200, "GET "+harnessMappings+"/"+inShop+"&argoProjectName=shop-apps", ""), fields{
		"agentIdentifier": "account.shared", "projectIdentifier": "shop", "argoProjectName": "shop-apps",
	})

	repository := s.byKey(t, 200, "GET "+harnessShared+"/repositories/shop"+inShop, "")
	expectFields(t, repository, fields{"agentIdentifier": "account.shared", "repository.password": "********"})

	cluster := s.byKey(t, 200, "POST "+harnessAgents+"/shared/clusters"+inAccount+"&orgIdentifier=&identifier=My_$1",
		`{"cluster":{"server":"https://a.example","shard":"3","namespaces":["","a"]},"tags":{"k":"v"}}`)
	expectFields(t, cluster, fields{"agentIdentifier": "shared", "identifier": "My_$1", "cluster.namespaces": `["a"]`, "tags.k": "v"})

	argo := s.byKey(t, 200, "PUT "+harnessShared+"/projects/shop-apps"+inShop, `{"project":{"spec":{"description":"ours"}}}`)
	expectFields(t, argo, fields{"metadata.name": "shop-apps", "metadata.annotations": "", "spec.description": "ours"})

	for _, quoted := range []string{`"githubAppID":"7"`, `"shard":"3"`, `"generation":"2"`, `"creationTimestamp":{"seconds":"`} {
		if all := repository.Body + cluster.Body + argo.Body; !strings.Contains(all, quoted) {
			t.Errorf("no %s in %s", quoted, all)
		}
	}

	s.Expect(t, 200, "PATCH "+harnessObjects+"/namespaces/harness-acct/agents/shared", `{"spec":{"description":"edited"}}`)
	expectFields(t, s.byKey(t, 200, "GET "+harnessAgents+inAccount+"&searchTerm=TW", ""), fields{"content.#.description": `["edited"]`})
	expectFields(t, s.byKey(t, 200, "POST /gitops/api/v1/repositories", `{"accountIdentifier":"acct","searchTerm":"journ"}`),
		fields{"content.#.identifier": `["journal"]`})
}

func TestHarnessListsPutAnExactNameFirstAndEnd(t *testing.T) {
	t.Parallel()

	s := serveHarnessEntities(t)
	for _, name := range []string{"a", "b", "c"} {
		s.byKey(t, 200, "POST "+harnessProjects+inOrg, `{"project":{"identifier":"`+name+`","name":"`+name+` shop"}}`)
	}

	for index, want := range map[string]string{"0": `["shop","a"]`, "1": `["b","c"]`, "2": "[]"} {
		expectFields(t, s.byKey(t, 200, "GET "+harnessProjects+inOrg+"&searchTerm=shop&pageSize=2&pageIndex="+index, ""),
			fields{"data.content.#.project.identifier": want, "data.totalItems": "4", "data.totalPages": "2"})
	}
}

func TestHarnessErrorsHaveTheFormsThatTheProviderReads(t *testing.T) {
	t.Parallel()

	s := serveHarnessEntities(t)

	for _, try := range []struct {
		status           int
		code, line, body string
	}{
		{404, "5", "GET " + harnessAgents + "/absent" + inAccount, ""},
		{404, "5", "GET " + harnessShared + "/clusters/%ff" + inAccount, ""},
		{404, "5", "GET " + harnessMappings + "/" + inShop + "&argoProjectName=journal-apps", ""},
		{400, "3", "POST " + harnessAgents, `{"accountIdentifier":"acct","orgIdentifier":"absent","identifier":"a","name":"a"}`},
		{400, "3", "POST " + harnessAgents, `{"accountIdentifier":"acct","identifier":"a"}`},
		{400, "3", "POST " + harnessAgents, `{"name":`},
		{400, "3", "POST " + harnessShared + "/projects" + inAccount, `{"project":{"spec":[]}}`},
		{404, "5", "DELETE " + harnessShared + "/clusters/%ff" + inAccount, ""},
		{400, "3", "GET " + harnessAgents, ""},
		{400, "3", "GET " + harnessAgents + inAccount + "&pageSize=-1", ""},
		{409, "6", "POST " + harnessAgents, `{"accountIdentifier":"acct","identifier":"shared","name":"a"}`},
		{400, "9", "DELETE " + harnessAgents + "/shared" + inAccount, ""},
		{501, "12", "GET /gateway/gitops/api/v1/gnupg", ""},
		{501, "12", "GET /gateway/pipeline/api", ""},
		{501, "12", "PATCH " + harnessAgents + "/shared" + inAccount, "{}"},
		{501, "12", "BREW " + harnessAgents, ""},
		{400, "RESOURCE_NOT_FOUND_EXCEPTION", "GET " + harnessOrgs + "/absent" + inAccount, ""},
		{400, "RESOURCE_NOT_FOUND_EXCEPTION", "GET " + harnessProjects + "/absent" + inOrg, ""},
		{400, "DUPLICATE_FIELD", "POST " + harnessOrgs + inAccount, `{"organization":{"identifier":"web","name":"Web"}}`},
		{400, "INVALID_REQUEST", "POST " + harnessOrgs + inAccount, `{}`},
		{400, "INVALID_REQUEST", "DELETE " + harnessOrgs + "/web" + inAccount, ""},
		{501, "UNSUPPORTED_OPERATION_EXCEPTION", "GET /ng/api/connectors", ""},
	} {
		if got := s.byKey(t, try.status, try.line, try.body); got.Get("code") != try.code || got.Get("message") == "" {
			t.Errorf("%s gave %s, want code %s", try.line, got.Body, try.code)
		}
	}

	for _, token := range []string{"", "pat.acct.token.wrong"} {
		expectFields(t, s.holding(token).byKey(t, 401, "GET "+harnessAgents+inAccount, ""), fields{"code": "16", "details": "[]"})
		expectFields(t, s.holding(token).byKey(t, 401, "GET /ng/api/unknown", ""), fields{"status": "ERROR", "code": "INVALID_TOKEN"})
	}
}

func TestAHarnessProjectsMemberSeesNoOtherByAnyAPI(t *testing.T) {
	t.Parallel()

	const agentNamespace = "/namespaces/harness-acct--shared"

	s := serveHarnessEntities(t)
	s.create(t, "/apis/argoproj.io/v1alpha1"+agentNamespace+"/applications",
		`{"metadata":{"name":"journal"},"spec":{"project":"journal-apps","destination":{}}}`)

	member := s.newUser(t, "ann")
	member.byKey(t, 403, "GET "+harnessProjects+"/shop"+inOrg, "")
	s.grant(t, "harness-acct-web-shop", "admin", "ann")
	member.byKey(t, 200, "GET "+harnessProjects+"/shop"+inOrg, "")
	member.byKey(t, 200, "GET "+harnessAgents+"/shared"+inAccount, "")

	for path, code := range map[string]int{
		harnessProjects + inAccount: 200, harnessShared + "/repositories" + inAccount: 200, harnessShared + "/projects" + inShop: 200,
		harnessMappings + inShop: 200, harnessMappings + inAccount: 403, harnessShared + "/projects" + inAccount: 403,
		projectsPath: 200, applications: 200, applications + "?appNamespace=harness-acct--shared": 200, "/api/v1/projects": 200,
		"/api/v1/repositories": 200, "/api/v1" + agentNamespace + "/secrets": 403,
		harnessObjects + "/projects": 403, harnessObjects + "/namespaces/harness-acct-web/projects": 403,
		harnessObjects + agentNamespace + "/repositories": 403, "/apis/argoproj.io/v1alpha1" + agentNamespace + "/applications": 403,
	} {
		if got := member.Expect(t, code, "GET "+path, ""); strings.Contains(got.Body, "journal") {
			t.Errorf("%s shows another project: %s", path, got.Body)
		}
	}

	for _, query := range []string{"", "?namespace=harness-acct--shared", "?namespace=harness-acct-web"} {
		if got := member.Do(t, "GET "+replay+query, ""); strings.Contains(got.Body, "journal") {
			t.Errorf("history%s shows another project: %s", query, got.Body)
		}
	}

	if history := s.get(t, replay).Body; !strings.Contains(history, "journal") || strings.Contains(history, "hunter2") {
		t.Errorf("the administrator's history is %s", history)
	}
}

func TestHarnessIdentitiesCannotBeForgedThroughKubernetes(t *testing.T) {
	t.Parallel()

	const agent = harnessObjects + "/namespaces/harness-acct/agents/"

	s := serveHarnessEntities(t)

	s.refused(t, "PATCH "+agent+"shared", `{"spec":{"accountIdentifier":"other"}}`)
	s.refused(t, "PATCH "+agent+"shared", `{"metadata":{"finalizers":["example.com/keep"]}}`)
	s.refused(t, "PATCH "+agent+"new?fieldManager=test",
		`{"apiVersion":"harness.decklog.io/v1","kind":"Agent","metadata":{"name":"new"},"spec":{"name":"new","metadata":{}}}`, asApply)
	s.refused(t, "DELETE /api/v1/namespaces/harness-acct--shared", "")
	s.Expect(t, http.StatusMethodNotAllowed, "PATCH "+harnessObjects+"/namespaces/harness-acct--shared/projectmappings/shop-apps",
		`{"spec":{"projectIdentifier":"journal"}}`)
}

func TestAForcedDeleteInHarnessCanBeUndone(t *testing.T) {
	t.Parallel()

	s := serveHarnessEntities(t)
	before := s.get(t, harnessObjects+"/agents").Version()
	mappings := "GET " + harnessMappings + inShop + "&argoProjectName=shop-apps"
	mapping := s.byKey(t, 200, mappings, "").Get("identifier")

	s.byKey(t, 200, "DELETE "+harnessShared+"/repositories/shop"+inShop+"&forceDelete=true", "")
	s.byKey(t, 200, "DELETE "+harnessMappings+"/"+mapping+inShop+"&forceDelete=true", "")
	s.byKey(t, 200, "PUT "+harnessAgents+"/shared", `{"accountIdentifier":"acct","name":"two"}`)

	for _, namespace := range []string{"harness-acct", "harness-acct--shared"} {
		s.Expect(t, 200, "POST /history/v1/restore?kind=namespace&name="+namespace+"&at="+before, "")
	}

	expectFields(t, s.byKey(t, 200, "GET "+harnessAgents+"/shared"+inAccount, ""), fields{"name": "one"})
	expectFields(t, s.byKey(t, 200, mappings, ""), fields{"identifier": mapping})
	expectFields(t, s.byKey(t, 200, "GET "+harnessShared+"/repositories/shop"+inShop, ""),
		fields{"repository.repo": "https://git.example/shop", "repository.password": "********"})
}
