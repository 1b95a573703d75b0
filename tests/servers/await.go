package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const awaitTimeout = 90 * time.Second

// Fields are the values that an object must have, by gjson path. An absent one is empty.
type Fields map[string]string

// Gone is what an object that does not exist has.
var Gone = Fields{"metadata.name": ""}

func (want Fields) missingFrom(object gjson.Result) (missing []string) {
	for _, field := range slices.Sorted(maps.Keys(want)) {
		if got := object.Get(field).String(); got != want[field] {
			missing = append(missing, fmt.Sprintf("%s is %q, want %q", field, got, want[field]))
		}
	}
	return missing
}

// Check ends the test unless an object has the values.
func (want Fields) Check(tb testing.TB, object gjson.Result) {
	tb.Helper()
	if missing := want.missingFrom(object); missing != nil {
		tb.Fatalf("%s\nin %s", strings.Join(missing, "\n"), object.Raw)
	}
}

// Look returns the object at a path as it is now, which is empty if there is none.
func (e *Endpoint) Look(tb testing.TB, object string) gjson.Result {
	tb.Helper()
	list, _ := e.listOne(tb, object)
	return list.Get("items.0")
}

func (e *Endpoint) listOne(tb testing.TB, object string) (list gjson.Result, query string) {
	tb.Helper()
	query = path.Dir(object) + "?fieldSelector=metadata.name=" + path.Base(object)
	body, err := e.Expect(tb.Context(), http.StatusOK, Request{Method: http.MethodGet, Path: query})
	Must(tb, err)
	return gjson.ParseBytes(body), query
}

// Await watches the object at a path until it has some values.
func (e *Endpoint) Await(tb testing.TB, object string, want Fields) gjson.Result {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), awaitTimeout)
	defer cancel()
	list, query := e.listOne(tb, object)
	watch, err := e.Open(ctx, Request{
		Method: http.MethodGet, Path: query + "&watch=true&resourceVersion=" + list.Get("metadata.resourceVersion").Str,
	})
	Must(tb, err)
	defer watch.Body.Close()

	current := list.Get("items.0")
	for events := json.NewDecoder(watch.Body); want.missingFrom(current) != nil; {
		var event json.RawMessage
		if err := events.Decode(&event); err != nil {
			tb.Logf("gave up waiting for %s: %v", object, err)
			want.Check(tb, current)
		}
		if current = gjson.GetBytes(event, "object"); gjson.GetBytes(event, "type").Str == "DELETED" {
			current = gjson.Result{}
		}
	}
	return current
}
