package argocd_test

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/kinds/openshift/oauth"
)

const accounts = "/api/v1/account"

func TestAccountsShowNoMoreThanRBACDoes(t *testing.T) {
	s := serve(t)
	dana, auditor := s.logIn(), s.newUser("auditor")
	s.create(rbacPath+"/clusterrolebindings", `{"metadata":{"name":"auditor"},
		"roleRef":{"kind":"ClusterRole","name":"cluster-reader"},"subjects":[{"kind":"User","name":"auditor"}]}`)
	dana.ok("POST "+accounts+"/dana/token", `{"id":"ci"}`)

	s.expect(s.ok("GET "+accounts, ""), fields{
		"items.#.name": `["admin","auditor","dana"]`, "items.1.capabilities": `["apiKey"]`, "items.2.tokens.#.id": `["ci"]`,
	})
	s.expect(auditor.ok("GET "+accounts, ""), fields{"items.#": "3", "items.2.tokens": ""})
	s.expect(dana.ok("GET "+accounts, ""),
		fields{"items.#.name": `["dana"]`, "items.0.capabilities": `["apiKey","login"]`, "items.0.tokens.#.id": `["ci"]`})

	s.refused(http.StatusNotFound, 5, "account 'nobody' does not exist", "GET "+accounts+"/nobody", "")

	for _, other := range []string{"/admin", "/nobody"} {
		dana.refused(http.StatusForbidden, 7, "permission denied", "GET "+accounts+other, "")
		dana.refused(http.StatusForbidden, 7, "permission denied", "POST "+accounts+other+"/token", "{}")
		dana.refused(http.StatusForbidden, 7, "permission denied", "DELETE "+accounts+other+"/token/ci", "")
	}

	auditor.refused(http.StatusForbidden, 7, "permission denied", "DELETE "+accounts+"/dana/token/ci", "")
}

func TestAccountTokens(t *testing.T) {
	const create = "POST " + accounts + "/dana/token"

	s := serve(t)
	dana := s.logIn()
	own, given := s.holding(dana.ok(create, `{"id":"own"}`).Get("token")), s.holding(s.ok(create, `{}`).Get("token"))

	if own.lifetime() > dana.lifetime() || given.lifetime() != int64(oauth.MaxLifetime.Seconds()) {
		t.Errorf("the tokens last %d and %d seconds", own.lifetime(), given.lifetime())
	}

	s.expect(own.claims(), fields{"sub": "dana:apiKey", "jti": "own"})
	s.expect(given.ok(whoAmI, ""), fields{"username": "dana"})

	dana.refused(http.StatusBadRequest, 3, "account already has token with id 'own'", create, `{"id":"own"}`)
	dana.refused(http.StatusBadRequest, 3, "366 days", create, `{"expiresIn":9223372036854775807}`)
	dana.refused(http.StatusBadRequest, 3, "printable", create, `{"id":"a\nb"}`)

	dana.ok("DELETE "+accounts+"/dana/token/"+given.claims().Get("jti"), "")
	s.ok("DELETE "+accounts+"/dana/token/own", "")
	s.refused(http.StatusNotFound, 5, "token with id 'own' does not exist", "DELETE "+accounts+"/dana/token/own", "")
	own.expectDead()
	given.expectDead()
}

func TestUpdatePassword(t *testing.T) {
	const update = "PUT " + accounts + "/password"

	s := serve(t)
	dana := s.logIn()
	earlier := s.holding(s.ok("POST "+sessions, credentials("dana", password)).Get("token"))

	for _, caller := range []client{dana, s} {
		caller.refused(http.StatusBadRequest, 3, "current password does not match", update,
			`{"name":"dana","newPassword":"the second one","currentPassword":"wrong"}`)
	}

	dana.refused(http.StatusForbidden, 7, "permission denied", update,
		`{"name":"admin","newPassword":"the second one","currentPassword":"`+password+`"}`)
	dana.ok(update, `{"newPassword":"the second one","currentPassword":"`+password+`"}`)
	earlier.expectDead()
	s.ok("POST "+sessions, credentials("dana", "the second one"))

	s.ok(update, `{"name":"dana","newPassword":"the third one"}`)
	dana.expectDead()
}

