package document_test

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/kinds/document"
)

func anyValue(depth int) *rapid.Generator[document.Value] {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "\xff", "a\x00<\u2028>\"\\", "\uffff", "\U00010000"}))
	choices := []*rapid.Generator[document.Value]{
		text.AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(),
		rapid.SampledFrom([]document.Value{nil, document.Tree(nil), []document.Value(nil)}),
	}

	if depth > 0 {
		choices = append(choices,
			rapid.MapOfN(text, anyValue(depth-1), 0, 6).AsAny(), rapid.SliceOfN(anyValue(depth-1), 0, 4).AsAny())
	}

	return rapid.OneOf(choices...)
}

// Stored bodies are compared byte for byte, so a tree has one spelling, which is the library's.
func TestTreesAreSpelledAsTheLibrarySpellsThem(t *testing.T) {
	trees := rapid.MapOf(rapid.String(), anyValue(3))

	rapid.Check(t, func(t *rapid.T) {
		tree := trees.Draw(t, "tree")

		want, err := json.Marshal(tree, json.Deterministic(true), json.FormatNilMapAsNull(true), json.FormatNilSliceAsNull(true),
			jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		if err != nil {
			t.Fatal(err)
		}

		if got, err := document.Encode(tree); err != nil || string(got) != string(want) {
			t.Fatalf("got %s, %v\nwant %s", got, err, want)
		}
	})
}
