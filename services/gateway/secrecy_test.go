package gateway_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/s2"
	"k8s.io/klog/v2"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/projector"
	"github.com/decklog/decklog/services/servicetest"
)

// Neither value repeats itself, so compression alone would leave it readable.
const (
	password = "Tr0ub4dor-xkcd-936-qzjvw"
	// public is stored in the clear, which shows that a search can find things.
	public = "Sphinx-of-black-quartz"
)

type recording struct {
	mutex sync.Mutex
	bytes []byte
}

func (r *recording) Write(piece []byte) (int, error) { r.tap(piece); return len(piece), nil }

func (r *recording) tap(piece []byte) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	r.bytes = append(r.bytes, piece...)

	return true
}

func (r *recording) String() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	return string(r.bytes)
}

// recordLogs takes what decklog and the Kubernetes libraries log, at every level. The test must run alone.
func recordLogs(t *testing.T) *recording {
	t.Helper()

	logs, before, output, flags := &recording{}, slog.Default(), log.Writer(), log.Flags()

	slog.SetDefault(slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: slog.LevelDebug})))
	klog.SetSlogLogger(slog.Default())
	t.Cleanup(func() {
		klog.ClearLogger()
		slog.SetDefault(before)
		log.SetOutput(output)
		log.SetFlags(flags)
	})

	return logs
}

