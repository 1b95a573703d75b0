package conformance

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/decklog/decklog/tests/servers"
)

func TestArgoSchemasEqualTheCRDs(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Application", "AppProject"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			want, got := fieldsOf(t, referenceSchema(t, kind)), fieldsOf(t, publishedSchema(t, kind))
			// Lists of required fields and of allowed values are sets.
			unordered := cmpopts.SortSlices(func(a, b any) bool { return compact(t, a) < compact(t, b) })
			for _, path := range slices.Sorted(maps.Keys(want)) {
				if _, published := got[path]; !published {
					t.Errorf("%s is missing", path)
				} else if diff := cmp.Diff(want[path], got[path], unordered); diff != "" {
					t.Errorf("%s (-CRD +published):\n%s", path, diff)
				}
			}
			for _, path := range slices.Sorted(maps.Keys(got)) {
				if _, known := want[path]; !known {
					t.Errorf("%s is not in the CRD", path)
				}
			}
			t.Logf("compared %d fields", len(want))
		})
	}
}

func referenceSchema(t *testing.T, kind string) object {
	t.Helper()
	text, err := os.ReadFile(servers.ReferenceFor(t, "argocd/"+strings.ToLower(kind)+"-crd.json", "the "+kind+" schema"))
	must(t, err)
	definition := decode[struct {
		Spec struct {
			Versions []object `json:"versions"`
		} `json:"spec"`
	}](t, text)
	return asObject(t, field(definition.Spec.Versions[0], "schema", "openAPIV3Schema"))
}

// publishedSchema finds a kind's schema as kubectl explain does.
func publishedSchema(t *testing.T, kind string) object {
	t.Helper()
	index := expect[object](t, subject, http.StatusOK, get("/openapi/v3"))
	url, listed := field(index, "paths", strings.TrimPrefix(argoAPI, "/"), "serverRelativeURL").(string)
	if !listed {
		t.Fatalf("/openapi/v3 does not list %s: %v", argoAPI, index)
	}
	const marker = "x-kubernetes-group-version-kind"
	identity := []any{object{"group": "argoproj.io", "version": "v1alpha1", "kind": kind}}
	for _, candidate := range asObject(t, field(expect[object](t, subject, http.StatusOK, get(url)), "components", "schemas")) {
		if schema := asObject(t, candidate); cmp.Equal(schema[marker], identity) {
			delete(schema, marker)
			return schema
		}
	}
	t.Fatalf("%s has no schema for %s", url, kind)
	return nil
}

// fieldsOf flattens a schema to each field's own keywords. It leaves out descriptions, which
// decklog words itself, and metadata, which a server fills in when it publishes a schema.
func fieldsOf(t *testing.T, root object) map[string]object {
	t.Helper()
	fields := map[string]object{}
	var visit func(path string, schema object)
	visit = func(path string, schema object) {
		if path == "$.metadata" {
			return
		}
		fields[path] = object{}
		for keyword, value := range schema {
			nested, isSchema := value.(object)
			switch {
			case keyword == "description":
			case keyword == "properties":
				for name, property := range nested {
					visit(path+"."+name, asObject(t, property))
				}
			case keyword == "items":
				visit(path+"[]", nested)
			case keyword == "additionalProperties" && isSchema:
				visit(path+".*", nested)
			default:
				fields[path][keyword] = value
			}
		}
	}
	visit("$", root)
	return fields
}

func asObject(t *testing.T, value any) object {
	t.Helper()
	o, ok := value.(object)
	if !ok {
		t.Fatalf("got %v, want a JSON object", value)
	}
	return o
}

func compact(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}
