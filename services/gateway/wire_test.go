package gateway_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/services/servicetest"
)

func accept(as string) string { return "Accept: application/json;as=" + as + ";v=v1;g=meta.k8s.io" }

func TestTablesAndMetadata(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.defineWidgets(t)

	version := s.create(t, widgets, `{"metadata":{"name":"a"},"spec":{"size":3}}`).Version()
	s.create(t, widgets, servicetest.Named("b"))

	for _, test := range []struct {
		path, accept string
		want         fields
	}{
		{widgets, accept("Table"), fields{
			"kind": "Table", "apiVersion": "meta.k8s.io/v1", "columnDefinitions.#.name": `["Name","Size"]`,
			"rows.#.cells": `[["a",3],["b",null]]`, "rows.0.object.kind": "PartialObjectMetadata", "rows.0.object.spec": "",
		}},
		{widgets + "?limit=1", accept("Table"), fields{"rows.#": "1", "metadata.remainingItemCount": "1"}},
		{widgets + "/a?includeObject=Object", accept("Table"), fields{"metadata.resourceVersion": version, "rows.0.object.spec.size": "3"}},
		{widgets + "/a?includeObject=None", accept("Table"), fields{"rows.#": "1", "rows.0.object": ""}},
		{configMaps, accept("Table"), fields{"rows": "[]", "columnDefinitions.0.name": "Name"}},
		{widgets + "/a", accept("PartialObjectMetadata"), fields{"kind": "PartialObjectMetadata", "metadata.name": "a", "spec": ""}},
		{widgets, accept("PartialObjectMetadataList"), fields{
			"kind": "PartialObjectMetadataList", "items.1.kind": "PartialObjectMetadata", "items.0.spec": "",
		}},
		{widgets, accept("Unheard") + ", application/json", fields{"kind": "WidgetList"}},
		{widgets, "Accept: application/vnd.kubernetes.protobuf, */*", fields{"kind": "WidgetList"}},
		{widgets, accept("PartialObjectMetadata"), fields{"code": "406"}},
		{widgets, "Accept: application/vnd.kubernetes.protobuf", fields{"code": "406"}},
		{widgets + "?watch=true", "Accept: application/yaml", fields{"code": "406"}},
		{widgets + "?includeObject=Some", accept("Table"), fields{"code": "400"}},
	} {
		got := s.Do(t, "GET "+test.path, "", test.accept)
		if expectFields(t, got, test.want); !gjson.Valid(got.Body) {
			t.Errorf("%s with %s is not JSON: %s", test.path, test.accept, got.Body)
		}
	}

	rows := s.watch(t, widgets+"?watch=true", accept("Table"))
	expectFields(t, rows.next(t), fields{"object.columnDefinitions.#": "2", "object.rows.0.cells.0": "a"})
	expectFields(t, rows.next(t), fields{"object.columnDefinitions.0": "", "object.rows.0.cells.0": "b"})

	metadata := s.watch(t, widgets+"?watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true",
		accept("PartialObjectMetadata"))
	expectFields(t, metadata.expect(t, "ADDED a"), fields{"object.kind": "PartialObjectMetadata", "object.spec": ""})
	expectFields(t, metadata.expect(t, "ADDED b", "BOOKMARK"), fields{"object.kind": "PartialObjectMetadata"})
}

func TestYAMLAndPrettyRepliesSayTheSame(t *testing.T) {
	t.Parallel()

	s := serve(t)
	created := s.create(t, configMaps, "# a comment\nmetadata:\n  name: a\ndata:\n  quoted: 'no'\n  text: |\n    <é>\n", asYAML)
	expectFields(t, created, fields{"data.quoted": "no", "data.text": "<é>\n"})

	for _, path := range []string{configMaps, configMaps + "/a"} {
		plain := s.get(t, path)

		for _, test := range []struct{ query, header, mediaType, shape string }{
			{"", "Accept: application/yaml", "application/yaml", "apiVersion: v1\n"},
			{"?pretty=true", "", "application/json", "{\n  \"apiVersion\": \"v1\",\n"},
			{"", "User-Agent: curl/8.5.0", "application/json", "{\n  \"apiVersion\": \"v1\",\n"},
			{"?pretty=false", "User-Agent: curl/8.5.0", "application/json", `{"apiVersion":"v1",`},
		} {
			got := s.get(t, path+test.query, test.header)
			converted, err := yaml.YAMLToJSON([]byte(got.Body))
			servicetest.Check(t, err)

			if diff := cmp.Diff(gjson.Parse(plain.Body).Value(), gjson.ParseBytes(converted).Value()); diff != "" ||
				got.Header.Get("Content-Type") != test.mediaType || !strings.HasPrefix(got.Body, test.shape) {
				t.Errorf("%s, %+v: got %s:\n%s\n%s", path, test, got.Header.Get("Content-Type"), got.Body, diff)
			}
		}
	}
}

func TestLargeListsAreCompressedOverEitherProtocol(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.create(t, configMaps, padded("large", 200<<10))

	for protocol, client := range map[string]*servicetest.Gateway{"HTTP/2.0": s.Gateway, "HTTP/1.1": s.OverHTTP1(t)} {
		plain := client.Expect(t, http.StatusOK, "GET "+configMaps, "")
		small := client.Expect(t, http.StatusOK, "GET "+secrets, "", "Accept-Encoding: gzip")
		large := client.Expect(t, http.StatusOK, "GET "+configMaps, "", "Accept-Encoding: deflate, gzip")

		encodings := []string{plain.Header.Get("Content-Encoding"), small.Header.Get("Content-Encoding"), large.Header.Get("Content-Encoding")}
		if diff := cmp.Diff([]string{"", "", "gzip"}, encodings); diff != "" || plain.Protocol != protocol {
			t.Fatalf("over %s for %s, encodings -want +got:\n%s", plain.Protocol, protocol, diff)
		}

		reader, err := gzip.NewReader(strings.NewReader(large.Body))
		servicetest.Check(t, err)

		if expanded, err := io.ReadAll(reader); err != nil || string(expanded) != plain.Body {
			t.Errorf("over %s the compressed list differs: %v", protocol, err)
		}
	}
}
