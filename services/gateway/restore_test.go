package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/servicetest"
)

const restoring = "POST /history/v1/restore?"

func (s *server) restore(t *testing.T, query string, headers ...string) reply {
	t.Helper()

	return s.Expect(t, http.StatusOK, restoring+query, "", headers...)
}

// cannotUndo expects a refusal that says why, and writes nothing.
func (s *server) cannotUndo(t *testing.T, code int, line, cause string) reply {
	t.Helper()
	defer s.forbidWrites(t)()

	refusal := s.Expect(t, code, line, "")
	if !strings.Contains(refusal.Get("message"), cause) {
		t.Errorf("%s: got %s, want %q", line, refusal.Body, cause)
	}

	return refusal
}

func (s *server) tearDownShop(t *testing.T) {
	t.Helper()
	s.delete(t, projectsPath+"/shop")
	s.Await(t, "the teardown", func(snapshot *state.Snapshot) bool {
		return snapshot.Get(events.Key{Resource: "namespaces", Name: "shop"}) == nil
	})
}

func ownedMap(name string, owner reply) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q}]}}`,
		name, owner.Get("metadata.name"), owner.Get("metadata.uid"))
}

func (s *server) applyData(t *testing.T, manager, data string) reply {
	t.Helper()

	applied := s.Do(t, "PATCH "+configMaps+"/a?fieldManager="+manager,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":`+data+`}`, asApply)
	if applied.Code >= http.StatusMultipleChoices {
		t.Fatalf("%s cannot apply %s: %s", manager, data, applied.Body)
	}

	return applied
}

func TestARestoreDoesWhatItsDryRunShowsAndApplyGoesOn(t *testing.T) {
	t.Parallel()

	s := serve(t)
	first := s.applyData(t, "ci", `{"x":"1","y":"1"}`)
	s.patch(t, configMaps+"/a", `{"data":{"x":"2","z":"2"}}`)
	query := "kind=cm&namespace=default&name=a&at=" + first.Version()

	unwritten := s.forbidWrites(t)
	preview := s.restore(t, query+"&dryRun=true")
	unwritten()

	before := s.Latest(t).Position
	done := s.restore(t, query, "Decklog-Reason: bad edit")
	expectFields(t, done, fields{
		"objects": preview.Get("objects"), "objects.0.changes.#.path": `["data.x","data.z"]`, "position": s.head(t),
	})

	if event := s.Events(t, before)[0]; event.Type != events.Restored || event.Reason != "bad edit" || event.Actor.Name != "admin" {
		t.Errorf("the event is %+v", event)
	}

	expectFields(t, s.restore(t, query), fields{"objects": "[]", "position": ""})
	expectFields(t, s.applyData(t, "ci", `{"x":"3"}`), fields{"data": `{"x":"3"}`, "metadata.uid": first.Get("metadata.uid")})

	s.delete(t, configMaps+"/a")
	expectFields(t, s.restore(t, query), fields{"objects.0.op": "added"})

	if again := s.applyData(t, "ci", `{"x":"4"}`); again.Get("data") != `{"x":"4"}` || again.Get("metadata.uid") == first.Get("metadata.uid") {
		t.Errorf("the deleted object came back as %s", again.Body)
	}
}

func TestARestoreLosesNothingOutsideItAndRevivesNoClient(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, "/apis/oauth.openshift.io/v1/oauthclients", `{"metadata":{"name":"app"},"secret":"leaked"}`)
	at := "&at=" + s.create(t, secrets, servicetest.Named("keep")).Version()

	s.patch(t, secrets+"/keep", ownedMap("keep", s.create(t, configMaps, servicetest.Named("newer"))))
	s.cannotUndo(t, http.StatusConflict, restoring+"kind=cm&namespace=default&prune=true"+at, "outside this restore")
	s.cannotUndo(t, http.StatusBadRequest, restoring+"kind=oauthclient&name=app"+at, "cannot be restored")

	s.create(t, secrets, `{"metadata":{"name":"sh.helm.release.v1.web.v2"},"type":"helm.sh/release.v1"}`)

	if warnings := s.restore(t, "kind=ns&name=default&dryRun=true"+at).Get("warnings"); !strings.Contains(warnings, "Helm") {
		t.Errorf("the warnings are %s", warnings)
	}

	expectFields(t, s.restore(t, "kind=ns&name=default&prune=true"+at), fields{"objects.#": "3"})
	expectFields(t, s.get(t, secrets+"/keep"), fields{"metadata.ownerReferences": ""})
}

