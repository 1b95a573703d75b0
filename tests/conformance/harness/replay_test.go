package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// patience bounds any one request.
const patience = 2 * time.Minute

type object = map[string]any

// recording is what each version of the provider sent, and what a mock answered that satisfied it.
type recording struct {
	Runs []struct {
		Provider        string
		Steps, Variants []step
	}
}

type step struct {
	Step      string
	Exchanges []exchange
}

type exchange struct {
	Request  request
	Response struct {
		Status int
		Body   object
	}
}

type request struct {
	Method, Path, Query string
	Headers             map[string]string
	Body                object
}

// replay is one run against a server of its own.
type replay struct {
	t      *testing.T
	server *servers.Endpoint
	client *http.Client
	models *models
	// mapping is the identifier that decklog made up in place of the mock's.
	mapping string
}

const recordedMapping = "map1"

func TestRecordedRuns(t *testing.T) {
	if servers.SubjectIsPeer() {
		t.Skip("not checking Harness's API: kube-apiserver does not serve it")
	}
	recorded := servers.DecodeReference[recording](t, "harness/exchanges.json", "the recorded runs of Harness's provider")
	described := servers.DecodeReference[models](t, "harness/models.json", "the types of Harness's replies")
	if len(recorded.Runs) != 2 {
		t.Fatalf("the reference has %d runs, want 2", len(recorded.Runs))
	}

	for _, run := range recorded.Runs {
		t.Run(run.Provider, func(t *testing.T) {
			decklog := servers.DecklogFor(t)

			r := &replay{t: t, server: decklog.Endpoint, models: &described}
			r.client = &http.Client{Transport: &http.Transport{TLSClientConfig: r.server.TLS.Clone(), DisableKeepAlives: true}}

			// What has been destroyed can be applied again.
			for _, s := range append(run.Steps, run.Steps[0]) {
				r.run(t, s, r.play)
			}
			for _, s := range run.Variants {
				r.run(t, s, r.playVariant)
			}
		})
	}
}

func (r *replay) run(t *testing.T, s step, play func(step)) {
	t.Helper()
	t.Run(s.Step, func(t *testing.T) {
		r.t = t
		play(s)
	})
}

func (r *replay) play(s step) {
	if s.Step == "recreate-after-outside-delete" {
		r.ok(http.MethodDelete, "/gitops/api/v1/agents/account.agent1/applications/guestbook",
			"accountIdentifier=acct1&orgIdentifier=acme&projectIdentifier=shop", nil)
	}
	for _, e := range s.Exchanges {
		r.check(e)
	}
}

// check sends a recorded request, and holds the reply to the mock's and to the types that the provider decodes it into.
func (r *replay) check(e exchange) {
	r.t.Helper()
	status, got := r.send(e.Request)
	line, want := e.Request.Method+" "+e.Request.Path, e.Response.Body
	if status != e.Response.Status {
		r.t.Fatalf("%s: got %d, want %d: %v", line, status, e.Response.Status, got)
	}

	if want["identifier"] == recordedMapping {
		if e.Request.Method == http.MethodPost {
			r.mapping, _ = got["identifier"].(string)
		}
		if r.mapping == "" || r.mapping == got["argoProjectName"] {
			r.t.Errorf("%s: the mapping's identifier is %q", line, r.mapping)
		}
		want = with(want, "identifier", r.mapping)
	}
	if status != http.StatusOK {
		if message, _ := got["message"].(string); message == "" {
			r.t.Errorf("%s: the error has no message: %v", line, got)
		}
		want = with(want, "message", got["message"])
	} else {
		r.models.check(r.t, e.Request, got)
	}

	for _, difference := range differences("", want, got) {
		r.t.Errorf("%s: %s", line, difference)
	}
}

func (r *replay) send(sent request) (status int, reply object) {
	r.t.Helper()
	var body []byte
	if sent.Body != nil {
		var err error
		body, err = json.Marshal(sent.Body)
		must(r.t, err)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()

	url := r.server.URL + strings.Replace(sent.Path, "/"+recordedMapping, "/"+r.mapping, 1) + "?" + sent.Query
	outgoing, err := http.NewRequestWithContext(ctx, sent.Method, url, bytes.NewReader(body))
	must(r.t, err)
	for name, value := range sent.Headers {
		outgoing.Header.Set(name, value)
	}
	outgoing.Header.Set("X-Api-Key", r.server.Token)
	outgoing.Header.Del("Accept-Encoding") // the transport asks for the same, and then undoes it

	response, err := r.client.Do(outgoing)
	must(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(r.t, err)
	if mediaType := response.Header.Get("Content-Type"); !strings.Contains(mediaType, "application/json") {
		r.t.Errorf("%s %s: the reply is %q", sent.Method, sent.Path, mediaType)
	}
	must(r.t, json.Unmarshal(text, &reply))
	return response.StatusCode, reply
}

// ok makes a request that is not in the recording, and must succeed.
func (r *replay) ok(method, path, query string, body object) object {
	r.t.Helper()
	status, reply := r.send(request{Method: method, Path: path, Query: query, Body: body})
	if status != http.StatusOK {
		r.t.Fatalf("%s %s: got %d: %v", method, path, status, reply)
	}
	return reply
}

var must = servers.Must
