package structural

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/kinds/document"
)

type props = apiextensionsv1.JSONSchemaProps

var fieldNames = rapid.SampledFrom([]string{"a", "b"})

func drawSchema(t *rapid.T, depth int) props {
	schema := rapid.SampledFrom([]props{
		{Type: "string"},
		{Type: "string", MaxLength: new(int64(1))},
		{Type: "string", Format: "date-time"},
		{Type: "boolean", Nullable: true},
		{Type: "number"},
		{Type: "integer", Format: "int64"},
		{Type: "integer", Format: "int32"},
		{Type: "integer", Minimum: new(2.0)},
		{XIntOrString: true},
		{XPreserveUnknownFields: new(true)},
		{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true}},
		{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{}},
	}).Draw(t, "leaf")

	switch rapid.IntRange(0, 3).Draw(t, "container") * min(depth, 1) {
	case 1:
		return drawObject(t, depth)
	case 2:
		return props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(drawSchema(t, depth-1))}}
	case 3:
		values := drawSchema(t, depth-1)

		return props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &values}}
	default:
		return schema
	}
}

func drawObject(t *rapid.T, depth int) props {
	schema := props{Type: "object", Properties: map[string]props{}, Required: rapid.SliceOfN(fieldNames, 0, 1).Draw(t, "required")}
	for _, name := range rapid.SliceOfN(fieldNames, 0, 3).Draw(t, "fields") {
		schema.Properties[name] = drawSchema(t, depth-1)
	}

	if rapid.Bool().Draw(t, "open") {
		schema.XPreserveUnknownFields = new(true)
	}

	return schema
}

func values(depth int) *rapid.Generator[document.Value] {
	leaves := rapid.SampledFrom([]document.Value{
		nil, "", "long", "2026-01-02T03:04:05Z", "2026-01-02T25:04:05Z", true, int64(1), int64(1 << 40), 0.5,
	})
	if depth == 0 {
		return leaves
	}

	return rapid.OneOf(leaves,
		rapid.MapOfN(fieldNames, values(depth-1), 0, 2).AsAny(), rapid.SliceOfN(values(depth-1), 0, 2).AsAny())
}

func TestScreenPassesNothingThatTheLibrariesWouldTouch(t *testing.T) {
	var trim, valid int

	rapid.Check(t, func(t *rapid.T) {
		schema, err := New(new(drawObject(t, 2))).compiled()
		if err != nil {
			t.Fatal(err)
		}

		validator, err := schema.validator()
		if err != nil {
			t.Fatal(err)
		}

		for _, content := range rapid.SliceOfN(rapid.MapOfN(fieldNames, values(2), 1, 2), 50, 50).Draw(t, "objects") {
			if schema.screen.isValid(content) {
				if valid++; !validator.Validate(content).IsValid() {
					t.Fatalf("%v passed the screen: %v", content, validator.Validate(content).Errors)
				}
			}

			if pruned := runtime.DeepCopyJSON(content); schema.screen.isTrim(content) {
				if trim++; schema.prune(pruned) != nil || !document.Equal(pruned, content) {
					t.Fatalf("%v passed the screen, and is pruned to %v", content, pruned)
				}
			}
		}
	})

	if trim < 100 || valid < 100 {
		t.Errorf("only %d objects were trim and %d valid, so the screen was hardly tried", trim, valid)
	}
}
