package gateway_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/decklog/decklog/services/gateway/pipeline"
	"github.com/decklog/decklog/services/servicetest"
)

func TestWhereAWatchBegins(t *testing.T) {
	t.Parallel()

	s := serve(t)
	then := s.create(t, configMaps, servicetest.Named("a")).Version()
	s.create(t, configMaps, servicetest.Named("b"))
	s.patch(t, configMaps+"/a", coloured("a", "red"))

	const (
		watch     = configMaps + "?watch=true"
		streaming = watch + "&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&sendInitialEvents="
		byPath    = "/api/v1/watch/namespaces/default/configmaps"
	)

	cases := map[string][]string{
		watch:                                       {"ADDED a", "ADDED b"},
		watch + "&resourceVersion=0":                {"ADDED a", "ADDED b"},
		watch + "&resourceVersion=" + then:          {"ADDED b", "MODIFIED a"},
		watch + "&resourceVersion=" + s.head(t):     {},
		watch + "&fieldSelector=metadata.name=a":    {"ADDED a"},
		streaming + "true":                          {"ADDED a", "ADDED b", "BOOKMARK"},
		streaming + "true&resourceVersion=" + then:  {"ADDED a", "ADDED b", "BOOKMARK"},
		streaming + "false":                         {},
		streaming + "false&resourceVersion=" + then: {"ADDED b", "MODIFIED a"},
		"/api/v1/configmaps?watch=1":                {"ADDED a", "ADDED b"},
		byPath:                                      {"ADDED a", "ADDED b"},
		byPath + "/a":                               {"ADDED a"},
	}

	var watches []watcher

	for _, gateway := range []*server{s, {s.another().OverHTTP1(t), s.cluster}} {
		for path, want := range cases {
			opened := gateway.watch(t, path)
			if watches = append(watches, opened); opened.expect(t, want...).Get("type") != "BOOKMARK" {
				continue
			}

			expectFields(t, gateway.watch(t, path).expect(t, want...), fields{
				"object.kind": "ConfigMap", "object.metadata.resourceVersion": s.head(t),
				"object.metadata.annotations": `{"k8s.io/initial-events-end":"true"}`,
			})
		}
	}

	s.create(t, secrets, servicetest.Named("a"))
	s.delete(t, configMaps+"/a")

	for _, opened := range watches {
		expectFields(t, opened.expect(t, "DELETED a"), fields{"object.metadata.resourceVersion": s.head(t)})
	}
}

func TestSelectorTransitionsLiveAndFromTheLog(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, coloured("a", "red"))

	path := configMaps + "?watch=true&labelSelector=colour=red&resourceVersion=" + s.head(t)
	live := s.watch(t, path)

	left := s.patch(t, configMaps+"/a", coloured("a", "blue"))
	s.patch(t, configMaps+"/a", coloured("a", "green"))
	s.patch(t, configMaps+"/a", coloured("a", "red"))
	s.patch(t, configMaps+"/a", coloured("a", "red"))
	s.patch(t, configMaps+"/a", `{"data":{"a":"b"}}`)
	s.create(t, configMaps, coloured("b", "blue"))
	s.delete(t, configMaps+"/b")
	s.delete(t, configMaps+"/a")

	for _, watch := range []watcher{live, s.watch(t, path), s.another().watch(t, path)} {
		expectFields(t, watch.expect(t, "DELETED a"),
			fields{"object.metadata.labels.colour": "red", "object.metadata.resourceVersion": left.Version()})
		expectFields(t, watch.expect(t, "ADDED a", "MODIFIED a", "DELETED a"),
			fields{"object.data.a": "b", "object.metadata.resourceVersion": s.head(t)})
	}
}

func TestWatchSeesConcurrentWritesOnceAndInOrder(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.cluster.Handler()

	other, before := s.another(), s.Latest(t).Position
	watch := other.watch(t, configMaps+"?watch=true")

	servicetest.Concurrently(t, 150, func(i int) {
		name := fmt.Sprint("object-", i)
		s.create(t, configMaps, servicetest.Named(name))
		other.patch(t, configMaps+"/"+name, coloured(name, "red"))
	})

	for _, event := range s.Events(t, before) {
		if got := watch.next(t); got.Get("object.metadata.resourceVersion") != event.Position.String() {
			t.Fatalf("got %s, want event %d", got.Body, event.Position)
		}
	}
}

