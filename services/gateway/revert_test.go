package gateway_test

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

const reverting = "POST /history/v1/revert?position="

func (s *server) revert(t *testing.T, position string) reply {
	t.Helper()

	return s.Expect(t, http.StatusOK, reverting+position, "")
}

func TestARevertKeepsLaterChangesOrNamesThem(t *testing.T) {
	t.Parallel()

	s := serve(t)
	created := s.applyData(t, "ci", `{"x":"1","y":"1"}`).Version()
	mistake := s.patch(t, configMaps+"/a?fieldManager=hand", `{"data":{"x":"2","y":null}}`).Version()
	later := s.applyData(t, "other", `{"tls.crt":"1"}`).Version()

	unwritten := s.forbidWrites(t)
	preview := s.revert(t, mistake+"&dryRun=true")
	unwritten()

	expectFields(t, s.revert(t, mistake), fields{"objects": preview.Get("objects")})
	expectFields(t, s.get(t, configMaps+"/a"), fields{"data": `{"tls.crt":"1","x":"1","y":"1"}`})
	expectFields(t, s.revert(t, mistake), fields{"objects": "[]"})

	// Each manager has its own fields again.
	s.applyData(t, "ci", `{"x":"3"}`)
	expectFields(t, s.applyData(t, "other", `{"tls.crt":"2"}`), fields{"data": `{"tls.crt":"2","x":"3"}`})

	s.cannotUndo(t, http.StatusConflict, reverting+later, `configmaps/a data["tls.crt"] has changed`)
	expectFields(t, s.cannotUndo(t, http.StatusConflict, reverting+created, "nothing was reverted"),
		fields{"details.causes.#.field": `["data[\"tls.crt\"]","data.x","data.y"]`})

	s.delete(t, configMaps+"/a")
	deleted := s.head(t)
	s.cannotUndo(t, http.StatusConflict, reverting+mistake, "has been deleted")
	expectFields(t, s.revert(t, deleted), fields{"objects.0.op": "added"})
	s.cannotUndo(t, http.StatusConflict, reverting+deleted, "has been created again")
	expectFields(t, s.revert(t, s.head(t)), fields{"objects.0.op": "removed"})

	for _, position := range []string{"", "0", "-1", "2h", "99999"} {
		s.cannotUndo(t, http.StatusBadRequest, reverting+position, "position")
	}
}

func TestARevertTakesAllOfACommandOrNone(t *testing.T) {
	t.Parallel()

	s := serve(t)

	for _, name := range []string{"a", "b", "c"} {
		s.create(t, configMaps, servicetest.Named(name))
	}

	s.delete(t, configMaps)
	middle := (s.Latest(t).Position - 1).String()

	created := s.create(t, configMaps, servicetest.Named("c")).Version()
	s.cannotUndo(t, http.StatusConflict, reverting+middle, "configmaps/c has been created again")
	s.revert(t, created)
	expectFields(t, s.revert(t, middle), fields{"objects.#.name": `["a","b","c"]`})

	// Undoing a create must not take later objects with it.
	parent := s.create(t, configMaps, servicetest.Named("parent"))
	s.create(t, configMaps, ownedMap("child", parent))
	s.cannotUndo(t, http.StatusConflict, reverting+parent.Version(), "hold or own")

	s.create(t, requestsPath, servicetest.Named("shop"))
	requested := s.head(t)
	s.create(t, shopMaps, servicetest.Named("a"))
	s.cannotUndo(t, http.StatusConflict, reverting+requested, "hold or own")
	s.delete(t, shopMaps+"/a")
	expectFields(t, s.revert(t, requested), fields{"objects.#": "8"})
}

func TestARevertMendsWhatKubectlLastApplied(t *testing.T) {
	t.Parallel()

	s := serve(t)
	applied := func(data string) string {
		return `{"metadata":{"name":"a","annotations":{"kubectl.kubernetes.io/last-applied-configuration":"{\"data\":` + data + `}"}}`
	}

	s.create(t, configMaps, applied(`{\"x\":\"1\"}`)+`,"data":{"x":"1"}}`)
	mistake := s.patch(t, configMaps+"/a", applied(`{}`)+`,"data":{"x":null}}`).Version()
	s.patch(t, configMaps+"/a", applied(`{\"y\":\"1\"}`)+`,"data":{"y":"1"}}`)

	s.revert(t, mistake)
	expectFields(t, s.get(t, configMaps+"/a"),
		fields{"data": `{"x":"1","y":"1"}`, "metadata.annotations.kubectl*": `{"data":{"x":"1","y":"1"}}` + "\n"})
}
