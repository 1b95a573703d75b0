package history_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/history"
)

var awkward = rapid.SampledFrom([]string{
	"a", "name", "", "true", "no", "1", "a: b", "- a", "#", " a",
	"a\nb", "a\n\n\tb\n", "a\n\n", "\n", " a\nb", "a\u202eb", "é\x00",
})

func anyValue(t *rapid.T, depth int) any {
	below := rapid.Custom(func(t *rapid.T) any { return anyValue(t, depth-1) })

	switch choice := rapid.IntRange(0, 3).Draw(t, "sort"); {
	case choice == 0:
		return rapid.SampledFrom([]any{nil, true, 12345678.0, 0.5}).Draw(t, "plain")
	case choice == 1 || depth == 0:
		return awkward.Draw(t, "text")
	case choice == 2:
		return rapid.SliceOfN(below, 0, 3).Draw(t, "list")
	default:
		return rapid.MapOfN(awkward, below, 0, 3).Draw(t, "map")
	}
}

func TestLinesReadBackAsTheObject(t *testing.T) {
	t.Parallel()

	rapid.Check(t, func(t *rapid.T) {
		object := map[string]any{
			"apiVersion": "v1", "kind": "Thing", "data": anyValue(t, 4),
			"metadata": map[string]any{"name": "a", "labels": anyValue(t, 1)},
		}
		body, _ := json.Marshal(object)

		var text strings.Builder
		for _, line := range (history.Filter{}).Lines(&events.Event{Key: events.Key{Name: "a"}, Body: body}) {
			text.WriteString(line.Lead + line.Value + "\n")
		}

		var got map[string]any
		if err := yaml.Unmarshal([]byte(text.String()), &got); err != nil || !cmp.Equal(object, got) {
			t.Fatalf("%v\n%s\n%s", err, text.String(), cmp.Diff(object, got))
		}
	})
}
