package gateway_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

const generated = `{"metadata":{"generateName":"once-"}}`

func keyed(key string) string { return "Idempotency-Key: " + key }

// twice sends a request, and then its repeat to another gateway, which must answer the same and write nothing.
func (s *server) twice(t *testing.T, other *server, code int, line, body string, headers ...string) reply {
	t.Helper()

	headers = append(headers, keyed(fmt.Sprintf("%.200s", line)))
	first := s.Expect(t, code, line, body, headers...)

	defer s.forbidWrites(t)()

	second := other.Expect(t, code, line, body, headers...)
	// Harness gives each reply an id of its own, as its last field.
	if !strings.HasPrefix(second.Body, strings.Split(first.Body, `"correlationId"`)[0]) {
		t.Errorf("%s: got %.600s and then %.600s", line, first.Body, second.Body)
	}

	if got := first.Header.Get("Idempotent-Replayed") + "," + second.Header.Get("Idempotent-Replayed"); got != ",true" {
		t.Errorf("%s: the two replies are marked %q", line, got)
	}

	return first
}

func TestARepeatGetsTheFirstOutcomeInEveryDialect(t *testing.T) {
	t.Parallel()

	s := serveHarnessEntities(t)
	other := s.another()

	name := s.twice(t, other, 201, "POST "+configMaps, generated).Get("metadata.name")
	s.twice(t, other, 200, "PATCH "+configMaps+"/"+name, `[{"op":"add","path":"/data","value":{"a":"b"}}]`, asJSONPatch)
	s.twice(t, other, 200, "DELETE "+configMaps+"/"+name, "")
	s.twice(t, other, 201, "POST /oapi/v1/imagestreams", `{"metadata":{"name":"web","namespace":"default"}}`)
	s.twice(t, other, 201, "POST "+requestsPath, servicetest.Named("mine"))

	s.twice(t, other, 200, "POST "+applications, application(`"name":"shop"`, "default", "shop"))
	s.twice(t, other, 200, "DELETE "+applications+"/shop?cascade=false", "")
	s.twice(t, other, 200, "POST "+harnessOrgs+inAccount, `{"organization":{"identifier":"once","name":"Once"}}`,
		"X-Api-Key: "+s.Token)
	s.twice(t, other, 200, "DELETE "+harnessOrgs+"/once"+inAccount, "", "X-Api-Key: "+s.Token)

	s.withWebhooks(t).twice(t, other.holding(""), 200, "POST "+ownBuildAPI+hooks+password+"/github", pushedToWeb, asGitHub)
	s.twice(t, other, 201, "POST "+ownBuildAPI+"/buildconfigs/web/instantiatebinary", "the source")
	s.twice(t, other, 200, "POST /history/v1/revert?position="+s.create(t, configMaps, generated).Version(), "")
}

func TestARefusalIsAnOutcomeToo(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, servicetest.Named("taken"))
	s.Expect(t, http.StatusConflict, "POST "+configMaps, servicetest.Named("taken"), keyed("k"))
	s.delete(t, configMaps+"/taken")

	s.Expect(t, http.StatusConflict, "POST "+configMaps, servicetest.Named("taken"), keyed("k"))
	s.create(t, configMaps, servicetest.Named("taken"), keyed("another"))
}

func TestAKeyIsOneUsersAndForOneRequest(t *testing.T) {
	t.Parallel()

	s := serve(t)
	member := s.newUser(t, "member")
	s.grant(t, "default", "edit", "member")

	// A dry run leaves the key unused.
	member.create(t, configMaps+"?dryRun=All", generated, keyed("k"))

	first := member.create(t, configMaps, generated, keyed("k"))
	if s.create(t, configMaps, generated, keyed("k")).Version() == first.Version() {
		t.Error("another user was given the member's outcome")
	}

	if got := s.newToken(t, "member", 3600).create(t, configMaps, generated, keyed("k")); got.Body != first.Body {
		t.Errorf("with a new token, got %s", got.Body)
	}

	done := s.forbidWrites(t)

	for _, different := range [][2]string{
		{configMaps, servicetest.Named("other")}, {secrets, generated}, {configMaps + "?fieldManager=other", generated},
	} {
		got := member.Expect(t, http.StatusUnprocessableEntity, "POST "+different[0], different[1], keyed("k"))
		if !strings.Contains(got.Get("message"), "different request") {
			t.Errorf("got %s", got.Body)
		}
	}

	member.Expect(t, http.StatusBadRequest, "POST "+configMaps, generated, keyed(strings.Repeat("k", 256)))
	done()

	s.delete(t, bindingsPath("default")+"/edit-member")
	member.refused(t, "POST "+configMaps, generated, keyed("k"))
}

func TestARepeatIsAuthorizedWhereOnlyTheHandlerCanTell(t *testing.T) {
	t.Parallel()

	s := serve(t)
	member, body := s.newUser(t, "member"), application(`"name":"shop"`, "default", "shop")
	s.grant(t, "argocd", "admin", "member")
	member.Expect(t, http.StatusOK, "POST "+applications, body, keyed("k"))

	s.delete(t, bindingsPath("argocd")+"/admin-member")
	member.refused(t, "POST "+applications, body, keyed("k"))
}

