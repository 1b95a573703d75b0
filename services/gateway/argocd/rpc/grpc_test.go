package rpc_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/servicetest"
)

func TestCallsOverGRPCAndGRPCWeb(t *testing.T) {
	t.Parallel()

	s := serve(t, time.Minute)
	whole := `{"text":"é","count":-1,"tags":["a",""]}`
	large := `{"text":"` + strings.Repeat("x", 1<<20) + `"}`

	for name, test := range map[string]struct {
		method, body string
		want         outcome
	}{
		"a reply":                  {"Echo", frameOf(t, whole), outcome{whole, "0", ""}},
		"an empty reply":           {"Echo", frameOf(t, `{}`), outcome{`{}`, "0", ""}},
		"a large one, not zipped":  {"Echo", frameOf(t, large), outcome{large, "0", ""}},
		"present but empty":        {"Echo", frameOf(t, `{"text":"","count":0}`), outcome{`{}`, "0", ""}},
		"a field from the future":  {"Echo", framed(0, []byte{0x10, 7, 0x78, 1}), outcome{`{"count":7}`, "0", ""}},
		"a zipped request":         {"Echo", zipped(t, []byte{0x10, 7}), outcome{`{"count":7}`, "0", ""}},
		"a refusal":                {"Echo", frameOf(t, `{"fail":"100% é"}`), outcome{"", "3", "100% é"}},
		"a stream":                 {"Count", frameOf(t, `{"count":2}`), outcome{`{"count":1}{"count":2}`, "0", ""}},
		"an empty stream":          {"Count", frameOf(t, `{}`), outcome{"", "0", ""}},
		"a stream that is refused": {"Count", frameOf(t, `{"fail":"no"}`), outcome{"", "3", "no"}},
		"a stream that fails":      {"Count", frameOf(t, `{"count":1,"fail":"no"}`), outcome{`{"count":1}`, "3", "no"}},
		"an unknown method":        {"Burn", frameOf(t, `{}`), outcome{"", "12", `does not serve the method "/test.Notes/Burn"`}},
		"not protobuf":             {"Echo", framed(0, []byte{0x0a, 9}), outcome{"", "3", "not protobuf"}},
		"the wrong type":           {"Echo", framed(0, []byte{0x08, 1}), outcome{"", "3", "text: has the wrong protobuf type"}},
		"not UTF-8":                {"Echo", framed(0, []byte{0x0a, 1, 0xff}), outcome{"", "3", "text: is not UTF-8"}},
		"half a frame":             {"Echo", frameOf(t, whole)[:8], outcome{"", "13", "promised"}},
		"no request":               {"Echo", "", outcome{"", "12", "zero messages"}},
		"two requests":             {"Echo", frameOf(t, `{}`) + frameOf(t, `{}`), outcome{"", "12", "multiple messages"}},
		"too large once unzipped":  {"Echo", zipped(t, make([]byte, document.MaxBytes+1)), outcome{"", "8", "larger than"}},
		"too large a promise":      {"Echo", "\x00\x7f\xff\xff\xff", outcome{"", "8", "larger than"}},
	} {
		for _, mediaType := range []string{native, web} {
			got := s.call(t, mediaType, test.method, test.body, "Grpc-Encoding: gzip")
			if got.replies != test.want.replies || got.code != test.want.code || !strings.Contains(got.message, test.want.message) {
				t.Errorf("%s, as %s: got %.200v, want %.200v", name, mediaType, got, test.want)
			}
		}
	}

	if got := s.call(t, native, "Echo", framed(0, make([]byte, document.MaxBytes))); got.code != "8" {
		t.Errorf("too large a request: got %.200v, want code 8", got)
	}
}

func TestAListOfManyPagesIsOneMessage(t *testing.T) {
	t.Parallel()

	s, text := serve(t, time.Minute), strings.Repeat("x", 1000)
	want := outcome{s.http1.Expect(t, http.StatusOK, "GET /api/v1/notes?count=2000&text="+text, "").Body, "0", ""}

	for _, mediaType := range []string{native, web, native} {
		if got := s.call(t, mediaType, "List", frameOf(t, `{"count":2000,"text":"`+text+`"}`)); got != want {
			t.Errorf("as %s: got %d bytes and %.100v, want %d bytes", mediaType, len(got.replies), got, len(want.replies))
		}
	}
}

