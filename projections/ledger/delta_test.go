package ledger_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/servicetest"
)

// large is an object of 20 KB that does not compress, and what each of its versions was answered with.
type large struct {
	*site

	key     events.Key
	path    string
	replies map[string]string
}

// noise is in base64, and so fit for a ConfigMap and for a Secret.
func noise(seed ...any) string {
	sum := sha256.Sum256(fmt.Append(nil, seed...))

	return base64.StdEncoding.EncodeToString(sum[:30])
}

const largeFields = 320

func (s *site) large(t *testing.T, resource, name string) *large {
	t.Helper()

	fields := make([]string, largeFields)
	for i := range fields {
		fields[i] = fmt.Sprintf(`"k%d":%q`, i, noise(name, i))
	}

	collection := "/api/v1/namespaces/default/" + resource
	reply := s.Expect(t, http.StatusCreated, "POST "+collection,
		fmt.Sprintf(`{"metadata":{"name":%q},"data":{%s}}`, name, strings.Join(fields, ",")))

	return &large{
		site: s, key: events.Key{Resource: resource, Namespace: "default", Name: name}, path: collection + "/" + name,
		replies: map[string]string{reply.Version(): reply.Body},
	}
}

func (l *large) change(t *testing.T, times int) {
	t.Helper()

	for range times {
		n := len(l.replies)
		reply := l.Expect(t, http.StatusOK, "PATCH "+l.path, fmt.Sprintf(`{"data":{"k%d":%q}}`, n*7%largeFields, noise(n)))
		l.replies[reply.Version()] = reply.Body
	}
}

// expectIntact reads each version by itself, so that no base is at hand, and counts those that are as they were answered.
func (l *large) expectIntact(t *testing.T, want int) {
	t.Helper()

	intact := 0

	for _, listed := range l.Events(t, 0) {
		if listed.Key != l.key || listed.ErasedBy != 0 {
			continue
		}

		found, err := l.Log.At(t.Context(), listed.Position)
		servicetest.Check(t, err)

		record, err := l.Store.Registry().Record(&found[0])
		servicetest.Check(t, err)

		answered := strings.TrimSpace(l.replies[listed.Position.String()])
		if intact++; string(record.JSON) != answered || !bytes.Equal(listed.Body, found[0].Body) {
			t.Fatalf("version %d reads %s", listed.Position, record.JSON)
		}
	}

	if intact != want {
		t.Errorf("%d versions are intact, want %d", intact, want)
	}
}

func (l *large) encodings(t *testing.T) string {
	t.Helper()

	return l.text(t, strings.Replace(remains, "leaky", l.key.Name, 1))
}

func TestVersionsAreDeltasThatReadBackThroughAnErasure(t *testing.T) {
	t.Parallel()

	for resource, want := range map[string][2]string{
		"configmaps": {"delta 2/0, erased 300/0, snappy 1/0", "delta 3/0, erased 300/0, snappy 1/0"},
		"secrets": {
			"delta+sealed 2/2, erased+sealed 300/0, snappy+sealed 1/1", "delta+sealed 3/3, erased+sealed 300/0, snappy+sealed 1/1",
		},
	} {
		t.Run(resource, func(t *testing.T) {
			t.Parallel()

			cluster := servicetest.New(t)
			handler := cluster.Handler()
			s := siteOf(cluster)
			object := s.large(t, resource, "large")

			object.change(t, 300)
			object.expectIntact(t, 301)

			if !s.Holds(t, `(select avg(length(body)) < 700 from events where name = 'large')`) {
				t.Errorf("a version takes %s bytes", s.text(t, `select avg(length(body))::text from events where name = 'large'`))
			}

			// These are written while the erased bodies are still there to be built on.
			kept, by := s.sign(t), s.order(t, object.key)
			object.change(t, 2)
			servicetest.Check(t, s.tree.Erase(t.Context(), by))

			if got := object.encodings(t); got != want[0] {
				t.Errorf("got %s, want %s", got, want[0])
			}

			// The next handler knows the chain only from the log.
			handler.Stop()
			cluster.Handler()
			object.change(t, 1)
			object.expectIntact(t, 4)

			if got := object.encodings(t); got != want[1] {
				t.Errorf("got %s, want %s", got, want[1])
			}

			if found := s.problems(t, kept, s.export(t)); found != nil {
				t.Errorf("got %q", found)
			}
		})
	}
}

func TestReadersThatRaceErasuresNeverLackABase(t *testing.T) {
	t.Parallel()

	s := serve(t)
	object, done := s.large(t, "configmaps", "large"), make(chan struct{})
	trail := log.Trail{Name: "large"}
	trail.Resource, trail.Namespace = "configmaps", "default"

	go func() {
		defer close(done)

		for range 15 {
			object.change(t, 6)
			servicetest.Check(t, s.tree.Erase(t.Context(), s.order(t, object.key)))
		}
	}()

	for {
		select {
		case <-done:
			return
		default:
		}

		trail.Through = s.Latest(t).Position
		trail.After = trail.Through - 2

		_, err := s.Log.Latest(t.Context(), trail)
		if err == nil {
			_, err = state.Load(t.Context(), s.Log)
		}

		if err != nil {
			t.Error(err)
		}
	}
}

func TestADeltaIsBuiltOnNothingButAnIntactVersionOfItsOwn(t *testing.T) {
	t.Parallel()

	for want, damage := range map[string]string{
		"no version that it may be built on": `update events set body = '\x02'::bytea || substr(body, 2) where position = $last`,
		"whose body is gone": `update events set encoding = 'erased', body = sha256('') || int8send(999::bigint)
			where position = $last - 1`,
		"does not fit": `update events set size = size + 1 where position = $last`,
	} {
		s := serve(t)
		s.large(t, "secrets", "other")
		s.large(t, "configmaps", "large").change(t, 1)

		last := s.Latest(t).Position
		s.Exec(t, strings.ReplaceAll(damage, "$last", last.String()))

		if _, err := s.Log.At(t.Context(), last); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
