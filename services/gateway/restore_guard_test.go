package gateway_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/servicetest"
)

func TestNoTokenComesBackOrWorksAgain(t *testing.T) {
	t.Parallel()

	s := serve(t)
	user := s.newUser(t, "ann")
	issued := s.head(t)
	token := s.Events(t, s.Latest(t).Position-1)[0].Name

	// With no controller the token outlives its user, and only the uid stands in its way.
	s.delete(t, usersPath+"/ann")
	s.revert(t, s.head(t))
	user.Expect(t, http.StatusUnauthorized, "GET /api", "")
	s.delete(t, usersPath+"/ann")
	s.restore(t, "kind=user&name=ann&at="+issued)
	user.Expect(t, http.StatusUnauthorized, "GET /api", "")

	s.delete(t, tokensPath+"/"+token)
	s.cannotUndo(t, http.StatusBadRequest, reverting+s.head(t), "cannot be restored")
	s.cannotUndo(t, http.StatusBadRequest, restoring+"kind=oauthaccesstokens&name="+token+"&at="+issued, "cannot be restored")

	hidden := 0

	for _, event := range s.Events(t, 0) {
		if s.Store.Registry().Must(event.Resource).Hidden {
			hidden++

			s.cannotUndo(t, http.StatusBadRequest, reverting+event.Position.String(), "cannot be restored")
			s.cannotUndo(t, http.StatusNotFound, restoring+"kind="+event.Resource+"&name="+event.Name+"&at="+issued, "no kind")
		}
	}

	if hidden == 0 {
		t.Error("the log has no event of a hidden kind to try")
	}
}

func TestAMemberUndoesNothingOfAnotherProjectOrAnEarlierOne(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()
	first, second := s.newUser(t, "first"), s.newUser(t, "second")
	second.create(t, requestsPath, servicetest.Named("own"))
	first.create(t, requestsPath, servicetest.Named("shop"))
	at := first.create(t, shopMaps, `{"metadata":{"name":"plans"},"data":{"x":"merger"}}`).Version()
	changed := first.patch(t, shopMaps+"/plans", `{"data":{"x":"none"}}`).Version()

	isShutOut := func(caller *server) {
		t.Helper()

		for _, options := range []string{"", "&dryRun=true", "&force=true"} {
			for _, line := range []string{
				restoring + "kind=cm&namespace=shop&name=plans&at=" + at, restoring + "kind=cm&namespace=shop&name=none&at=" + at,
				restoring + "kind=cm&namespace=shop&at=" + at, restoring + "kind=ns&name=shop&at=" + at,
			} {
				caller.cannotUndo(t, http.StatusForbidden, line+options, "")
			}

			if body := caller.cannotUndo(t, http.StatusForbidden, reverting+changed+options, "").Body; strings.Contains(body, "shop") ||
				strings.Contains(body, "plans") || strings.Contains(body, "configmaps") {
				t.Errorf("the refusal says what is at the position: %s", body)
			}
		}
	}

	isShutOut(second)
	first.grant(t, "shop", "admin", "second")
	isShutOut(second)
	expectFields(t, first.restore(t, "kind=ns&name=shop&at="+at), fields{"objects.#.name": `["plans"]`})

	s.tearDownShop(t)
	second.create(t, requestsPath, servicetest.Named("shop"))
	isShutOut(first)
	isShutOut(second)

	// Nor does an administrator hand it over unawares.
	s.cannotUndo(t, http.StatusConflict, restoring+"kind=ns&name=shop&at="+at, "--force")
	s.cannotUndo(t, http.StatusConflict, reverting+changed, "--force")
	s.restore(t, "kind=cm&namespace=shop&name=plans&force=true&at="+at)
}

func TestUndoingShowsNoSecretValue(t *testing.T) {
	t.Parallel()

	s := serve(t)
	owner := s.newUser(t, "owner")
	owner.create(t, requestsPath, servicetest.Named("shop"))

	holding := func(value string) string {
		return `{"metadata":{"name":"a","annotations":{"note":"` + value + `",` +
			`"kubectl.kubernetes.io/last-applied-configuration":"{\"pin\":\"` + value + `\"}"}},"stringData":{"pin":"` + value + `"}}`
	}
	at := owner.create(t, shopSecrets, holding("hush-1")).Version()
	second := owner.patch(t, shopSecrets+"/a", holding("hush-2")).Version()
	third := owner.patch(t, shopSecrets+"/a", holding("hush-3")).Version()
	query := "kind=secret&namespace=shop&name=a&at=" + at

	owner.cannotUndo(t, http.StatusForbidden, restoring+query, "history")
	owner.cannotUndo(t, http.StatusForbidden, reverting+third, "history")
	expectFields(t, owner.restore(t, "kind=ns&name=shop&prune=true&at="+at), fields{"objects": "[]", `warnings.#(%"*secrets*")#|#`: "1"})

	for _, answer := range []reply{
		s.cannotUndo(t, http.StatusConflict, reverting+second, "data.pin"),
		s.revert(t, third+"&dryRun=true"), s.restore(t, query+"&dryRun=true"),
		s.restore(t, "kind=ns&name=shop&dryRun=true&at="+at), s.restore(t, query), s.revert(t, s.head(t)),
	} {
		if !strings.Contains(answer.Body, "data.pin") || strings.Contains(answer.Body, "hush") ||
			strings.Contains(answer.Body, base64.StdEncoding.EncodeToString([]byte("hus"))) {
			t.Errorf("want the key and no value, got %s", answer.Body)
		}
	}

	for _, event := range s.Events(t, 0) {
		if event.Type == events.Restored && !event.Sealed {
			t.Errorf("event %d is not sealed", event.Position)
		}
	}
}