func TestTimeoutEndsAWatchWithABookmarkIfAskedFor(t *testing.T) {
	t.Parallel()

	s := serve(t)
	path := configMaps + "?watch=true&timeoutSeconds=2&resourceVersion=" + s.head(t)
	s.create(t, configMaps, servicetest.Named("seen"))
	unrelated := s.create(t, secrets, servicetest.Named("unseen"))

	plain, marked := s.watch(t, path), s.watch(t, path+"&allowWatchBookmarks=true")

	plain.expect(t, "ADDED seen")
	plain.expectEnd(t)
	expectFields(t, marked.expect(t, "ADDED seen", "BOOKMARK"), fields{
		"object.apiVersion": "v1", "object.kind": "ConfigMap", "object.metadata": `{"resourceVersion":"` + unrelated.Version() + `"}`,
	})
	marked.expectEnd(t)
}

func TestWatchOverAWebSocket(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, servicetest.Named("a"))

	ctx, client := s.Request(t, "GET /", "").Context(), &http.Client{Transport: s.OverHTTP1(t).Transport}
	dial := func(options websocket.DialOptions) (*websocket.Conn, int) {
		options.HTTPClient = client

		//nolint:bodyclose // the library closes it
		connection, response, err := websocket.Dial(ctx, s.URL+configMaps+"?watch=true", &options)
		if response == nil {
			t.Fatal(err)
		}

		return connection, response.StatusCode
	}

	if _, code := dial(websocket.DialOptions{}); code != http.StatusUnauthorized {
		t.Errorf("without a token: got %d", code)
	}

	byHeader, _ := dial(websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + s.Token}}})
	byProtocol, _ := dial(websocket.DialOptions{
		Subprotocols: []string{pipeline.BearerProtocol + base64.RawURLEncoding.EncodeToString([]byte(s.Token)), "binary.k8s.io"},
	})

	if byHeader == nil || byProtocol == nil || byProtocol.Subprotocol() != "binary.k8s.io" {
		t.Fatal("a handshake failed, or echoed the token")
	}

	s.create(t, configMaps, servicetest.Named("b"))

	for _, connection := range []*websocket.Conn{byHeader, byProtocol} {
		for _, name := range []string{"a", "b"} {
			_, message, err := connection.Read(ctx)
			servicetest.Check(t, err)
			expectFields(t, reply{Body: string(message)}, fields{"type": "ADDED", "object.metadata.name": name})
		}
	}

	servicetest.Check(t, byHeader.Close(websocket.StatusNormalClosure, ""))
	s.Stop()

	if _, _, err := byProtocol.Read(ctx); websocket.CloseStatus(err) != websocket.StatusNormalClosure {
		t.Errorf("when the gateway stopped: got %v, want a normal closure", err)
	}
}

func TestWatchEndsWhenItsDefinitionChangesOrGoes(t *testing.T) {
	t.Parallel()

	const definition = servicetest.Definitions + "/widgets.example.com"

	s := serve(t)
	s.cluster.Controller()
	s.defineWidgets(t)

	watch := s.watch(t, strings.Replace(widgets, "v1", "v1beta1", 1)+"?watch=true")
	s.patch(t, definition, `{"metadata":{"labels":{"not":"spec"}}}`)
	s.create(t, widgets, servicetest.Named("a"))
	s.patch(t, definition, `{"spec":{"names":{"shortNames":["wd"]}}}`)

	expectFields(t, watch.expect(t, "ADDED a"), fields{"object.apiVersion": "example.com/v1beta1"})
	watch.expectEnd(t)

	watch = s.watch(t, widgets+"?watch=true")
	s.delete(t, definition)
	watch.expect(t, "ADDED a", "DELETED a")
	watch.expectEnd(t)
}