func TestARestoredNamespaceListsAsItDidThen(t *testing.T) {
	t.Parallel()

	s, random := serve(t), rand.New(rand.NewPCG(7, 7))
	s.defineWidgets(t)
	s.create(t, projectsPath, servicetest.Named("shop"))

	contents := func() string {
		var all strings.Builder

		for _, path := range []string{configMaps, secrets, widgets, shopMaps, bindingsPath("shop")} {
			all.WriteString(s.get(t, path).Get("items.#.[metadata.name,metadata.labels,roleRef]"))
		}

		return all.String()
	}
	stood, moments := map[string]string{}, make([]string, 0, 25)

	for range 25 {
		for range 4 {
			s.writeAtRandom(t, random)
		}

		moments, stood[s.head(t)] = append(moments, s.head(t)), contents()
		at := moments[random.IntN(len(moments))]

		for _, namespace := range []string{"default", "shop"} {
			s.restore(t, "kind=ns&prune=true&name="+namespace+"&at="+at)
		}

		if got := contents(); got != stood[at] {
			t.Fatalf("restored to %s, the contents are\n%s\nand were\n%s", at, got, stood[at])
		}
	}
}

func TestADeletedProjectComesBackWithItsOwnersAndNoToken(t *testing.T) {
	t.Parallel()

	const accounts = "/api/v1/namespaces/shop/serviceaccounts"

	s := serve(t)
	s.cluster.Controller()
	owner := s.newUser(t, "owner")
	owner.create(t, requestsPath, servicetest.Named("shop"))
	owner.create(t, shopMaps, ownedMap("child", owner.create(t, shopMaps, servicetest.Named("parent"))))
	owner.create(t, accounts, servicetest.Named("robot"))
	robot := s.holding(owner.create(t, accounts+"/robot/token", `{"spec":{}}`).Get("status.token"))
	robot.get(t, "/api")

	at := s.head(t)
	s.tearDownShop(t)
	owner.refused(t, restoring+"kind=ns&name=shop&at="+at, "")
	s.Expect(t, http.StatusNotFound, restoring+"kind=cm&namespace=shop&name=child&at="+at, "")
	s.restore(t, "kind=ns&name=shop&at="+at)

	expectFields(t, owner.get(t, shopMaps+"/child"),
		fields{"metadata.ownerReferences.0.uid": owner.get(t, shopMaps+"/parent").Get("metadata.uid")})
	expectFields(t, s.get(t, "/api/v1/namespaces/shop"), fields{"status.phase": "Active"})
	owner.get(t, accounts+"/robot")
	robot.Expect(t, http.StatusUnauthorized, "GET /api", "")
}

func TestARestoreRepairsOrDropsAnOwnerReference(t *testing.T) {
	t.Parallel()

	s := serve(t)
	query := "kind=cm&namespace=default&name=child&at=" +
		s.create(t, configMaps, ownedMap("child", s.create(t, configMaps, servicetest.Named("parent")))).Version()
	s.delete(t, configMaps+"/parent")

	expectFields(t, s.restore(t, query), fields{`warnings.#(%"*owner configmaps/parent*")#|#`: "1"})
	expectFields(t, s.get(t, configMaps+"/child"), fields{"metadata.ownerReferences": ""})

	successor := s.create(t, configMaps, servicetest.Named("parent"))
	s.restore(t, query)
	expectFields(t, s.get(t, configMaps+"/child"), fields{"metadata.ownerReferences.0.uid": successor.Get("metadata.uid")})
}

func TestARestoreKeepsStatusAndAsksForNoSync(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.post(t, applications, application(`"name":"a"`, "", "one"))
	at := s.patch(t, asKubernetes+"/a", `{"operation":{"sync":{"revision":"x"}},"status":{"sync":{"status":"Synced"}}}`).Version()
	s.patch(t, asKubernetes+"/a", `{"operation":null,"spec":{"project":"other"},"status":{"sync":{"status":"OutOfSync"}}}`)

	s.restore(t, "kind=app&namespace=argocd&name=a&at="+at)
	expectFields(t, s.get(t, asKubernetes+"/a"), fields{"spec.project": "default", "operation": "", "status.sync.status": "OutOfSync"})
}

