package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/servicetest"
)

const shopMaps, shopSecrets = "/api/v1/namespaces/shop/configmaps", "/api/v1/namespaces/shop/secrets"

func TestARevocationAtOneGatewayEndsAccessAtAnother(t *testing.T) {
	t.Parallel()

	s := serve(t)
	far := s.another()
	s.create(t, projectsPath, servicetest.Named("shop"))
	s.create(t, rbacPath+"/clusterroles", `{"metadata":{"name":"reader"},"aggregationRule":{"clusterRoleSelectors":[{"matchLabels":{"reads":"yes"}}]}}`)

	for name, revocation := range map[string]struct {
		path func(member *server) string
		code string
	}{
		"token":   {func(member *server) string { return tokensPath + "/" + oauth.ObjectName(member.Token) }, "401"},
		"user":    {func(*server) string { return usersPath + "/user" }, "401"},
		"group":   {func(*server) string { return groupsPath + "/group" }, "403"},
		"binding": {func(*server) string { return bindingsPath("shop") + "/reader-binding" }, "403"},
		"role":    {func(*server) string { return rbacPath + "/clusterroles/part" }, "403"},
	} {
		s.Do(t, "POST "+rbacPath+"/clusterroles",
			`{"metadata":{"name":"part","labels":{"reads":"yes"}},"rules":[{"verbs":["list","watch"],"apiGroups":[""],"resources":["configmaps"]}]}`)

		member := far.holding(s.newUser(t, name).Token)
		s.create(t, groupsPath, `{"metadata":{"name":"`+name+`"},"users":["`+name+`"]}`)
		s.create(t, bindingsPath("shop"), servicetest.Binding("reader", "Group", name))

		watch := member.watch(t, shopMaps+"?watch=true&resourceVersion="+member.get(t, shopMaps).Version())
		s.create(t, shopMaps, servicetest.Named("before-"+name))
		watch.expect(t, "ADDED before-"+name)

		s.delete(t, revocation.path(member))

		if got := member.Do(t, "GET "+shopMaps, "").Get("code"); got != revocation.code {
			t.Errorf("after the %s was deleted, a list gave %q", name, got)
		}

		s.create(t, shopMaps, servicetest.Named("after-"+name))
		watch.expectFailure(t, revocation.code)
	}
}

func TestAReadThatWaitsForAVersionIsAuthorizedInIt(t *testing.T) {
	t.Parallel()

	s := serve(t)
	member := s.newUser(t, "member")
	s.create(t, projectsPath, servicetest.Named("shop"))
	s.create(t, shopSecrets, servicetest.Named("a"))

	const rounds = 5 // in case the revocation overtakes the reads

	for round := range rounds {
		s.grant(t, "shop", "edit", "member")

		rotation := "resourceVersion=" + (s.Latest(t).Position + 2).String()
		reads := []string{"/a?", "?", "?watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&"}

		servicetest.Concurrently(t, len(reads)+1, func(i int) {
			if i < len(reads) {
				member.refused(t, "GET "+shopSecrets+reads[i]+rotation, "")
			} else {
				s.delete(t, bindingsPath("shop")+"/edit-member")
				s.patch(t, shopSecrets+"/a", fmt.Sprintf(`{"stringData":{"pin":"%d"}}`, round))
			}
		})
	}
}

func TestASlowWatchIsNotSentWhatHappenedWhileItsAccessWasGone(t *testing.T) {
	t.Parallel()

	s := serve(t)
	member := s.newUser(t, "member")
	s.create(t, projectsPath, servicetest.Named("shop"))
	s.grant(t, "shop", "view", "member")

	watch := member.watch(t, shopMaps+"?watch=true")

	for i := range 16 { // more than the connection buffers
		s.create(t, shopMaps, padded(fmt.Sprint("large-", i), 900_000))
	}

	s.delete(t, bindingsPath("shop")+"/view-member")
	s.create(t, shopMaps, servicetest.Named("between"))
	s.grant(t, "shop", "view", "member")

	event := watch.next(t)
	for strings.HasPrefix(event.Get("object.metadata.name"), "large-") {
		event = watch.next(t)
	}

	expectFields(t, event, fields{"type": "ERROR", "object.code": "410"})
}

