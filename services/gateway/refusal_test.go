package gateway_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/servicetest"
)

func TestBadRequestsNameTheirCauseAndWriteNothing(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.defineWidgets(t)
	s.create(t, configMaps, servicetest.Named("existing"))

	defer s.forbidWrites(t)()

	const existing = configMaps + "/existing"

	var (
		good      = servicetest.Named("new")
		oversized = padded("new", document.MaxBytes)
		deep      = `{"metadata":{"name":"new"},"spec":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}"
	)

	for _, test := range []struct {
		name, line, body, header string
		code                     int
		cause                    string
	}{
		{"no body", "POST " + configMaps, "", "", 400, "empty"},
		{"cut short", "POST " + configMaps, good[:15], "", 400, "invalid JSON"},
		{"two documents", "POST " + configMaps, good + good, "", 400, "more follows"},
		{"a list", "POST " + configMaps, "[]", "", 400, "must be an object"},
		{"not text", "POST " + configMaps, servicetest.Named("\xff"), "", 400, "UTF-8"},
		{"broken YAML", "POST " + configMaps, "a: [", asYAML, 400, "YAML"},
		{"broken protobuf", "POST " + configMaps, "k8s\x00\xff\xff", asProtobuf, 400, "protobuf"},
		{"a mistyped field", "POST " + configMaps, `{"metadata":{"name":"new"},"data":{"a":1}}`, "", 400, "data"},
		{"mistyped metadata", "POST " + widgets, `{"metadata":{"name":7}}`, "", 400, "name"},
		{"another kind", "POST " + configMaps, `{"kind":"Secret","metadata":{"name":"new"}}`, "", 400, "Secret"},
		{"another name", "PUT " + existing, good, "", 400, "does not match"},
		{"an invalid name", "POST " + configMaps, servicetest.Named("New!"), "", 422, "metadata.name"},
		{"an unknown media type", "POST " + configMaps, good, "Content-Type: text/plain", 415, "application/json"},
		{"protobuf for a custom kind", "POST " + widgets, good, asProtobuf, 415, "application/json"},
		{"a strategic patch of a custom kind", "PATCH " + widgets + "/x", "{}", asStrategic, 415, "merge-patch"},
		{"a patch of no type", "PATCH " + existing, "{}", "Content-Type: application/json", 415, "merge-patch"},
		{"a broken patch", "PATCH " + existing, "{", "", 400, "invalid JSON"},
		{"a patch that fails", "PATCH " + existing, `[{"op":"remove","path":"/no"}]`, asJSONPatch, 422, "does not apply"},
		{"an apply by nobody", "PATCH " + existing, "{}", asApply, 422, "fieldManager"},
		{"oversized", "POST " + configMaps, oversized, "", 413, "limit"},
		{"an oversized patch", "PATCH " + existing, oversized, "", 413, "limit"},
		{"too deep", "POST " + widgets, deep, "", 400, "deep"},
		{"too deep in YAML", "POST " + widgets, deep, asYAML, 400, "dep"},
		{"a patch too deep", "PATCH " + existing, deep, "", 400, "deep"},
		{"an application far too deep", "POST " + applications, withValues(deep), "", 400, "depth"},
		{"an application too deep", "POST " + applications, withValues(strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300)), "", 400, "deep"},
		{"broken delete options", "DELETE " + existing, "{", "", 400, "delete options"},
		{"an unknown policy", "DELETE " + existing + "?propagationPolicy=Sideways", "", "", 422, "propagationPolicy"},
		{"a failed precondition", "DELETE " + existing, `{"preconditions":{"uid":"other"}}`, "", 409, "UID"},
		{"a broken selector", "DELETE " + configMaps + "?labelSelector=a+in", "", "", 400, "parse"},
		{"an unknown dry run", "POST " + configMaps + "?dryRun=true", good, "", 422, "dryRun"},
		{"a long reason", "POST " + configMaps, good, "Decklog-Reason: " + strings.Repeat("x", 1025), 400, "Decklog-Reason"},
		{"a reason that is not text", "POST " + configMaps, good, "Decklog-Reason: \xff", 400, "Decklog-Reason"},
		{"an unacceptable reply", "POST " + configMaps, good, "Accept: text/html", 406, "application/json"},
		{"no namespace", "POST /api/v1/configmaps", good, "", 405, "not supported"},
		{"a delete across namespaces", "DELETE /api/v1/configmaps", "", "", 405, "not supported"},
		{"a missing namespace", "POST /api/v1/namespaces/none/configmaps", good, "", 404, "none"},
		{"an unknown subresource", "PUT " + existing + "/status", good, "", 404, "could not find"},
		{"a group in the wrong place", "GET /api/v1/deployments.apps", "", "", 404, "could not find"},
		{"a write to discovery", "POST /apis", good, "", 405, "Not Allowed"},
		{"a name that is not text", "GET " + configMaps + "/%ff", "", "", 404, "not found"},
		{"a delete of such a name", "DELETE " + configMaps + "/%ff", "", "", 404, "not found"},
		{"a namespace that is not text", "POST /api/v1/namespaces/%ff/configmaps", good, "", 404, "not found"},
		{"a selector that is not text", "GET " + configMaps + "?fieldSelector=%ff=1", "", "", 400, "not supported"},
		{"an application that is not text", "GET " + applications + "?selector=%ff+in", "", "", 400, "parse"},
		{"NUL in a namespace", "GET /api/v1/namespaces/%00/configmaps?resourceVersion=1&limit=1", "", "", 400, "namespace"},
	} {
		got := s.Do(t, test.line, test.body, test.header)
		if got.Code != test.code || !strings.Contains(got.Get("message"), test.cause) {
			t.Errorf("%s: got %d %.400s; want %d and %q", test.name, got.Code, got.Body, test.code, test.cause)
		} else if !strings.Contains(test.line, applications) {
			expectFields(t, got, fields{"kind": "Status", "status": "Failure", "code": strconv.Itoa(test.code)})
		}
	}
}

func TestSizeLimitHoldsWithoutAContentLength(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.defineWidgets(t)

	// White space makes the body large, and leaves the object small.
	for size, want := range map[int]int{document.MaxBytes: http.StatusCreated, document.MaxBytes + 1: http.StatusRequestEntityTooLarge} {
		body := servicetest.Named("size-" + strconv.Itoa(size))
		request := s.Request(t, "POST "+widgets, body+strings.Repeat(" ", size-len(body)))
		request.ContentLength = -1

		if got := s.Send(t, request); got.Code != want {
			t.Errorf("%d bytes: got %d, want %d: %s", size, got.Code, want, got.Body)
		}
	}

	large := s.create(t, widgets+"?dryRun=All", padded("large", document.MaxBytes-1024))
	if stored := s.create(t, widgets, padded("large", document.MaxBytes-1024)); stored.Get("data") != large.Get("data") {
		t.Error("an object near the limit was not stored whole")
	}
}

func TestNameThatCannotBeIndexedIsRefused(t *testing.T) {
	t.Parallel()

	s := serve(t)
	defer s.forbidWrites(t)()

	for _, name := range []string{strings.Repeat("x", 3000), `a\u0000b`} {
		got := s.Do(t, "POST /api/v1/namespaces/default/events",
			`{"metadata":{"name":"`+name+`"},"involvedObject":{"namespace":"default"}}`)
		if got.Code != http.StatusBadRequest && got.Code != http.StatusUnprocessableEntity {
			t.Errorf("an event named %.20s: got %d %.300s", name, got.Code, got.Body)
		}
	}
}

func withValues(values string) string {
	return `{"metadata":{"name":"new"},"spec":{"source":{"helm":{"valuesObject":` + values + `}}}}`
}
