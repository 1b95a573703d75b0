package argocd

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// exchange is one request to Argo CD's own server, and what that answered.
type exchange struct {
	Name    string
	Request struct {
		Method, Path string
		payload
	}
	Response struct {
		Status int
		payload
	}
}

// payload has a Body if that was one JSON document, and its BodyText otherwise.
type payload struct {
	Headers  map[string]string
	Body     json.RawMessage
	BodyText string
}

func (p payload) text() string { return string(p.Body) + p.BodyText }

// answer is a response, in the form in which two are compared.
type answer struct {
	Status    int
	MediaType string
	// Body is a JSON document, the list of those in a stream, or plain text.
	Body any
}

// replay goes through the recording in order, on one server.
type replay struct {
	server *servers.Decklog
	client *http.Transport
	// The recording leaves out the password, and the token that the login gave.
	password, token string
	// recorded holds the exchanges so far, by name.
	recorded map[string]exchange
}

// newReplay returns the recording, and a server to play it on.
func newReplay(t *testing.T, flags ...string) (*replay, []exchange) {
	t.Helper()
	recorded := servers.DecodeReference[struct{ Exchanges []exchange }](t, "argocd/exchanges.json", "the exchanges with Argo CD").Exchanges
	if len(recorded) != 115 {
		t.Fatalf("the recording has %d exchanges, want 115", len(recorded))
	}
	server := start(t, flags...)
	password, err := os.ReadFile(filepath.Join(server.DataDir, "admin.password"))
	must(t, err)

	r := &replay{
		server: server, client: &http.Transport{TLSClientConfig: server.TLS},
		password: strings.TrimSpace(string(password)), recorded: map[string]exchange{},
	}
	t.Cleanup(r.client.CloseIdleConnections)
	return r, recorded
}

func TestEveryRecordedExchange(t *testing.T) {
	t.Parallel()
	r, recorded := newReplay(t)

	for _, e := range recorded {
		if r.recorded[e.Name] = e; e.Name != duringWatch {
			t.Run(e.Name, func(t *testing.T) { r.check(t, e) })
		}
	}
	for name := range departures() {
		if _, found := r.recorded[name]; !found {
			t.Errorf("%s is said to differ, but was not recorded", name)
		}
	}
}

func (r *replay) check(t *testing.T, e exchange) {
	t.Helper()
	departure, departs := departures()[e.Name]
	want := parse(t, e.Response.Status, e.Response.Headers["Content-Type"], e.Response.text())

	r.prepare(t, e.Name)
	if departure.why != noAgent {
		r.observe(t, e, want)
	}
	got := r.send(t, e)
	if e.Name == "login" {
		r.token = at[string](got.Body, "token")
	}
	takeAgentCondition(t, got.Body)
	r.mask(got.Body)
	r.mask(want.Body)

	if departs {
		if reflect.DeepEqual(got, want) {
			t.Errorf("it is said to differ (%s), but does not", departure.why)
		}
		want = departure.edit(t, replayed{replay: r, exchange: e, recorded: want, got: got})
	}
	same(t, e.Request.Method+" "+e.Request.Path, got, want)
}

// send makes the recorded request. Of a stream it reads as many events as were recorded, and after the first it does
// what was done meanwhile.
func (r *replay) send(t *testing.T, e exchange) answer {
	t.Helper()
	secrets := strings.NewReplacer("PASSWORD", r.password, "TOKEN", r.token)
	request, err := http.NewRequestWithContext(bounded(t), e.Request.Method, r.server.URL+e.Request.Path,
		strings.NewReader(secrets.Replace(e.Request.text())))
	must(t, err)
	for name, value := range e.Request.Headers {
		request.Header.Set(name, secrets.Replace(value))
	}
	response, err := r.client.RoundTrip(request)
	must(t, err)
	defer response.Body.Close()

	if cookie, _ := http.ParseSetCookie(e.Response.Headers["Set-Cookie"]); cookie != nil {
		if got := response.Cookies(); len(got) != 1 || got[0].Name != cookie.Name || !got[0].HttpOnly {
			t.Errorf("got the cookies %v, want one like %v", got, cookie)
		}
	}

	var text []byte
	if body := bufio.NewReader(response.Body); !isStream(e.Response.BodyText) || response.StatusCode != http.StatusOK {
		text, err = io.ReadAll(body)
		must(t, err)
	} else {
		for i := range strings.Count(e.Response.BodyText, "\n") {
			line, err := body.ReadBytes('\n')
			if text = append(text, line...); err != nil {
				t.Fatalf("%v, after %s", err, text)
			}
			if i == 0 {
				r.meanwhile(t, e.Name)
			}
		}
	}
	return parse(t, response.StatusCode, response.Header.Get("Content-Type"), string(text))
}

func isStream(text string) bool {
	return strings.HasPrefix(strings.TrimPrefix(text, "data: "), `{"result":`)
}

// parse keeps the framing of a stream: each line is what comes before its JSON, that JSON, and what comes after.
func parse(t *testing.T, status int, mediaType, text string) answer {
	t.Helper()
	switch {
	case isStream(text):
		var lines []any
		for line := range strings.Lines(text) {
			if start, end := strings.Index(line, "{"), strings.LastIndex(line, "}")+1; start >= 0 {
				lines = append(lines, line[:start], decode[any](t, []byte(line[start:end])), line[end:])
			} else {
				lines = append(lines, line)
			}
		}
		return answer{status, mediaType, lines}
	case json.Valid([]byte(text)):
		return answer{status, mediaType, decode[any](t, []byte(text))}
	default:
		return answer{status, mediaType, text}
	}
}

const varies = "(varies)"

// mask hides the values that no two servers could agree on. Each must still be there.
func (r *replay) mask(body any) {
	eachObject(body, func(members object) {
		// Argo CD's controller writes a status as often as it likes, and each write is a generation.
		if metadata := at[object](members, "metadata"); metadata["generation"] != nil && isReconciled(members) {
			metadata["generation"] = varies
		}
		for name, value := range members {
			text, _ := value.(string)
			_, notTime := time.Parse(time.RFC3339, text)

			if notTime == nil || name == "managedFields" || text != "" && (name == "uid" || name == "resourceVersion") ||
				name == "token" && (text == "TOKEN" || text == r.token && strings.Count(text, ".") == 2) {
				members[name] = varies
			}
		}
	})
}