// dump returns every value of every table, and also decompressed where that is possible.
func (s *server) dump(t *testing.T) string {
	t.Helper()

	rows, _ := s.Log.Pool().Query(t.Context(), `select quote_ident(tablename) from pg_tables where schemaname = current_schema()`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	servicetest.Check(t, err)

	var all bytes.Buffer

	for _, table := range tables {
		rows, _ := s.Log.Pool().Query(t.Context(), `select * from `+table)
		values, err := pgx.CollectRows(rows, pgx.RowToMap)
		servicetest.Check(t, err)

		for _, row := range values {
			for _, value := range row {
				fmt.Fprintf(&all, "%s\n", value)

				if stored, ok := value.([]byte); ok {
					if size, err := s2.DecodedLen(stored); err == nil && size < 1<<20 {
						decoded, _ := s2.Decode(nil, stored)
						all.Write(decoded)
					}
				}
			}
		}
	}

	return all.String()
}

// handleSecrets sends the password in every kind of write, accepted and refused.
func (s *server) handleSecrets(t *testing.T) {
	t.Helper()

	const (
		path  = secrets + "/login"
		apply = "PATCH " + path + "?fieldManager=applier"
		typed = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login"},`
	)

	fill := strings.NewReplacer("PLAIN", password, "BASE64", base64.StdEncoding.EncodeToString([]byte(password)))

	for _, write := range []struct {
		code               int
		line, body, header string
	}{
		{201, "POST " + secrets + "?dryRun=All", typed + `"stringData":{"a":"PLAIN"}}`, ""},
		{201, "POST " + secrets, typed + `"data":{"a":"BASE64"}}`, ""},
		{409, "POST " + secrets, typed + `"data":{"a":"BASE64"}}`, ""},
		{200, "PUT " + path, typed + `"stringData":{"a":"PLAIN"}}`, ""},
		{200, "PATCH " + path, `{"metadata":{"annotations":{"last-applied":"PLAIN BASE64"}}}`, ""},
		{200, "PATCH " + path, `{"stringData":{"b":"PLAIN"}}`, asStrategic},
		{200, "PATCH " + path + "?dryRun=All", `{"data":{"c":"BASE64"}}`, ""},
		{200, "PATCH " + path, `[{"op":"add","path":"/data/c","value":"BASE64"}]`, asJSONPatch},
		{200, apply, typed + `"stringData":{"d":"PLAIN"}}`, asApply},
		{409, apply, typed + `"data":{"c":"BASE64BASE64"}}`, asApply},
		{400, apply, typed + `"data":["PLAIN"]}`, asApply},
		{400, apply, typed + `"data":{"e":{"f":"PLAIN"}}}`, asApply},
		{400, apply, typed + `"immutable":"PLAIN"}`, asApply},
		{422, "PATCH " + path, `[{"op":"test","path":"/data/a","value":"PLAIN"}]`, asJSONPatch},
		{422, "PATCH " + path, `{"data":{"e":"PLAIN!"}}`, ""},
		{400, "PATCH " + path, `{"$patch":"PLAIN"}`, asStrategic},
		{422, "PUT " + path, typed + `"stringData":{"bad key":"PLAIN"}}`, ""},
		{400, "PUT " + path, typed + `"stringData":{"a":"PLAIN"`, ""},
		{400, "PUT " + path, "stringData: {a: PLAIN", asYAML},
		{200, "DELETE " + path + "?dryRun=All", "", ""},
		{200, "DELETE " + secrets, "", ""},
	} {
		s.Expect(t, write.code, write.line, fill.Replace(write.body), write.header)
	}
}

func TestNoSecretIsReadableInPostgresOnTheBusOrInALog(t *testing.T) {
	var (
		logs              = recordLogs(t)
		onBus, toPostgres recording
	)

	cluster, nats := servicetest.New(t).ProxyNATS()
	cluster, postgres := cluster.ProxyPostgres()

	nats.Tap(onBus.tap, onBus.tap)
	postgres.Tap(toPostgres.tap, nil)
	cluster.Handler()
	cluster.Controller()

	s := &server{cluster.Gateway(), cluster}
	watch := s.watch(t, secrets+"?watch=true")

	s.create(t, configMaps, `{"metadata":{"name":"open"},"data":{"a":"`+public+`"}}`)
	s.handleSecrets(t)
	s.Expect(t, http.StatusUnauthorized, "GET "+secrets, "", "Authorization: Bearer "+password)
	servicetest.Check(t, projector.Rebuild(t.Context(), s.Log, func(_, _ events.Position) {}))
	slog.Debug(public)

	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	created := watch.expect(t, "ADDED login")
	expectFields(t, s.another().get(t, secrets+"?limit=1&resourceVersion="+created.Get("object.metadata.resourceVersion")),
		fields{"items.0.data.a": encoded})

	for _, place := range []struct{ name, content, control string }{
		{"the tables", s.dump(t), public},
		{"what was sent to Postgres", toPostgres.String(), public},
		{"the bus", onBus.String(), "decklog.outcomes."},
		{"the logs", logs.String(), public},
		{"the replay", s.get(t, replay).Body, public},
	} {
		if !strings.Contains(place.content, place.control) {
			t.Errorf("the search of %s does not even find %q", place.name, place.control)
		}

		for _, secret := range []string{password, encoded, s.Token} {
			if at := strings.Index(place.content, secret); at >= 0 {
				t.Errorf("found in %s: %q", place.name, place.content[max(at-300, 0):at+len(secret)])
			}
		}
	}
}

func TestRefusalsAndSecretReadsAreLoggedWithTheirUser(t *testing.T) {
	logs, s := recordLogs(t), serve(t)
	stranger := s.newUser(t, "stranger")

	s.create(t, secrets, servicetest.Named("login"))
	s.get(t, secrets+"/login")
	s.Expect(t, http.StatusUnprocessableEntity, "PATCH "+secrets+"/login", `{"metadata":{"labels":{"a":"!"}}}`)
	stranger.refused(t, "GET "+secrets, "")
	stranger.refused(t, "GET "+secrets, "", "Impersonate-User: admin")
	stranger.refused(t, "GET "+tokensPath+"/"+s.Token+"?token="+s.Token, "")

	for line, count := range map[string]int{
		`msg="read secrets" user=admin method=GET path=` + secrets + "/login": 1,
		`msg="read secrets" user=admin method=PATCH`:                          1,
		`msg="refused a request" user=stranger method=GET path=` + secrets:    2,
		`msg="read secrets" user=stranger`:                                    0,
		s.Token:                                                               0,
	} {
		if got := strings.Count(logs.String(), line); got != count {
			t.Errorf("%q is there %d times, want %d:\n%s", line, got, count, logs.String())
		}
	}
}