func TestUndoingTakesTheRightsOfEachWrite(t *testing.T) {
	t.Parallel()

	const roles = rbacPath + "/namespaces/shop/roles"

	s := serve(t)
	owner, auditor := s.newUser(t, "owner"), s.newUser(t, "auditor")
	owner.create(t, requestsPath, servicetest.Named("shop"))
	s.create(t, rbacPath+"/clusterroles",
		`{"metadata":{"name":"audit"},"rules":[{"apiGroups":[""],"resources":["configmaps"],"verbs":["get","list","history"]}]}`)
	s.grant(t, "shop", "audit", "auditor")

	s.create(t, shopMaps, coloured("changed", "red"))
	s.create(t, shopMaps, servicetest.Named("deleted"))
	s.create(t, roles, `{"metadata":{"name":"all"},"rules":[{"apiGroups":["*"],"resources":["*"],"verbs":["*"]}]}`)
	s.grant(t, "shop", "cluster-admin", "nobody")
	at := "&namespace=shop&at=" + s.head(t)
	s.patch(t, shopMaps+"/changed", coloured("changed", "blue"))
	s.delete(t, shopMaps+"/deleted")
	s.create(t, shopMaps, servicetest.Named("newer"))
	s.patch(t, roles+"/all", `{"rules":[]}`)
	s.delete(t, bindingsPath("shop")+"/cluster-admin-nobody")

	for _, options := range []string{"", "&dryRun=true"} {
		for name, verb := range map[string]string{"changed": "update", "deleted": "create", "newer": "delete"} {
			auditor.cannotUndo(t, http.StatusForbidden, restoring+"kind=cm&prune=true&name="+name+at+options, "cannot "+verb)
		}

		for _, line := range []string{restoring + "kind=role" + at, restoring + "kind=rolebinding" + at, reverting + s.head(t)} {
			owner.cannotUndo(t, http.StatusForbidden, line+options, "not currently held")
		}
	}
}

// A project can be replaced between a gateway's reading of its past and the handler's decision.
func TestTheHandlerGuardsARestoreByItself(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()
	owner := s.newUser(t, "owner")
	owner.create(t, requestsPath, servicetest.Named("shop"))
	owner.create(t, shopMaps, servicetest.Named("a"))

	key, snapshot := events.Key{Resource: "configmaps", Namespace: "shop", Name: "a"}, s.Latest(t)
	restoration := engine.Restoration{At: snapshot.Position, Objects: []engine.Earlier{{Key: key, Before: snapshot.Get(key).JSON}}}
	command, err := restoration.Command("")
	servicetest.Check(t, err)

	command.Credential = &events.Credential{Token: oauth.ObjectName(owner.Token)}
	decide := func() *engine.Decision {
		return engine.Decide(s.Store.Registry(), command.Issued(time.Now()), s.Latest(t))
	}

	owner.delete(t, shopMaps+"/a")

	if decision := decide(); len(decision.Events) != 1 {
		t.Errorf("in the same project, the outcome is %+v", decision.Outcome)
	}

	s.tearDownShop(t)
	owner.create(t, requestsPath, servicetest.Named("shop"))

	if refusal := decide().Outcome.Refusal; refusal == nil || refusal.Code != http.StatusForbidden {
		t.Errorf("in a later project, the refusal is %v", refusal)
	}
}

func TestAClusterReaderLearnsNoNameOfAnEarlierProjectByRestoring(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()
	reader := s.newUser(t, "reader")
	s.create(t, rbacPath+"/clusterrolebindings", servicetest.Binding("cluster-reader", "User", "reader"))
	s.create(t, requestsPath, servicetest.Named("shop"))
	at := "&force=true&at=" + s.create(t, shopMaps, servicetest.Named("plans")).Version()
	s.tearDownShop(t)
	reader.create(t, requestsPath, servicetest.Named("shop"))

	for _, query := range []string{
		"kind=cm&namespace=shop&name=plans", "kind=cm&namespace=shop&name=none", "kind=sa&namespace=shop", "kind=ns&name=shop",
	} {
		reader.cannotUndo(t, http.StatusForbidden, restoring+query+at, "too early")
	}
}
