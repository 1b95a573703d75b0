package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/servicetest"
)

// writeAtRandom creates, changes or deletes one of a few objects. Whether it is refused does not matter.
func (s *server) writeAtRandom(t *testing.T, random *rand.Rand) {
	t.Helper()

	collection := []string{configMaps, secrets, shopMaps, widgets, bindingsPath("shop")}[random.IntN(5)]
	name, colour := fmt.Sprint("n", random.IntN(3)), []string{"red", "blue"}[random.IntN(2)]

	switch choice := random.IntN(4); {
	case choice == 0:
		s.Do(t, "DELETE "+collection+"/"+name, "")
	case choice == 1:
		s.Do(t, "PATCH "+collection+"/"+name, coloured(name, colour))
	case collection == bindingsPath("shop"):
		s.Do(t, "POST "+collection, `{"metadata":{"name":"`+name+`"},"roleRef":{"kind":"ClusterRole","name":"view"}}`)
	case collection == widgets:
		s.Do(t, "POST "+collection, `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"`+name+`"}}`)
	default:
		s.Do(t, "POST "+collection, coloured(name, colour))
	}
}

func TestAMomentAnswersAsTheServerDidThen(t *testing.T) {
	t.Parallel()

	s, random := serve(t), rand.New(rand.NewPCG(5, 5))
	answers := map[string]string{}

	for step := range 120 {
		switch step {
		case 10:
			s.defineWidgets(t)
		case 20:
			s.create(t, projectsPath, servicetest.Named("shop"))
		case 30:
			s.post(t, applications, application(`"name":"guestbook"`, "", "one"))
		default:
			s.writeAtRandom(t, random)
		}

		for _, path := range []string{
			configMaps, configMaps + "/n1", "/api/v1/configmaps?labelSelector=colour=red", "/api/v1/configmaps?limit=2", secrets,
			widgets, projectsPath, "/apis/authorization.openshift.io/v1/namespaces/shop/rolebindings", "/apis",
			applications, applications + "/guestbook", asKubernetes,
		} {
			answers["/at/"+s.head(t)+path] = s.Do(t, "GET "+path, "").Body
		}
	}

	// One gateway remembers it all, and the other must read the log.
	for _, gateway := range []*server{s, s.another()} {
		for path, want := range answers {
			if got := gateway.Do(t, "GET "+path, "").Body; got != want {
				t.Fatalf("%s gives\n%s\nand gave\n%s", path, got, want)
			}
		}
	}
}

func TestAKindOutlivesItsDefinitionInThePast(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()
	s.defineWidgets(t)

	then := "/at/" + s.create(t, widgets, `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"}}`).Version()
	s.delete(t, servicetest.Definitions+"/widgets.example.com")
	s.Await(t, "the definition to go", func(snapshot *state.Snapshot) bool {
		return s.Store.Registry().DefinitionOf(snapshot, "widgets.example.com") == nil
	})

	s.Expect(t, http.StatusNotFound, "GET "+widgets, "")
	s.get(t, then+widgets+"/a")
	s.get(t, then+"/openapi/v3/apis/example.com/v1")
	s.Expect(t, http.StatusNotFound, "GET /openapi/v3/apis/example.com/v1", "")
}

func TestAMomentCanBeATimeAndIsPagedAndWatched(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, servicetest.Named("a"))
	s.create(t, configMaps, servicetest.Named("b"))

	position := s.Latest(t).Position
	then := "/at/" + s.Events(t, position-1)[0].Time.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)
	s.delete(t, configMaps+"/b")

	first := s.get(t, then+configMaps+"?limit=1")
	if second := s.get(t, then+configMaps+"?limit=1&continue="+first.Get("metadata.continue")); names(first)+names(second) != "ab" {
		t.Errorf("the pages are %s and %s", first.Body, second.Body)
	}

	if got := names(s.get(t, "/at/2000-01-01"+configMaps)) + "|" + names(s.get(t, "/at/0s"+configMaps)); got != "|a" {
		t.Errorf("before the log began and now, the names are %q", got)
	}

	watch := s.watch(t, then+configMaps+"?watch=true&timeoutSeconds=1")
	s.create(t, configMaps, servicetest.Named("c"))
	watch.expect(t, "ADDED a", "ADDED b")
	watch.expectEnd(t)

	s.watch(t, then+configMaps+"?watch=true&resourceVersion="+(position-1).String()).expectFailure(t, "410")
}