func TestARestoreIsWholeOrRefusedWithItsCause(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, coloured("a", "red"))
	s.create(t, configMaps, `{"metadata":{"name":"held","finalizers":["example.com/hold"]}}`)
	at := "&at=" + s.create(t, configMaps, `{"metadata":{"name":"z"},"data":{"x":"1"}}`).Version()
	s.patch(t, configMaps+"/a", coloured("a", "blue"))
	s.patch(t, configMaps+"/z", `{"data":{"x":"2"},"immutable":true}`)
	s.create(t, configMaps, servicetest.Named("newer"))

	const inDefault = restoring + "kind=cm&namespace=default"

	s.cannotUndo(t, http.StatusUnprocessableEntity, inDefault+at, "immutable")
	s.delete(t, configMaps+"/z")
	expectFields(t, s.restore(t, "kind=ns&name=default"+at), fields{
		"objects.#.name": `["a","z"]`, "warnings": `["newer configmaps are kept (1); --prune removes them"]`,
	})

	s.delete(t, configMaps+"/held")
	s.cannotUndo(t, http.StatusConflict, inDefault+"&name=held"+at, "being deleted")
	s.cannotUndo(t, http.StatusNotFound, inDefault+"&name=newer"+at, "--prune")
	s.cannotUndo(t, http.StatusNotFound, restoring+"kind=ns&name=default&prune=true&at=0", "did not exist")
	s.cannotUndo(t, http.StatusBadRequest, inDefault, "needs kind, and at")
	s.cannotUndo(t, http.StatusBadRequest, inDefault+"&at=soon", "no moment")
	s.cannotUndo(t, http.StatusBadRequest, inDefault+"&dryrun=true"+at, "no parameter")
	s.cannotUndo(t, http.StatusBadRequest, restoring+"kind=ns&prune=true"+at, "needs a name")
	s.Expect(t, http.StatusBadRequest, inDefault+at, `{"dryRun":true}`)
	expectFields(t, s.restore(t, "kind=cm&namespace=default&name=newer&prune=true"+at), fields{"objects.0.op": "removed"})
}

func TestARestoreTooLargeForOneCommandWritesNothing(t *testing.T) {
	t.Parallel()

	s := serve(t)
	empty := s.head(t)

	for i := range 8 {
		s.create(t, configMaps, padded(fmt.Sprint("large", i), 1_000_000))
	}

	large := s.head(t)
	s.delete(t, configMaps)
	s.cannotUndo(t, http.StatusRequestEntityTooLarge, restoring+"kind=ns&name=default&at="+large, "nothing was written")
	s.restore(t, "kind=cm&namespace=default&name=large7&at="+large)

	servicetest.Concurrently(t, 20, func(worker int) {
		for i := range 50 {
			s.create(t, secrets, servicetest.Named(fmt.Sprint("s", worker, "-", i)))
		}
	})

	full := s.head(t)
	s.cannotUndo(t, http.StatusRequestEntityTooLarge, restoring+"kind=ns&name=default&prune=true&at="+empty, "1000 objects")
	expectFields(t, s.restore(t, "kind=secrets&namespace=default&prune=true&at="+empty), fields{"objects.#": "1000"})
	expectFields(t, s.restore(t, "kind=secrets&namespace=default&at="+full), fields{"objects.#": "1000"})
}

func TestADefinitionIsRestoredAndThenItsObjects(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Controller()
	s.defineWidgets(t)
	s.create(t, widgets, `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"size":2}}`)
	at := "&at=" + s.patch(t, widgets+"/a/status", `{"status":{"size":2}}`).Version()
	s.delete(t, servicetest.Definitions+"/widgets.example.com")
	s.Await(t, "the definition to go", func(snapshot *state.Snapshot) bool {
		return s.Store.Registry().DefinitionOf(snapshot, "widgets.example.com") == nil
	})

	s.cannotUndo(t, http.StatusBadRequest, restoring+"kind=widgets.example.com&namespace=default&name=a"+at, "definition first")
	expectFields(t, s.restore(t, "kind=ns&name=default"+at),
		fields{"warnings": `["left out, until their definitions are restored: widgets.example.com"]`})

	s.restore(t, "kind=crd&name=widgets.example.com"+at)
	s.restore(t, "kind=ns&name=default"+at)
	expectFields(t, s.get(t, widgets+"/a"), fields{"spec.size": "2", "status": ""})
}
