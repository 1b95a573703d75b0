package gateway_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	openapiv3 "github.com/google/gnostic-models/openapiv3"
	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"
	"k8s.io/kube-openapi/pkg/schemamutation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/decklog/decklog/services/gateway/history"
	"github.com/decklog/decklog/services/gateway/pipeline"
	"github.com/decklog/decklog/services/servicetest"
)

// description is an OpenAPI document.
type description string

// resolve follows a reference, if part is one.
func (d description) resolve(part gjson.Result) gjson.Result {
	if reference := part.Get("$ref").Str; reference != "" {
		return gjson.Get(string(d), strings.ReplaceAll(reference[len("#/"):], "/", "."))
	}

	return part
}

// strict returns a schema with its references filled in, and with no room for members that it does not name.
func (d description) strict(t *testing.T, part gjson.Result) *spec.Schema {
	t.Helper()

	var schema spec.Schema

	servicetest.Check(t, json.Unmarshal([]byte(d.resolve(part).Raw), &schema))

	return (&schemamutation.Walker{RefCallback: schemamutation.RefCallbackNoop, SchemaCallback: func(inner *spec.Schema) *spec.Schema {
		if reference := inner.Ref.String(); reference != "" {
			return d.strict(t, gjson.Parse(`{"$ref":"`+reference+`"}`))
		}

		if inner.Properties != nil {
			inner.AdditionalProperties = &spec.SchemaOrBool{}
		}

		return inner
	}}).WalkSchema(&schema)
}

func TestTheHistoryAPIIsAsItsOpenAPIDocumentSays(t *testing.T) {
	t.Parallel()

	s := serve(t)
	described := description(s.newUser(t, "anyone").get(t, history.DescriptionPath).Body)

	_, err := openapiv3.ParseDocument([]byte(described))
	servicetest.Check(t, err)

	s.create(t, secrets, `{"metadata":{"name":"a"},"stringData":{"pin":"1"}}`)
	created := s.create(t, configMaps, coloured("a", "red"), "Decklog-Reason: a start").Version()
	patched := s.patch(t, configMaps+"/a", coloured("a", "blue")).Version()
	s.get(t, "/history/v1/ledger/checkpoint")

	examples := map[string]string{
		"kind": "cm", "namespace": "default", "name": "a", "field": "metadata", "user": "admin", "type": "Patched", "tail": "5",
		"since": "1", "from": created, "after": created, "at": created, "until": patched, "to": patched, "position": patched,
		"size": patched, "status": "true", "causes": "true", "follow": "false", "prune": "true", "dryRun": "true", "force": "true",
		"confirm": "a", "skipErased": "true",
	}

	router := echo.New()
	history.Register(router, &pipeline.Pipeline{}, s.Log, nil)

	routes := slices.DeleteFunc(router.Routes(), func(route *echo.Route) bool { return route.Path == history.DescriptionPath })
	if paths := gjson.Get(string(described), "paths").Map(); len(paths) != len(routes) {
		t.Errorf("%d paths are described, and there are %d", len(paths), len(routes))
	}

	for _, route := range routes {
		operation := gjson.Get(string(described), "paths."+route.Path+"."+strings.ToLower(route.Method))
		query := url.Values{}

		for _, parameter := range operation.Get("parameters").Array() {
			if parameter = described.resolve(parameter); parameter.Get("in").Str == "query" {
				query.Set(parameter.Get("name").Str, examples[parameter.Get("name").Str])
			}
		}

		// Only a dry run can give a plan.
		if query.Has("plan") {
			query.Del("plan")
			query.Set("plan", s.Expect(t, http.StatusOK, route.Method+" "+route.Path+"?"+query.Encode(), "").Get("plan"))
		}

		answer := s.Expect(t, http.StatusOK, route.Method+" "+route.Path+"?"+query.Encode(), "")
		mediaType, _, _ := strings.Cut(answer.Header.Get("Content-Type"), ";")

		schema := described.resolve(operation.Get("responses.200")).Get("content." + mediaType + ".schema")
		if !schema.Exists() || answer.Body == "" {
			t.Fatalf("%s answers %s, which is not described or is empty: %s", route.Path, mediaType, answer.Body)
		}

		for line := range strings.Lines(answer.Body) {
			value := gjson.Parse(line).Value()
			if mediaType == "text/plain" {
				value = line
			}

			if err := validate.AgainstSchema(described.strict(t, schema), value, strfmt.Default); err != nil {
				t.Errorf("%s answers %s: %v", route.Path, line, err)
			}
		}
	}
}