func TestConcurrentRepeatsTakeEffectOnce(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Handler()

	gateways, made := []*server{s, s.another()}, make([]string, 32)
	servicetest.Concurrently(t, len(made), func(i int) {
		made[i] = gateways[i%2].create(t, configMaps, generated, keyed("k")).Get("metadata.name")
	})

	for stored, i := names(s.get(t, configMaps)), 0; i < len(made); i++ {
		if made[i] != stored {
			t.Errorf("request %d made %q, and there are %q", i, made[i], stored)
		}
	}
}

func TestARepeatOfSeveralCommandsSparesWhatCameSince(t *testing.T) {
	t.Parallel()

	const count = 250

	s := serve(t)
	servicetest.Concurrently(t, count, func(int) { s.create(t, configMaps, generated) })

	first := s.Expect(t, http.StatusOK, "DELETE "+configMaps, "", keyed("k"))
	s.create(t, configMaps, servicetest.Named("later"))

	defer s.forbidWrites(t)()

	if got := s.Expect(t, http.StatusOK, "DELETE "+configMaps, "", keyed("k")); names(got) != names(first) ||
		got.Get("items.#") != strconv.Itoa(count) {
		t.Errorf("the repeat lists %s objects", got.Get("items.#"))
	}
}

func TestKeysKeepNoSecretAndLastADay(t *testing.T) {
	t.Parallel()

	s := serve(t)
	age := func(interval string) {
		s.Exec(t, `update outcomes set deadline = deadline - interval '`+interval+`'`)
		servicetest.Check(t, s.Log.PruneOutcomes(t.Context()))
	}

	added := s.create(t, login.UsersPath, `{"name":"member","password":"correct horse battery"}`, keyed("user"))
	if !strings.Contains(added.Header.Get("Warning"), "ignored") {
		t.Errorf("got the warning %q", added.Header.Get("Warning"))
	}

	s.create(t, login.TokensPath, `{}`, keyed("token"))
	age("23 hours")

	if got := s.rows(t, "outcomes"); got != 1 {
		t.Errorf("%d outcomes are kept, want that of the token alone", got)
	}

	done := s.forbidWrites(t)
	s.Expect(t, http.StatusConflict, "POST "+login.TokensPath, `{}`, keyed("token"))
	done()

	age("2 hours")
	s.create(t, login.TokensPath, `{}`, keyed("token"))
}

func TestAnErasureReachesTheOutcomesThatQuoteItsObject(t *testing.T) {
	t.Parallel()

	s := serveHarnessEntities(t)
	orgs, byKey := "POST "+harnessOrgs+inAccount, "X-Api-Key: "+s.Token
	s.create(t, configMaps, servicetest.Named("pasted"))

	requests := []struct {
		line, body    string
		first, repeat int
	}{
		{orgs, `{"organization":{"identifier":"pasted","name":"hunter2"}}`, http.StatusOK, http.StatusGone},
		{"PATCH " + configMaps + "/pasted", `{"data":{"hunter2!":""}}`, http.StatusUnprocessableEntity, http.StatusGone},
		{"PATCH " + configMaps + "/pasted", `{"data":{"a":"hunter2"}}`, http.StatusOK, http.StatusGone},
		{orgs, `{"organization":{"identifier":"other","name":"hunter2"}}`, http.StatusOK, http.StatusOK},
	}

	for i, r := range requests {
		if got := s.Expect(t, r.first, r.line, r.body, byKey, keyed(strconv.Itoa(i))); !strings.Contains(got.Body, "hunter2") {
			t.Fatalf("%s quotes nothing: %s", r.line, got.Body)
		}
	}

	s.byKey(t, http.StatusOK, "PUT "+harnessOrgs+"/pasted"+inAccount, `{"organization":{"identifier":"pasted","name":"clean"}}`)
	s.delete(t, configMaps+"/pasted")

	org := s.get(t, harnessObjects+"/organizations").Get(`items.#(spec.name=="clean").metadata`)
	for _, object := range []string{
		"kind=configmaps&namespace=default&name=pasted&confirm=pasted",
		fmt.Sprintf("kind=organizations.harness.decklog.io&namespace=%s&name=%s&confirm=%[2]s",
			reply{Body: org}.Get("namespace"), reply{Body: org}.Get("name")),
	} {
		s.Expect(t, http.StatusOK, "POST /history/v1/erase?"+object, "")
	}

	defer s.forbidWrites(t)()

	for i, r := range requests {
		got := s.Expect(t, r.repeat, r.line, r.body, byKey, keyed(strconv.Itoa(i)))
		if strings.Contains(got.Body, "hunter2") != (r.repeat == http.StatusOK) {
			t.Errorf("the repeat of %s got %s", r.line, got.Body)
		}
	}

	if !s.Holds(t, `(select count(*) from outcomes where outcome = '') = 2`) {
		t.Error("the two outcomes have not been emptied, or others have")
	}
}