func TestAnExpiredTokenEndsItsWatchAndIsCollected(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()

	brief := s.newToken(t, "admin", 4)
	brief.watch(t, configMaps+"?watch=true").expectFailure(t, "401")
	brief.Expect(t, http.StatusUnauthorized, "GET "+configMaps, "")

	s.Await(t, "the token to be collected", func(snapshot *state.Snapshot) bool {
		return snapshot.Get(events.Key{Resource: rbac.AccessTokens, Name: oauth.ObjectName(brief.Token)}) == nil
	})
}

func TestATokenDiesWithItsUser(t *testing.T) {
	t.Parallel()

	s := serve(t)
	first := s.newUser(t, "mate")
	expectFields(t, first.get(t, usersPath+"/~"), fields{"metadata.name": "mate"})

	s.delete(t, usersPath+"/mate")
	second := s.newUser(t, "mate")
	first.Expect(t, http.StatusUnauthorized, "GET "+usersPath+"/~", "")

	// The stored name of a token is no token, and only its holder may give it up.
	s.holding(oauth.ObjectName(second.Token)).Expect(t, http.StatusUnauthorized, "GET /api", "")
	second.refused(t, "DELETE "+tokensPath+"/"+oauth.ObjectName(s.Token), "")

	narrow := s.newToken(t, "mate", 3600, rbac.ScopeInfo)
	narrow.refused(t, "DELETE "+tokensPath+"/"+oauth.ObjectName(second.Token), "")
	narrow.delete(t, tokensPath+"/"+oauth.ObjectName(narrow.Token))

	second.delete(t, tokensPath+"/"+oauth.ObjectName(second.Token))
	second.Expect(t, http.StatusUnauthorized, "GET /api", "")
}

func TestProjectsAreListedAndWatchedByAccess(t *testing.T) {
	t.Parallel()

	s := serve(t)
	owner, guest := s.newUser(t, "owner"), s.newUser(t, "guest")
	watch := guest.watch(t, projectsPath+"?watch=true")
	before := s.Latest(t).Position

	created := owner.create(t, requestsPath, `{"metadata":{"name":"shop"},"displayName":"The shop"}`)
	expectFields(t, created, fields{"kind": "Project", `metadata.annotations.openshift\.io/requester`: "owner", "status.phase": "Active"})

	if written := s.Events(t, before); len(written) != 8 || written[0].Command != written[7].Command || written[7].Actor.Name != "owner" {
		t.Errorf("the request wrote %+v", written)
	}

	guest.Expect(t, http.StatusConflict, "POST "+requestsPath, servicetest.Named("shop"))
	guest.refused(t, "POST "+requestsPath, servicetest.Named("kube-mine"))
	guest.refused(t, "GET "+projectsPath+"/shop", "")
	guest.refused(t, "GET "+projectsPath+"/nowhere", "")

	if got := names(owner.get(t, projectsPath)) + "|" + names(guest.get(t, projectsPath)); got != "shop|" {
		t.Errorf("the owner and the guest see %q", got)
	}

	owner.create(t, bindingsPath("shop"), servicetest.Binding("view", "Group", "crew"))
	s.create(t, groupsPath, `{"metadata":{"name":"crew"},"users":["guest"]}`)
	watch.expect(t, "ADDED shop")

	renamed := owner.patch(t, projectsPath+"/shop", `{"metadata":{"annotations":{"openshift.io/display-name":"Ours"}}}`)
	expectFields(t, watch.expect(t, "MODIFIED shop"), fields{"object.metadata.resourceVersion": renamed.Version()})
	owner.Expect(t, http.StatusUnprocessableEntity, "PATCH "+projectsPath+"/shop", `{"metadata":{"annotations":{"openshift.io/requester":"guest"}}}`)

	owner.delete(t, bindingsPath("shop")+"/view-crew")
	watch.expect(t, "DELETED shop")

	then := projectsPath + "?resourceVersionMatch=Exact&resourceVersion=" + renamed.Version()
	if got := names(owner.get(t, then)) + "|" + names(guest.get(t, then)); got != "shop|" {
		t.Errorf("of the past, the owner and the former guest see %q", got)
	}

	expectFields(t, owner.delete(t, projectsPath+"/shop"), fields{"kind": "Status", "status": "Success"})
	expectFields(t, s.get(t, "/api/v1/namespaces/shop"), fields{"status.phase": "Terminating"})
}