func zipped(t *testing.T, payload []byte) string {
	t.Helper()

	var packed bytes.Buffer

	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(payload)
	servicetest.Check(t, errors.Join(err, writer.Close()))

	return framed(1, packed.Bytes())
}

// The CLI looks for an error only in the headers, shows its message as it comes, and reads on until a closing frame.
func TestGRPCWebAsTheCLIReadsIt(t *testing.T) {
	t.Parallel()

	s := serve(t, time.Minute)

	for _, test := range []struct{ method, sent, header, code, message string }{
		{"Echo", `{"fail":"project 'a': \"b/c\" is\nnot <here>"}`, "", "3", `project 'a': "b/c" is not <here>`},
		{"Count", `{"fail":"no"}`, "", "3", "no"},
		{"Echo", `{}`, anonymously, "16", "no session information"},
		{"Burn", `{}`, "", "12", `decklog does not serve the method "/test.Notes/Burn"`},
	} {
		response := s.open(t, web, test.method, frameOf(t, test.sent), test.header) //nolint:bodyclose // closed with the test
		body, err := io.ReadAll(response.Body)

		if got := response.Header; err != nil || len(body) > 0 ||
			got.Get("Grpc-Status") != test.code || got.Get("Grpc-Message") != test.message {
			t.Errorf("%+v: got %v, %q and %v", test, got, body, err)
		}
	}

	body, err := io.ReadAll(s.open(t, web, "Echo", frameOf(t, `{"count":1}`)).Body) //nolint:bodyclose // closed with the test
	if want := frameOf(t, `{"count":1}`) + framed(0x80, []byte("grpc-status: 0\r\n")); err != nil || string(body) != want {
		t.Errorf("got %q and %v, want %q", body, err, want)
	}
}

func TestTheFirstTokenFoundDecides(t *testing.T) {
	t.Parallel()

	s := serve(t, time.Minute)
	metadata := func(token string) string { return "Token: " + token }
	bearer := func(token string) string { return "Authorization: Bearer " + token }
	cookie := func(token string) string { return "Cookie: theme=dark; argocd.token=" + token }
	good, bad := s.http1.Token, "guess"

	for _, test := range []struct {
		headers []string
		refusal string
	}{
		{[]string{anonymously}, "no session information"},
		{[]string{anonymously, metadata(good)}, ""},
		{[]string{anonymously, cookie(good)}, ""},
		{[]string{anonymously, cookie(bad)}, "invalid session"},
		{[]string{metadata(good), bearer(bad), cookie(bad)}, ""},
		{[]string{metadata(bad), bearer(good), cookie(good)}, "invalid session"},
		{[]string{bearer(good), cookie(bad)}, ""},
		{[]string{bearer(bad), cookie(good)}, "invalid session"},
	} {
		status, code, who := http.StatusOK, "0", `{"text":"somebody"}`
		if test.refusal != "" {
			status, code, who = http.StatusUnauthorized, "16", `{"text":"nobody"}`
		}

		refusal := s.http1.Expect(t, status, "GET /api/v1/notes/a", "", test.headers...).Get("message")
		got := s.http1.Do(t, "GET /api/v1/who", "", test.headers...)

		if got.Body != who || !strings.HasPrefix(refusal, test.refusal) {
			t.Errorf("%q: got %s and %q, want %s and %q", test.headers, got.Body, refusal, who, test.refusal)
		}

		for _, mediaType := range []string{native, web} {
			if got := s.call(t, mediaType, "Echo", frameOf(t, `{}`), test.headers...); got.code != code || got.message != refusal {
				t.Errorf("%q, as %s: got %v, want %s and %q", test.headers, mediaType, got, code, refusal)
			}

			if got := s.call(t, mediaType, "Who", frameOf(t, `{}`), test.headers...); got.replies != who {
				t.Errorf("%q, as %s: got %v, want %s", test.headers, mediaType, got, who)
			}
		}
	}
}
