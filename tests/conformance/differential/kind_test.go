package differential

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// kind is the raw material of the operations on one resource. A fragment is part of an object: it
// is merged into Base to make a whole one, or is sent as a patch. In any of them, $NAMESPACE stands
// for the episode's namespace.
type kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Base is the least that makes a valid object.
	Base json.RawMessage `json:"base"`
	// Valid fragments are sound alone, though they may clash with each other or with what is stored.
	Valid   []json.RawMessage `json:"valid"`
	Invalid []json.RawMessage `json:"invalid"`
	// Statuses are fragments for the status subresource, which exists if there are any.
	Statuses []json.RawMessage `json:"statuses"`
	// Strategic fragments hold directives, and are only ever sent as strategic merge patches.
	Strategic      []json.RawMessage `json:"strategic"`
	JSONPatches    []json.RawMessage `json:"jsonPatches"`
	FieldSelectors []string          `json:"fieldSelectors"`
	Scalable       bool              `json:"scalable"`
	// Custom kinds come from a definition.
	Custom bool `json:"custom"`
}

func (k kind) collection(namespace string) string {
	root := "/apis/"
	if !strings.Contains(k.APIVersion, "/") {
		root = "/api/"
	}
	return root + k.APIVersion + "/namespaces/" + namespace + "/" + strings.ToLower(k.Kind) + "s"
}

// loadKinds returns each kind with the material that suits every kind added to its own.
func loadKinds(t *testing.T) []kind {
	t.Helper()
	shared := loadKind(t, "testdata/every-kind.yaml")
	paths, err := filepath.Glob("testdata/kinds/*.yaml")
	must(t, err)
	kinds := make([]kind, 0, len(paths))
	for _, path := range paths {
		k := loadKind(t, path)
		k.Valid = slices.Concat(k.Valid, shared.Valid)
		k.Invalid = slices.Concat(k.Invalid, shared.Invalid)
		k.Strategic = slices.Concat(k.Strategic, shared.Strategic)
		k.JSONPatches = slices.Concat(k.JSONPatches, shared.JSONPatches)
		k.FieldSelectors = slices.Concat(k.FieldSelectors, shared.FieldSelectors)
		kinds = append(kinds, k)
	}
	if len(kinds) == 0 {
		t.Fatal("testdata/kinds describes no kind")
	}
	return kinds
}

func loadKind(t *testing.T, path string) kind {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	var k kind
	if err := yaml.UnmarshalStrict(text, &k); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return k
}
