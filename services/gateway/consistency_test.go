package gateway_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/decklog/local/localtest"
	"github.com/decklog/decklog/services/servicetest"
)

// deaf starts a gateway that hears no announcements, so that only its own look-ups keep it current.
func (s *server) deaf(t *testing.T) *server {
	t.Helper()

	apart := *s.cluster
	apart.NATSURL = localtest.NATS(t).URL

	return &server{apart.Gateway(), &apart}
}

func TestWriteIsReadAtOnceThroughAnotherGateway(t *testing.T) {
	t.Parallel()

	writer := serve(t)
	reader := writer.deaf(t)

	servicetest.Concurrently(t, 100, func(i int) {
		name := fmt.Sprint("object-", i)
		path := configMaps + "/" + name

		if written, read := writer.create(t, configMaps, coloured(name, "red")), reader.get(t, path); written.Body != read.Body {
			t.Errorf("wrote %s, read %s", written.Body, read.Body)
		}

		patched := writer.patch(t, path, coloured(name, name))
		expectFields(t, reader.get(t, configMaps+"?resourceVersion=0&labelSelector=colour="+name),
			fields{"items.#": "1", "items.0.metadata.resourceVersion": patched.Version()})

		writer.delete(t, path)
		reader.Expect(t, http.StatusNotFound, "GET "+path, "")
	})
}

func TestDefinitionIsServedAtOnceByAnotherGateway(t *testing.T) {
	t.Parallel()

	first := serve(t)
	deaf, other := first.deaf(t), first.another()
	deaf.Expect(t, http.StatusNotFound, "GET "+widgets, "")

	first.defineWidgets(t)
	expectFields(t, deaf.get(t, "/apis/example.com/v1"), fields{`resources.#(name=="widgets").kind`: "Widget"})
	other.create(t, widgets, servicetest.Named("first"))
	expectFields(t, deaf.get(t, widgets), fields{"kind": "WidgetList", "items.0.kind": "Widget"})

	first.patch(t, servicetest.Definitions+"/widgets.example.com",
		`[{"op":"replace","path":"/spec/versions/1/served","value":false}]`, asJSONPatch)
	deaf.Expect(t, http.StatusNotFound, "GET "+strings.Replace(widgets, "v1", "v1beta1", 1), "")
}

func TestRewoundLogEndsWatchesAndPagingWith410(t *testing.T) {
	t.Parallel()

	s := serve(t)
	backup := s.create(t, configMaps, servicetest.Named("kept")).Version()
	s.create(t, configMaps, servicetest.Named("lost"))

	token := s.get(t, configMaps+"?limit=1").Get("metadata.continue")
	watch := s.watch(t, configMaps+"?watch=true")
	watch.expect(t, "ADDED kept", "ADDED lost")

	s.Exec(t, "delete from events where position > "+backup)

	expectFields(t, watch.expect(t, "ERROR"), fields{"object.kind": "Status", "object.code": "410", "object.reason": "Expired"})
	watch.expectEnd(t)
	s.Expect(t, http.StatusGone, "GET "+configMaps+"?limit=1&continue="+token, "")

	s.create(t, configMaps, servicetest.Named("new"))

	if listed := names(s.get(t, configMaps)); listed != "kept new" {
		t.Errorf("after the rewind the list holds %q", listed)
	}
}

// A watch of a custom kind also ends, without an error, when its definition changes. A rewind must not pass for that.
func TestRewindReachesBusyWatchesOfACustomKind(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.defineWidgets(t)

	// The client takes so little at a time that each watch is still sending when the log is rewound.
	s.Transport.CloseIdleConnections()
	s.Transport = s.Transport.Clone()
	s.Transport.TLSNextProto, s.Transport.HTTP2 = nil, &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}

	backup, watches := s.head(t), make([]watcher, 16)
	for i := range watches {
		watches[i] = s.watch(t, widgets+"?watch=true")
	}

	s.create(t, widgets, padded("lost", 512<<10))

	for _, watch := range watches {
		_, err := watch.lines.Peek(1)
		servicetest.Check(t, err)
	}

	s.Exec(t, "delete from events where position > "+backup)
	s.get(t, widgets)

	for _, watch := range watches {
		expectFields(t, watch.expect(t, "ADDED lost", "ERROR"), fields{"object.code": strconv.Itoa(http.StatusGone)})
	}
}