func TestARoleTokenFromIssueToRevocation(t *testing.T) {
	const tokens = "/api/v1/projects/shop/roles/ci/token"

	s := serve(t)
	s.openProject("shop", `,"roles":[{"name":"ci","policies":[
		"p, proj:shop:ci, applications, get, shop/*, allow", "p, proj:shop:ci, applications, sync, shop/web, allow"]}]`)
	s.ok(createApp, application(`"name":"web"`, "shop", "one"))
	s.ok(createApp, application(`"name":"hidden"`, "", "one"))

	ci := s.holding(s.ok("POST "+tokens, `{"id":"build","expiresIn":600}`).Get("token"))
	s.expect(ci.claims(), fields{"sub": "proj:shop:ci", "jti": "build"})
	s.expect(s.ok("GET "+kubeProjects+"/shop", ""), fields{"spec.roles.0.jwtTokens.0.exp": ci.claims().Get("exp")})
	s.expect(ci.ok(whoAmI, ""), fields{"username": "proj:shop:ci"})
	s.expect(ci.ok("GET "+applications, ""), fields{"items.#.metadata.name": `["web"]`})
	s.expect(ci.ok("GET "+accounts, ""), fields{"items": ""})
	ci.ok("POST "+web+"/sync", "{}")
	ci.refused(http.StatusForbidden, 7, "permission denied", "DELETE "+web, "")

	for _, path := range []string{kubeApplications, "/apis", "/apis/project.openshift.io/v1/projects"} {
		ci.Expect(t, http.StatusForbidden, "GET "+path, "")
	}

	watch := ci.watch("")
	watch.expect("ADDED web")

	s.ok("DELETE "+tokens+"/"+ci.claims().Get("iat"), "")
	s.ok("DELETE "+tokens+"/0?id=build", "")
	watch.expect("401")
	ci.expectDead()
}

func TestBadRolesAreRefusedInArgoCDsWords(t *testing.T) {
	s := serve(t)

	for roles, want := range map[string]fields{
		`{"name":"ci"},{"name":"ci"}`: {"code": "6", "message": "role 'ci' already exists"},
		`{"name":"ci","policies":["p"]}`: {
			"code": "3", "message": "invalid policy rule 'p': must be of the form: 'p, sub, res, act, obj, eft'",
		},
	} {
		project := `{"metadata":{"name":"shop"},"spec":{"roles":[` + roles + `]}}`

		s.expect(s.Do(t, "POST /api/v1/projects", `{"project":`+project+`}`), want)
		s.Expect(t, http.StatusUnprocessableEntity, "POST "+kubeProjects, project)
	}
}

func TestCanI(t *testing.T) {
	s := serve(t)
	dana, editor := s.newUser("dana"), s.newUser("editor")
	s.grant("argocd", "edit", "editor")
	s.create("/apis/user.openshift.io/v1/groups", `{"metadata":{"name":"devs"},"users":["dana"]}`)
	s.openProject("shop", `,"roles":[{"name":"dev","groups":["devs"],
		"policies":["p, proj:shop:dev, applications, sync, shop/web-*, allow"]}]`)

	// The answers are the administrator's, the editor's and dana's.
	for question, want := range map[string][3]string{
		"applications/sync/shop/web-1":        {"yes", "yes", "yes"},
		"applications/rollback/shop/web-1":    {"yes", "yes", "yes"},
		"applications/sync/shop/*":            {"yes", "yes", "no"},
		"applications/sync/shop/default/web-": {"yes", "no", "no"},
		"applications/override/*":             {"yes", "no", "no"},
		"projects/get/shop":                   {"yes", "yes", "yes"},
		"projects/get/default":                {"yes", "yes", "no"},
		"projects/update/shop":                {"yes", "no", "no"},
		"repositories/create/*":               {"yes", "yes", "no"},
		"accounts/update/dana":                {"yes", "no", "yes"},
		"exec/create/shop/web-1":              {"no", "no", "no"},
	} {
		var got [3]string
		for i, caller := range []client{s, editor, dana} {
			got[i] = caller.ok("GET "+accounts+"/can-i/"+question, "").Get("value")
		}

		if got != want {
			t.Errorf("%s: %s, want %s", question, got, want)
		}
	}

	s.refused(http.StatusBadRequest, 3, "does not contain eat", "GET "+accounts+"/can-i/projects/eat/shop", "")
}

func TestTheCLIRevokesOneRoleTokenAtATime(t *testing.T) {
	const project, tokens = "/api/v1/projects/shop", "/api/v1/projects/shop/roles/ci/token"

	s := serve(t)
	s.openProject("shop", `,"roles":[{"name":"ci"}]`)

	for _, id := range []string{"a", "b", "c"} {
		s.ok("POST "+tokens, `{"id":"`+id+`"}`)
	}

	s.ok("DELETE "+tokens+"/"+s.ok("GET "+project, "").Get("spec.roles.0.jwtTokens.1.iat"), "")
	s.expect(s.ok("GET "+project, ""), fields{"spec.roles.0.jwtTokens.#.id": `["a","c"]`})
}
