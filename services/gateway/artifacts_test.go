package gateway_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/gateway/artifacts"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	controllersPath = "/api/v1/namespaces/default/replicationcontrollers"
	podTemplate     = `{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"web","image":"web:1"}]}}`
)

// uploader appends to the log of one object.
type uploader struct {
	*server

	object, uid string
	size        int
}

func (s *server) uploaderOf(t *testing.T, object string) *uploader {
	t.Helper()

	return &uploader{server: s, object: object, uid: s.get(t, object).Get("metadata.uid")}
}

func (s *server) newController(t *testing.T, name string) *uploader {
	t.Helper()
	s.create(t, controllersPath, fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"template":%s}}`, name, podTemplate))

	return s.uploaderOf(t, controllersPath+"/"+name)
}

func (u *uploader) line(offset int) string {
	return fmt.Sprintf("POST %s/artifacts/log?uid=%s&offset=%d", u.object, u.uid, offset)
}

func (u *uploader) append(t *testing.T, text string) {
	t.Helper()
	u.size += len(text)
	expectFields(t, u.Expect(t, http.StatusOK, u.line(u.size-len(text)), text), fields{"size": strconv.Itoa(u.size)})
}

func (s *server) expectBody(t *testing.T, path, want string) {
	t.Helper()

	if got := s.get(t, path).Body; got != want {
		t.Errorf("GET %s: got %d bytes, %.200q; want %d, %.200q", path, len(got), got, len(want), want)
	}
}

func (s *server) expectRefusal(t *testing.T, code int, line, body, words string) {
	t.Helper()

	if got := s.Expect(t, code, line, body).Get("message"); !strings.Contains(got, words) {
		t.Errorf("%s: got %q, want it to say %q", line, got, words)
	}
}

func (s *server) rows(t *testing.T, table string) (count int) {
	t.Helper()
	servicetest.Check(t, s.Log.Pool().QueryRow(t.Context(), `select count(*) from `+table).Scan(&count))

	return count
}

func TestAnArtifactIsAppendedOnceAndReadAtAnyGateway(t *testing.T) {
	t.Parallel()

	s := serve(t)
	web, other, stored := s.newController(t, "web"), s.another(), controllersPath+"/web/artifacts/log"

	defer s.forbidWrites(t)()

	s.expectRefusal(t, http.StatusNotFound, "GET "+stored, "", `no log has been uploaded for replicationcontroller "web"`)
	web.append(t, public+password)
	other.Expect(t, http.StatusOK, web.line(0), public+password)
	web.append(t, "\x00\xff")
	other.expectBody(t, stored, public+password+"\x00\xff")
	other.expectBody(t, fmt.Sprintf("%s?offset=%d", stored, len(public)), password+"\x00\xff")

	for _, answer := range []reply{
		s.Expect(t, http.StatusOK, "HEAD "+stored, ""),
		s.Expect(t, http.StatusConflict, web.line(web.size+1), "a gap"),
		s.Expect(t, http.StatusConflict, web.line(0), "other bytes"),
	} {
		if got := answer.Header.Get(artifacts.SizeHeader); got != strconv.Itoa(web.size) {
			t.Errorf("%s gives the size as %q, want %d", answer.Body, got, web.size)
		}
	}

	if dump := s.dump(t); strings.Contains(dump, password) || !strings.Contains(dump, web.uid) {
		t.Error("the artifact is readable in Postgres, or the search finds nothing at all")
	}

	s.expectRefusal(t, http.StatusBadRequest, "POST "+stored+"?offset=0", "x", "must give the object's uid")
	s.expectRefusal(t, http.StatusBadRequest, "POST "+stored+"?uid="+web.uid, "x", "and the offset")
	s.expectRefusal(t, http.StatusBadRequest, web.line(-1), "x", "offset must be")
	s.expectRefusal(t, http.StatusBadRequest, web.line(web.size)+"&dryRun=All", "x", "no dry run")
	s.expectRefusal(t, http.StatusRequestEntityTooLarge, web.line(64<<20), "x", "may hold 67108864 bytes")
	s.expectRefusal(t, http.StatusRequestEntityTooLarge, web.line(1<<63-1), "x", "may hold")
	s.expectRefusal(t, http.StatusRequestEntityTooLarge, web.line(web.size), strings.Repeat("x", 3<<20+1), "limit is")
	s.expectRefusal(t, http.StatusNotFound, "GET "+stored+"book", "", "only: log")
	s.expectRefusal(t, http.StatusMethodNotAllowed, "DELETE "+stored, "", "delete")
	s.expectRefusal(t, http.StatusBadRequest, "GET /at/"+s.head(t)+stored, "", "no past")
	s.expectRefusal(t, http.StatusMethodNotAllowed, strings.Replace(web.line(web.size), " ", " /at/"+s.head(t), 1), "x", "read-only")
	s.expectBody(t, stored, public+password+"\x00\xff")
}

func TestArtifactsGoWithTheirObjectAndNeverPassToAnother(t *testing.T) {
	t.Parallel()

	s := serve(t)
	first, kept := s.newController(t, "web"), s.newController(t, "kept")
	first.append(t, "the first\n")
	kept.append(t, "kept\n")
	s.Expect(t, http.StatusOK, "DELETE "+first.object+"?propagationPolicy=Background", "")

	// No controller runs yet, so the rows are still there to be found.
	second := s.newController(t, "web")
	s.Expect(t, http.StatusNotFound, "GET "+second.object+"/artifacts/log", "")
	s.expectRefusal(t, http.StatusConflict, first.line(0), "late", "not the object that was meant")
	second.append(t, "the second\n")

	s.cluster.Controller()
	servicetest.Poll(t, "the sweep at the start", func() bool { return s.rows(t, "artifacts") == 2 })
	s.expectBody(t, second.object+"/artifacts/log", "the second\n")

	s.delete(t, second.object)
	servicetest.Poll(t, "the removal on deletion", func() bool { return s.rows(t, "artifact_chunks") == 1 })
	s.expectBody(t, kept.object+"/artifacts/log", "kept\n")
}
