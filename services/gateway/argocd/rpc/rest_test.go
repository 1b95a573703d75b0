package rpc_test

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/kinds/document"
)

func TestRequestsFromPathQueryAndBody(t *testing.T) {
	t.Parallel()

	s := serve(t, time.Minute)

	for _, test := range []struct{ line, body, header, want string }{
		{"GET /api/v1/notes/a?count=3&tags=x&tags=y&fail=&stray=1", "", "", `{"text":"a","count":3,"tags":["x","y"]}`},
		{"GET /api/v1/notes/a?text=b", "", "", `{"text":"a"}`},
		{"PUT /api/v1/notes/a", `{"text":"a","count":"3"}`, "", `{"text":"a","count":3}`},
		{"PUT /api/v1/notes/a", `{}`, "Content-Type: application/json; charset=utf-8", `{"text":"a"}`},
		{"POST /api/v1/notes/a/tags", `["x"]`, "", `{"text":"a","tags":["x"]}`},
	} {
		if got := s.http1.Expect(t, http.StatusOK, test.line, test.body, test.header); got.Body != test.want {
			t.Errorf("%s: got %s, want %s", test.line, got.Body, test.want)
		}
	}
}

func TestEscapedURLsInPaths(t *testing.T) {
	t.Parallel()

	s := serve(t, time.Minute)
	head := s.http1.Latest(t).Position.String()

	for _, text := range []string{
		"https://git.example/a/b.git", "git@git.example:a/tags", "https://git.example/My%20Project/tags", "100%", "a b", "a?b#c",
	} {
		for _, escaped := range []string{url.PathEscape(text), strings.ReplaceAll(url.QueryEscape(text), "+", "%20")} {
			path := "/api/v1/notes/" + escaped

			now, then := s.http1.Do(t, "GET "+path, ""), s.http1.Do(t, "GET /at/"+head+path, "")
			if now.Get("text") != text || then.Get("text") != text || then.Get("count") != head {
				t.Errorf("%s: got %s, and %s at %s", path, now.Body, then.Body, head)
			}

			if got := s.http1.Do(t, "POST "+path+"/tags", `[]`); got.Get("text") != text {
				t.Errorf("%s/tags: got %s", path, got.Body)
			}
		}
	}
}

func TestRefusalsInArgoCDsForm(t *testing.T) {
	t.Parallel()

	s := serve(t, time.Minute)

	for _, test := range []struct {
		line, body, header string
		status, code       int
		message            string
	}{
		{"GET /api/v1/notes/a?fail=no", "", "", 400, 3, "no"},
		{"GET /api/v1/notes/a?count=many", "", "", 400, 3, `parameter "count": must be a whole number, not "many"`},
		{"GET /api/v1/notes/%ff", "", "", 400, 3, "UTF-8"},
		{"PUT /api/v1/notes/a", `{"text":"b"}`, "", 400, 3, `the path names "a", and the body "b"`},
		{"PUT /api/v1/notes/a", " ", "", 400, 3, "the body is empty"},
		{"PUT /api/v1/notes/a", `{"tags":[1]}`, "", 400, 3, "tags.0: must be a string"},
		{"PUT /api/v1/notes/a", `{"stray":` + strings.Repeat("[", 1<<20), "", 400, 3, "invalid JSON"},
		{"PUT /api/v1/notes/a", `{"tags":[` + strings.Repeat(`"",`, 2*document.MaxWidth) + `""]}`, "", 400, 3, "more than"},
		{"PUT /api/v1/notes/a", strings.Repeat(" ", document.MaxBytes+1), "", 413, 8, "limit"},
		{"PUT /api/v1/notes/a", `{}`, "Content-Type: text/plain", 415, 3, "Invalid content type"},
		{"PUT /api/v1/notes/a", `{}`, "Content-Type:", 415, 3, "Invalid content type"},
		{"PUT /at/1/api/v1/notes/a", `{}`, "", 405, 12, "the past is read-only"},
		{"GET /at/never/api/v1/notes/a", "", "", 400, 3, "never"},
		{"DELETE /api/v1/notes/a", "", "", 405, 12, "Method Not Allowed"},
		{"GET /api/v1/notes/a/margin", "", "", 404, 5, "Not Found"},
		{"GET /api/v1/stream/pens", "", "", 404, 5, "Not Found"},
		{"GET /api/v1/pens", "", "", 501, 12, "decklog does not serve Argo CD's pens"},
		{"DELETE /api/v1/pens/red", "", "", 501, 12, "decklog does not serve Argo CD's pens"},
		{"GET /api/v1/pens", "", anonymously, 401, 16, "no session information"},
	} {
		got := s.http2.Expect(t, test.status, test.line, test.body, test.header)

		if got.Get("@keys") != `["error","code","message"]` || got.Get("code") != strconv.Itoa(test.code) ||
			got.Get("error") != got.Get("message") || !strings.Contains(got.Get("message"), test.message) || len(got.Body) > 2000 {
			t.Errorf("%s: got %.600s, want %d and %q", test.line, got.Body, test.code, test.message)
		}
	}
}