func TestThePastRefusesWritesAndWhatIsNoMoment(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, servicetest.Named("a"))
	defer s.forbidWrites(t)()

	now := "/at/" + s.head(t)

	for line, code := range map[string]int{
		"POST " + now + configMaps:                          http.StatusMethodNotAllowed,
		"DELETE " + now + configMaps + "/a":                 http.StatusMethodNotAllowed,
		"POST " + now + applications:                        http.StatusMethodNotAllowed,
		"GET /at/yesterday" + configMaps:                    http.StatusBadRequest,
		"GET /at/" + configMaps:                             http.StatusBadRequest,
		"GET /at/99999" + configMaps:                        http.StatusBadRequest,
		"GET /at/1" + configMaps + "?resourceVersion=99999": http.StatusBadRequest,
		"GET /at/1" + configMaps + "/%00%ff":                http.StatusNotFound,
		"GET /at/1/api/v1/namespaces/%00/configmaps":        http.StatusBadRequest,
		"GET " + now + replay:                               http.StatusNotFound,
		"GET " + now + now + configMaps:                     http.StatusNotFound,
		"GET " + now + "/version":                           http.StatusOK,
	} {
		s.Expect(t, code, line, servicetest.Named("b"))
	}

	s.holding("wrong").Expect(t, http.StatusUnauthorized, "GET /at/yesterday"+configMaps, "")
}

func TestMakingAProjectGivesAReaderOfEverythingNoEarlierOne(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()
	reader := s.newUser(t, "reader")
	s.create(t, rbacPath+"/clusterrolebindings", servicetest.Binding("cluster-reader", "User", "reader"))

	s.create(t, projectsPath, servicetest.Named("shop"))
	earlier := s.create(t, shopMaps, servicetest.Named("plans")).Version()
	s.tearDownShop(t)
	reader.create(t, requestsPath, servicetest.Named("shop"))

	s.Exec(t, `update events set time = time - interval '6 minutes'`)
	reader = s.another().holding(reader.Token)
	reader.refused(t, "GET /at/"+earlier+shopMaps+"/plans", "")

	if log := reader.get(t, "/history/v1/log?namespace=shop&kind=cm").Body; strings.Contains(log, "plans") {
		t.Errorf("the log has %s", log)
	}
}

func TestAnAccountsTokenBringsNoPastWithIt(t *testing.T) {
	t.Parallel()

	s := serve(t)
	late := s.newUser(t, "late")
	s.create(t, projectsPath, servicetest.Named("shop"))
	s.create(t, "/api/v1/namespaces/shop/serviceaccounts", servicetest.Named("ci"))
	s.create(t, bindingsPath("shop"), servicetest.Binding("edit", "ServiceAccount", "ci"))

	old := s.create(t, shopSecrets, `{"metadata":{"name":"a"},"stringData":{"pin":"old"}}`).Version()
	s.patch(t, shopSecrets+"/a", `{"stringData":{"pin":"new"}}`)
	s.grant(t, "shop", "edit", "late")

	account := s.holding(late.create(t, "/api/v1/namespaces/shop/serviceaccounts/ci/token", "{}").Get("status.token"))
	account.get(t, shopSecrets+"/a")
	account.refused(t, "GET /at/"+old+shopSecrets+"/a", "")
	account.Expect(t, http.StatusGone, "GET "+shopSecrets+"?resourceVersionMatch=Exact&resourceVersion="+old, "")
}

func TestAMomentIsShownUnderTodaysPolicy(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()
	first, second := s.newUser(t, "first"), s.newUser(t, "second")

	// Every way to read a collection and its object a.
	refusedAt := func(caller *server, version, collection string) {
		t.Helper()

		then := "/at/" + version + collection
		caller.refused(t, "GET "+then, "")
		caller.refused(t, "GET "+then+"/a", "")
		caller.refused(t, "GET /at/0s"+collection+"?resourceVersionMatch=Exact&resourceVersion="+version, "")
	}

	first.create(t, requestsPath, servicetest.Named("shop"))
	old := first.create(t, shopSecrets, `{"metadata":{"name":"a"},"stringData":{"pin":"old"}}`).Version()
	first.patch(t, shopSecrets+"/a", `{"stringData":{"pin":"new"}}`)
	refusedAt(second, old, shopSecrets)

	first.grant(t, "shop", "edit", "second")
	refusedAt(second, old, shopSecrets)
	second.watch(t, "/at/"+old+shopSecrets+"?watch=true").expectFailure(t, "403")
	second.refused(t, "GET /at/"+old+applications, "")
	expectFields(t, first.get(t, "/at/"+old+shopSecrets+"/a"), fields{"data.pin": "b2xk"})

	// What someone could see then is no longer theirs to see.
	earlier := first.create(t, shopMaps, servicetest.Named("a")).Version()
	watch := second.watch(t, "/at/"+earlier+shopMaps+"?watch=true")
	watch.expect(t, "ADDED a")
	first.delete(t, bindingsPath("shop")+"/edit-second")
	watch.expectFailure(t, "403")
	refusedAt(second, earlier, shopMaps)

	if got := names(second.get(t, "/at/"+earlier+projectsPath)); got != "" {
		t.Errorf("a former member sees the projects %q", got)
	}

	s.tearDownShop(t)
	first.create(t, requestsPath, servicetest.Named("shop"))
	refusedAt(first, earlier, shopMaps)
	first.refused(t, "GET /at/"+earlier+projectsPath+"/shop", "")
	s.get(t, "/at/"+earlier+shopMaps+"/a")

	if got := names(first.get(t, "/at/"+earlier+projectsPath)); got != "" {
		t.Errorf("the owner of a later project of the same name sees %q", got)
	}
}
