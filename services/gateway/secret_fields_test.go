package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/decklog/decklog/services/servicetest"
)

const shopRoutes = "/apis/route.openshift.io/v1/namespaces/shop/routes"

// securedRoute returns a route as kubectl applies it, and a line of its key.
func securedRoute(t *testing.T, host string) (body, secret string) {
	t.Helper()

	certificate, key, err := cert.GenerateSelfSignedCertKey("*.example.com", nil, nil)
	servicetest.Check(t, err)

	spec := fmt.Sprintf(`"spec":{"host":%q,"to":{"name":"web"},"tls":{"certificate":%q,"key":%q}}`, host, certificate, key)

	return fmt.Sprintf(`{"metadata":{"name":"a","annotations":{"kubectl.kubernetes.io/last-applied-configuration":%q}},%s}`,
		"{"+spec+"}", spec), strings.Split(string(key), "\n")[10]
}

func TestHistoryShowsARouteAndHidesItsKey(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, requestsPath, servicetest.Named("shop"))
	first, firstKey := securedRoute(t, "a.example.com")
	second, secondKey := securedRoute(t, "b.example.com")
	bare := s.create(t, shopRoutes, `{"metadata":{"name":"a"},"spec":{"host":"a.example.com","to":{"name":"web"}}}`).Version()
	at := s.patch(t, shopRoutes+"/a", first).Version()
	changed := s.patch(t, shopRoutes+"/a", second).Version()

	const question = "kind=route&namespace=shop&name=a"

	hides := func(where, text string) {
		t.Helper()

		if strings.Contains(text, firstKey) || strings.Contains(text, secondKey) {
			t.Errorf("a key is in %s", where)
		}
	}

	for _, answer := range []reply{
		s.get(t, "/history/v1/log?"+question), s.get(t, "/history/v1/diff?"+question+"&from="+at), s.get(t, "/history/v1/blame?"+question),
		s.revert(t, changed+"&dryRun=true"), s.restore(t, question+"&dryRun=true&at="+bare), s.restore(t, question+"&at="+at),
	} {
		if hides(answer.Body, answer.Body); !strings.Contains(answer.Body, `"spec.tls.key"`) || !strings.Contains(answer.Body, `"b.example.com"`) {
			t.Errorf("want the key's path and the host's value, got %s", answer.Body)
		}
	}

	hides("the replay", s.get(t, replay).Body)
	hides("Postgres", s.dump(t))
}

func TestAnOldKeyTakesWhatAnOldSecretDoes(t *testing.T) {
	t.Parallel()

	s := serve(t)
	owner := s.newUser(t, "owner")
	owner.create(t, requestsPath, servicetest.Named("shop"))
	first, oldKey := securedRoute(t, "a.example.com")
	second, _ := securedRoute(t, "a.example.com")

	owner.create(t, shopMaps, coloured("a", "red"))
	at := owner.create(t, shopRoutes, first).Version()
	rotated := owner.patch(t, shopRoutes+"/a", second).Version()
	moved := owner.patch(t, shopRoutes+"/a", `{"spec":{"host":"b.example.com"}}`).Version()
	owner.patch(t, shopMaps+"/a", coloured("a", "blue"))

	s.Exec(t, `update events set time = time - interval '6 minutes'`)
	s = s.another()
	owner = s.holding(owner.Token)

	for _, path := range []string{shopRoutes, shopRoutes + "/a", shopRoutes + "?fieldSelector=spec.host=a.example.com"} {
		then := owner.get(t, "/at/"+at+path)
		if strings.Contains(then.Body, oldKey) || !strings.Contains(then.Body, "a.example.com") ||
			!strings.Contains(then.Header.Get("Warning"), "history on secrets") {
			t.Errorf("want the route less its key, and a warning; got %v %s", then.Header, then.Body)
		}

		if !strings.Contains(s.get(t, "/at/"+at+path).Body, oldKey) {
			t.Errorf("the cluster's administrator does not get the key from %s", path)
		}
	}

	expectFields(t, owner.watch(t, "/at/"+at+shopRoutes+"?watch=true").expect(t, "ADDED a"), fields{"object.spec.tls.key": ""})
	owner.watch(t, shopRoutes+"?watch=true&resourceVersion="+at).expectFailure(t, "410")
	owner.Expect(t, http.StatusGone, "GET "+shopRoutes+"?resourceVersionMatch=Exact&resourceVersion="+at, "")

	for _, options := range []string{"", "&dryRun=true", "&force=true"} {
		owner.cannotUndo(t, http.StatusForbidden, restoring+"kind=route&namespace=shop&name=a&at="+at+options, "history on secrets")
		owner.cannotUndo(t, http.StatusForbidden, reverting+rotated+options, "history on secrets")
	}

	expectFields(t, owner.restore(t, "kind=ns&name=shop&at="+at),
		fields{"objects.#.resource": `["configmaps"]`, `warnings.#(%"routes*left out*")#|#`: "1"})

	// What leaves the key as it is takes no more than history on routes.
	owner.revert(t, moved)
	expectFields(t, owner.get(t, shopRoutes+"/a"), fields{"spec.host": "a.example.com"})
}

func TestARouteNamesOnlyASecretThatItsAuthorMayRead(t *testing.T) {
	t.Parallel()

	const body = `{"metadata":{"name":"a"},"spec":{"to":{"name":"web"},"tls":{"externalCertificate":{"name":"pair"}}}}`

	s := serve(t)
	author := s.newUser(t, "author")
	s.create(t, requestsPath, servicetest.Named("shop"))
	s.create(t, rbacPath+"/clusterroles",
		`{"metadata":{"name":"router"},"rules":[{"verbs":["*"],"apiGroups":["route.openshift.io"],"resources":["routes"]}]}`)
	s.grant(t, "shop", "router", "author")

	author.refused(t, "POST "+shopRoutes, body)
	s.create(t, shopRoutes, body)
	author.patch(t, shopRoutes+"/a", `{"spec":{"path":"/shop"}}`)
}