func TestMembersSeeNoPastFromBeforeTheirAccess(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()
	first, second := s.newUser(t, "first"), s.newUser(t, "second")

	expectGone := func(caller *server, collection, version string) {
		t.Helper()
		caller.Expect(t, http.StatusGone, "GET "+collection+"?resourceVersionMatch=Exact&resourceVersion="+version, "")
		caller.watch(t, collection+"?watch=true&resourceVersion="+version).expectFailure(t, "410")
	}

	first.create(t, requestsPath, servicetest.Named("shop"))
	first.create(t, shopSecrets, `{"metadata":{"name":"a"},"stringData":{"pin":"old"}}`)
	old := first.create(t, shopSecrets, servicetest.Named("b")).Version()
	nextPage := first.get(t, shopSecrets+"?limit=1").Get("metadata.continue")
	first.patch(t, shopSecrets+"/a", `{"stringData":{"pin":"new"}}`)
	first.grant(t, "shop", "edit", "second")

	first.watch(t, shopSecrets+"?watch=true&resourceVersion="+old).expect(t, "MODIFIED a")
	expectGone(second, shopSecrets, old)
	second.Expect(t, http.StatusGone, "GET "+shopSecrets+"?limit=1&continue="+nextPage, "")

	// Not even a project's admin, who has the history verb, sees an earlier project of the same name.
	earlier := first.create(t, shopMaps, servicetest.Named("private")).Version()
	first.delete(t, projectsPath+"/shop")
	s.Await(t, "the teardown", func(snapshot *state.Snapshot) bool {
		return snapshot.Get(events.Key{Resource: "namespaces", Name: "shop"}) == nil
	})
	second.create(t, requestsPath, servicetest.Named("shop"))
	expectGone(second, shopMaps, earlier)
	second.refused(t, "GET /history/v1/events", "")

	if got := names(s.get(t, shopMaps+"?resourceVersionMatch=Exact&resourceVersion="+earlier)); got != "private" {
		t.Errorf("the cluster's administrator sees %q", got)
	}
}

func TestTheOlderPastTakesTheHistoryVerb(t *testing.T) {
	t.Parallel()

	s := serve(t)
	owner, reader := s.newUser(t, "owner"), s.newUser(t, "reader")
	owner.create(t, requestsPath, servicetest.Named("shop"))
	owner.grant(t, "shop", "view", "reader")

	then := "GET " + shopMaps + "?resourceVersionMatch=Exact&resourceVersion=" + owner.create(t, shopMaps, servicetest.Named("a")).Version()
	owner.delete(t, shopMaps+"/a")
	reader.Expect(t, http.StatusOK, then, "")

	s.Exec(t, `update events set time = time - interval '6 minutes'`)
	later := s.another()

	later.holding(reader.Token).Expect(t, http.StatusGone, then, "")
	later.holding(owner.Token).Expect(t, http.StatusOK, then, "")
}

func TestImpersonationIsAuthorizedAndRecorded(t *testing.T) {
	t.Parallel()

	s := serve(t)
	owner := s.newUser(t, "owner")
	owner.create(t, requestsPath, servicetest.Named("shop"))

	owner.refused(t, "GET "+shopMaps, "", "Impersonate-User: admin")
	owner.refused(t, "GET "+shopMaps, "", "Impersonate-User: system:serviceaccount:default:robot")
	owner.refused(t, "GET "+shopMaps, "", "Impersonate-User: system:serviceaccount:shop:robot", "Impersonate-Group: system:cluster-admins")
	owner.get(t, "/api", "Impersonate-User: system:serviceaccount:shop:robot")
	s.refused(t, "GET "+configMaps, "", "Impersonate-User: owner")

	before := s.Latest(t).Position
	s.create(t, shopMaps, servicetest.Named("a"), "Impersonate-User: owner")

	if got := s.get(t, "/history/v1/events?after="+before.String()).Get("actor"); got != `{"name":"owner","impersonator":"admin"}` {
		t.Errorf("the event's actor is %s", got)
	}
}
